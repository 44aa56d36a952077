/*
 * folder.h - folders that only this user can write to, reached without following a link that another could have made.
 *
 * A failure is a negative errno: -EPERM for a folder that another user owns or can write to, -ELOOP for such a link.
 */
#ifndef FASTREC_SYMBOL_STORE_FOLDER_H
#define FASTREC_SYMBOL_STORE_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns a descriptor of the folder, which it creates if the one above it exists. It follows root's links and this
 * user's. With `in_own_parent`, it creates nothing in another user's folder.
 */
int folder_open_root(const char *path, bool in_own_parent);

/* Both return a descriptor of a folder below another, and follow no link. The second creates what is missing. */
int folder_open(int parent_fd, const char *path);
int folder_make(int parent_fd, const char *path);

/* Like openat() with mode 0600, for a file whose folder is opened by folder_open(), or with O_CREAT folder_make(). */
int folder_open_file(int parent_fd, const char *folder, const char *name, int flags);

/* Like unlinkat(), likewise. Returns whether it did. */
bool folder_unlink(int parent_fd, const char *folder, const char *name, int flags);

/* Whether there is an entry of any kind. */
bool folder_has(int fd, const char *path);

/* Whether it has an entry that is not in the list, which ends with NULL. True if it cannot be read. */
bool folder_has_others(int fd, const char *const *names);

/* The sum of its files' sizes. */
uint64_t folder_bytes(int fd);

/* Deletes a folder and the files in it. */
void folder_remove(int parent_fd, const char *name);

#endif
