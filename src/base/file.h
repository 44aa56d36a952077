/*
 * file.h - whole-file reads, complete writes, nameless files and the parts of a path. A failure is a negative errno.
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

/*
 * Returns a descriptor for writing a private file in a folder, which has no name until file_give_name(). It fails if
 * the file system has no such files, or if there is no /proc to name it through. Paths are relative to dir_fd.
 */
int file_create_nameless(int dir_fd, const char *folder);
int file_give_name(int fd, int dir_fd, const char *path);

/* What follows the path's last slash, or all of it. */
const char *file_name_of(const char *path);

/* A path of the folder that holds it. If that is too long, it is cut short and the result is -ENAMETOOLONG. */
int file_folder_of(const char *path, char folder[static PATH_MAX]);

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);

#endif
