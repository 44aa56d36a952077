/*
 * temporary.h - private files in $TMPDIR or /tmp that have no name, so that not even a kill leaves one behind.
 */
#ifndef FASTREC_IO_READ_TEMPORARY_H
#define FASTREC_IO_READ_TEMPORARY_H

#include <stdint.h>

/* Returns a read-write descriptor or a negative errno. */
int temporary_create(void);

/* -ENOSPC unless so many more bytes leave an eighth of its file system free, or 256 MiB if that is less; else 0. */
int temporary_check_space(int fd, uint64_t bytes);

#endif
