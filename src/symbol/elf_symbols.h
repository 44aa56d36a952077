/*
 * elf_symbols.h - takes symbols and segments from an ELF file of any class and byte order.
 */
#ifndef FASTREC_SYMBOL_ELF_SYMBOLS_H
#define FASTREC_SYMBOL_ELF_SYMBOLS_H

#include "symbol/symbol_table.h"

#include <libelf.h>

/* Adds the symbols of the section of that type, SHT_SYMTAB or SHT_DYNSYM. Returns false if there is none. */
bool elf_add_symbols(Elf *elf, uint32_t section_type, struct symbol_table *table);

/* Adds NAME@plt for each stub through which the file calls into other files. */
void elf_add_stubs(Elf *elf, struct symbol_table *table);

/* The name of the separate debug file, or NULL. Valid as long as the ELF is. */
const char *elf_debug_link(Elf *elf);

/* Appends what elf_address_of() needs. */
void elf_list_segments(Elf *elf, struct buf *segments);

/* Turns an offset in the file into the address that its symbols use. Returns false if it is in no segment. */
bool elf_address_of(const struct buf *segments, uint64_t file_offset, uint64_t *address);

#endif
