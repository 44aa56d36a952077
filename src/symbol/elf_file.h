/*
 * elf_file.h - an open ELF file that is within the limits of elf_limits.h.
 */
#ifndef FASTREC_SYMBOL_ELF_FILE_H
#define FASTREC_SYMBOL_ELF_FILE_H

#include "base/container/buf.h"
#include "task/elf_id.h"
#include "task/elf_section.h"

struct elf_file {
	int fd; /* or -1 */
	Elf *elf;
	struct build_id id; /* of size 0 if it has none */
	const char *limit;  /* the one that the file is past, or NULL */
};

/*
 * Returns a descriptor or a negative errno.
 * A path from a recording may lead to a device or a FIFO: those are ENOENT.
 */
int open_regular(const char *path);

/*
 * Both return NULL, or why the file is of no use, and leave it closed then. The first takes over a descriptor, or takes
 * a negative errno in its place. The bytes must outlive the file.
 */
const char *elf_file_adopt(struct elf_file *file, int fd);
const char *elf_file_from_memory(struct elf_file *file, struct buf *bytes);

void elf_file_close(struct elf_file *file); /* A closed one is fine. */

#endif
