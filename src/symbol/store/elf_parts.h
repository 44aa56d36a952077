/*
 * elf_parts.h - which parts an ELF file has, as far as that decides what to keep. It reads only the section headers.
 */
#ifndef FASTREC_SYMBOL_STORE_ELF_PARTS_H
#define FASTREC_SYMBOL_STORE_ELF_PARTS_H

#include <limits.h>
#include <stdbool.h>

struct elf_parts {
	bool is_whole; /* it is ELF, and does not end before its section headers do */
	bool has_symtab, has_dwarf;
	char debug_link[NAME_MAX + 1]; /* a name without a slash, or empty */
};

/* A file with more sections than elf_limits.h allows counts as whole, and as having no parts. */
struct elf_parts elf_parts_read(int fd);

#endif
