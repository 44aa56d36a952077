/*
 * elf_symbols.h - takes symbols and segments from an ELF file of any class and byte order.
 */
#ifndef FASTREC_SYMBOL_ELF_SYMBOLS_H
#define FASTREC_SYMBOL_ELF_SYMBOLS_H

#include "symbol/symbol_table.h"
#include "task/task_mapping.h"

#include <libelf.h>

/* Adds the symbols of the section of that type, SHT_SYMTAB or SHT_DYNSYM. Returns false if there is none. */
bool elf_add_symbols(Elf *elf, uint32_t section_type, struct symbol_table *table);

/* Adds NAME@plt for each stub through which the file calls into other files. */
void elf_add_stubs(Elf *elf, struct symbol_table *table);

/* Whether it is a program, which unlike a library is never unloaded. */
bool elf_is_program(Elf *elf);

/* Appends what the next two need. */
void elf_list_segments(Elf *elf, struct buf *segments);

/* Turns an offset in the file into the address that its symbols use. Returns false if it is in no segment. */
bool elf_address_of(const struct buf *segments, uint64_t file_offset, uint64_t *address);

/* The reverse, for an address that elf_address_of() gave. */
uint64_t elf_offset_of(const struct buf *segments, uint64_t address);

/*
 * Given one mapping of the file's code, changes its range and offset to those of the segment of code that the process
 * has loaded at the address. Returns false if there is none.
 */
bool elf_move_to_code_at(const struct buf *segments, uint64_t address, struct task_mapping *mapping);

/* From the table that Go's runtime needs. Returns false if there is none. */
bool elf_add_go_symbols(Elf *elf, struct symbol_table *symbols);

#endif
