/*
 * mini_debuginfo.h - takes symbols from .gnu_debugdata, a small ELF file that is compressed with xz.
 */
#ifndef FASTREC_SYMBOL_MINI_DEBUGINFO_H
#define FASTREC_SYMBOL_MINI_DEBUGINFO_H

#include "symbol/symbol_table.h"

#include <libelf.h>

#define MINI_DEBUGINFO_MAX_BYTES (256 * MIB) /* once it is decompressed */

/* Returns 0, -ENOENT if the binary has none or a damaged one, or -EFBIG. */
int mini_debuginfo_add_symbols(Elf *elf, struct symbol_table *table);

#endif
