/*
 * dwarf_source.h - gives an address its source line and the functions that are inlined there, with libdw.
 */
#ifndef FASTREC_SYMBOL_DWARF_SOURCE_H
#define FASTREC_SYMBOL_DWARF_SOURCE_H

#include "symbol/elf_file.h"

#define DWARF_MAX_DEPTH 256 /* of blocks and inlined functions within one another */

/* The texts live as long as the DWARF, and any may be NULL. */
struct dwarf_frame {
	const char *function; /* may be mangled */
	const char *folder;   /* that a relative `file` is in */
	const char *file;
	uint32_t line;
};

struct dwarf_source;

/*
 * Takes over both files, of which `alt` may be closed, and closes their descriptors. Returns 0, -ENOMEM, or -ENOEXEC if
 * libdw cannot read them.
 */
int dwarf_source_create(struct dwarf_source **out, struct elf_file *file, struct elf_file *alt);
void dwarf_source_destroy(struct dwarf_source *source); /* NULL is fine. */

/*
 * Fills in the frames from the innermost. The last is that of the function which is not inlined, and has no name.
 * Returns how many, which is 0 if the DWARF does not cover the address; or -ENOMEM.
 */
int dwarf_source_find(struct dwarf_source *source, uint64_t address, struct dwarf_frame frames[static DWARF_MAX_DEPTH]);

#endif
