/*
 * go_binary.h - finds the table of go_table.h in an ELF file.
 */
#ifndef FASTREC_SYMBOL_GO_BINARY_H
#define FASTREC_SYMBOL_GO_BINARY_H

#include "symbol/go_table.h"
#include "symbol/symbol_table.h"

#include <libelf.h>

/* The table is valid as long as the ELF is. Returns false if there is none. */
bool go_binary_find_table(Elf *elf, struct go_table *out);

/* Returns false if there is no table. */
bool go_binary_add_symbols(Elf *elf, struct symbol_table *symbols);

#endif
