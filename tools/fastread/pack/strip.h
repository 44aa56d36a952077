/*
 * strip.h - copies an ELF file without its DWARF. Symbols, unwind rules, code and the build id stay.
 */
#ifndef FASTREAD_PACK_STRIP_H
#define FASTREAD_PACK_STRIP_H

#include "task/elf_id.h"

/*
 * Returns a descriptor of a nameless copy, or a negative errno. That is -ENODATA if the file is to stay as it is: it
 * has no DWARF, or `key` is not its build id, so that its size or its checksum identifies it.
 */
int strip_dwarf(int fd, const struct build_id *key);

#endif
