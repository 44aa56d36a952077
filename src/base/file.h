/*
 * file.h - whole-file reads, complete writes and the parts of a path. Each int is 0 or a negative errno.
 */
#ifndef FASTREC_BASE_FILE_H
#define FASTREC_BASE_FILE_H

#include "base/buf.h"

#include <limits.h>

/* Appends all of the file to out. path is relative to dir_fd, which may be AT_FDCWD. Works on /proc and /sys. */
int file_read_at(int dir_fd, const char *path, struct buf *out);
int file_read(const char *path, struct buf *out);

/* Reads a file that starts with a decimal number, such as a sysctl. */
int file_read_number(const char *path, int64_t *out);

/* Writes everything, through short writes and signals. */
int file_write_all(int fd, const void *bytes, size_t size);

/* What follows the path's last slash, or all of it. */
const char *file_name_of(const char *path);

/* A path of the folder that holds it. If that is too long, it is cut short and the result is -ENAMETOOLONG. */
int file_folder_of(const char *path, char folder[static PATH_MAX]);

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);

#endif
