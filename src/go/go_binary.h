/*
 * go_binary.h - finds the table of go_table.h in an ELF file.
 */
#ifndef FASTREC_GO_GO_BINARY_H
#define FASTREC_GO_GO_BINARY_H

#include "go/go_table.h"

#include <libelf.h>

/* The table is valid as long as the ELF is. Returns false if there is none, or it takes a larger section. */
bool go_binary_find_table(Elf *elf, uint64_t max_bytes, struct go_table *out);

#endif
