/*
 * file.h - whole-file reads and writes, nameless files, folders and the parts of a path. A failure is a negative errno.
 */
#ifndef FASTREC_BASE_SYSTEM_FILE_H
#define FASTREC_BASE_SYSTEM_FILE_H

#include "base/container/buf.h"

#include <limits.h>

/* Appends all of the file to out. path is relative to dir_fd, which may be AT_FDCWD. Works on /proc and /sys. */
int file_read_at(int dir_fd, const char *path, struct buf *out);
int file_read(const char *path, struct buf *out);

/* Reads a file that starts with a decimal number, such as a sysctl. */
int file_read_number(const char *path, int64_t *out);

/* Writes everything, through short writes and signals. */
int file_write_all(int fd, const void *bytes, size_t size);

/* Appends all of one regular file to another. */
int file_copy(int from_fd, int to_fd);

/* Returns a descriptor for reading an entry of a folder. It follows no link, and does not wait if that is a fifo. */
int file_open_entry(int dir_fd, const char *name);

/* Calls visit() with the name of each entry of a folder. dir_fd may be O_PATH. */
int file_list(int dir_fd, void (*visit)(void *context, const char *name), void *context);

/* Renames within a folder, or fails with -EEXIST. */
int file_rename_if_free(int dir_fd, const char *old_name, const char *name);

/* The absolute path that an open folder has now, according to /proc. */
int file_path_of(int fd, char path[static PATH_MAX]);

/*
 * Returns a read-write descriptor of a private file in a folder, which has no name until file_give_name(). It fails if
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
