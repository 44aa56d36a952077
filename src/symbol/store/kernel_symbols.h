/*
 * kernel_symbols.h - picks the lines of /proc/kallsyms that belong to the kernel itself, or to one module.
 *
 * Each function returns 0, a shortage, -EACCES if the addresses are hidden, or -ENODATA if there are no such lines.
 */
#ifndef FASTREC_SYMBOL_STORE_KERNEL_SYMBOLS_H
#define FASTREC_SYMBOL_STORE_KERNEL_SYMBOLS_H

#include "base/container/buf.h"
#include "task/elf_id.h"

/* `path` is as in an MMAP. A module that is no longer loaded with that id has no lines. */
int kernel_symbols_read(const char *path, const struct build_id *id, struct buf *out);

/* From a text, which it changes. A module's lines follow one for STORE_MODULE_BASE; module is "" for the kernel. */
int kernel_symbols_pick(char *kallsyms, const char *module, uint64_t module_address, struct buf *out);

#endif
