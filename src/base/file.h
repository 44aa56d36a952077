/*
 * file.h - whole-file reads and complete writes. Each returns 0 or a negative errno.
 */
#ifndef FASTREC_BASE_FILE_H
#define FASTREC_BASE_FILE_H

#include "base/buf.h"

/* Appends all of the file to out. path is relative to dir_fd, which may be AT_FDCWD. Works on /proc and /sys. */
int file_read_at(int dir_fd, const char *path, struct buf *out);
int file_read(const char *path, struct buf *out);

/* Reads a file that starts with a decimal number, such as a sysctl. */
int file_read_number(const char *path, int64_t *out);

/* Writes everything, through short writes and signals. */
int file_write_all(int fd, const void *bytes, size_t size);

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);

#endif
