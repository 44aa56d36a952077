/*
 * elf_limits.h - refuses an ELF file whose headers ask for more work than any real binary needs.
 *
 * libelf reads a table whole, at the size that its header states, and a sparse or compressed file can state any.
 * Both functions return NULL, or the limit that is passed.
 */
#ifndef FASTREC_SYMBOL_ELF_LIMITS_H
#define FASTREC_SYMBOL_ELF_LIMITS_H

#include <libelf.h>

/* Before elf_begin(), which allocates for each section. */
const char *elf_check_header(int fd);

/* Before any section or note is read. */
const char *elf_check_tables(Elf *elf);

#endif
