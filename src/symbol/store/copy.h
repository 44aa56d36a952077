/*
 * copy.h - copies a binary that may be overwritten meanwhile.
 */
#ifndef FASTREC_SYMBOL_STORE_COPY_H
#define FASTREC_SYMBOL_STORE_COPY_H

#include "task/binary_id.h"

#include <stdatomic.h>
#include <sys/stat.h>

/*
 * Fills an empty file with one that fstat() described as `before`, and never with more than that size. Holes stay
 * holes, and blocks are shared where the file system can. Returns -ESTALE unless the copy is all of that binary,
 * -ECANCELED soon after *stopping is set, or another negative errno.
 */
int copy_binary(const struct binary_id *id, int from_fd, const struct stat *before, int to_fd,
		const _Atomic bool *stopping);

#endif
