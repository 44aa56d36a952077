/*
 * binary_id.h - which binary a mapping holds: its build id, else its device, inode and size. Never its path.
 *
 * The kernel gives device, inode and generation. The recorder then writes one of three things in their place:
 *  - the build id;
 *  - for a binary without one, a stamp in place of the generation: its size, and a hash of its time and first page;
 *  - a stand-in for a build id, made of inode and stamp, if the recorder has another file at that path. perf would take
 *    that file on trust, but uses none whose id differs. A binary whose build id another has taken gets one too.
 * docs/file-format.md has the bytes.
 */
#ifndef FASTREC_TASK_BINARY_ID_H
#define FASTREC_TASK_BINARY_ID_H

#include "task/elf_id.h"

struct binary_id {
	union mapped_file_id file;
	bool has_build_id; /* says which half of `file` holds; a stand-in counts */
};

struct binary_id binary_id_of_build_id(const struct build_id *id);

/* What the recorder writes for the open file that `inode` stands for. Returns 0, a shortage or -ENOEXEC. */
int binary_id_read(int fd, const union mapped_file_id *inode, struct binary_id *out);

/* The same, as if the file had no build id. */
struct binary_id binary_id_stamped(int fd, const union mapped_file_id *inode);

/* The stand-in for an id that has no build id. If that has no stamp either, no file ever matches it. */
struct binary_id binary_id_stand_in(const struct binary_id *id);

bool build_id_is_stand_in(const struct build_id *id);

/* Returns false if it has no build id, or only a stand-in. */
bool binary_id_own_build_id(const struct binary_id *id, struct build_id *out);

/* The name in the store: the build id, or the stand-in. Returns false if there is neither a build id nor a stamp. */
bool binary_id_key(const struct binary_id *id, struct build_id *out);

/*
 * Whether an open regular file is that binary. Returns 0, a shortage or -ENOENT. An inode without a stamp also matches
 * if it has been overwritten since, so the caller compares the times.
 */
int binary_id_confirm(const struct binary_id *id, int fd);

/* The same for a copy, of which only the build id or the size can be compared. An inode without a stamp matches any. */
int binary_id_confirm_copy(const struct binary_id *id, int fd);

#endif
