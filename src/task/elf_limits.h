/*
 * elf_limits.h - refuses an ELF file whose headers ask for more work than any real binary needs.
 *
 * libelf reads a table whole, at the size that its header states, and a sparse or compressed file can state any.
 * The checks return NULL, or the limit that is passed.
 */
#ifndef FASTREC_TASK_ELF_LIMITS_H
#define FASTREC_TASK_ELF_LIMITS_H

#include "base/util.h"

#include <libelf.h>
#include <stdbool.h>

#define ELF_MAX_TABLE_BYTES GIB

/* Before elf_begin(), which allocates for each section. */
const char *elf_check_header(const void *start, size_t size);
const char *elf_check_file_header(int fd);

/* Before any section or note is read. */
const char *elf_check_tables(Elf *elf);

/* Reads a string table. Unless its last byte is a NUL, each elf_strptr() searches it backwards for one. */
bool elf_strings_are_ended(Elf *elf, size_t index);

/*
 * The memory that libdw takes for the file's sections, which it reads and decompresses whole; or more than
 * limit_bytes.
 */
uint64_t elf_dwarf_bytes(Elf *elf, uint64_t limit_bytes);

#endif
