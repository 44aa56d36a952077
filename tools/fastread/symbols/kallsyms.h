/*
 * kallsyms.h - a copy of /proc/kallsyms, read once and parted into the lines of the kernel and of each module.
 */
#ifndef FASTREAD_SYMBOLS_KALLSYMS_H
#define FASTREAD_SYMBOLS_KALLSYMS_H

#include "base/container/buf.h"
#include "fastread/dictionary.h"

#define KALLSYMS_MAX_BYTES (128 * MIB)
#define KALLSYMS_MAX_OWNERS 65536

/* Zeroed memory is one that has not been read. */
struct kallsyms {
	bool is_read;
	int code;		  /* 0, or why it has no lines: a negative errno, which is -EFBIG past a limit */
	struct dictionary owners; /* each points to a struct buf */
};

void kallsyms_free(struct kallsyms *kallsyms);

/* Reads the file, which may be a pipe, unless one has been read. Returns `code`. */
int kallsyms_read(struct kallsyms *kallsyms, const char *path);

/* The lines of a module, or for "" the kernel's, each ended by a NUL and without the module's name. NULL if none. */
const struct buf *kallsyms_lines(const struct kallsyms *kallsyms, const char *owner);

#endif
