/*
 * parts.h - finds the files data.0, data.1 and on, which hold the records of `perf record --threads`.
 */
#ifndef FASTREC_IO_READ_PARTS_H
#define FASTREC_IO_READ_PARTS_H

#include "base/container/buf.h"

#define FEATURE_DIR_FORMAT 24 /* marks the file named data that they belong to */

/* Whether a file's name is that of a part, and of which. */
bool part_number_of(const char *name, uint32_t *out);

/* Fills an empty list with their numbers, as rising uint32_t, and adds up their sizes. Returns 0 or a negative errno.
 */
int parts_list(const char *directory, struct buf *numbers, uint64_t *bytes);

#endif
