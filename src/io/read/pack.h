/*
 * pack.h - the members of a pack, by name: recordings, and a store with their symbols. docs/fastread.md has the layout.
 *
 * A member is a run of bytes in one open file. Its name is only a key, and never reaches the file system. fastread
 * fills in a pack from a tar. Threads: one at a time.
 */
#ifndef FASTREC_IO_READ_PACK_H
#define FASTREC_IO_READ_PACK_H

#include "base/container/buf.h"
#include "base/container/dictionary.h"
#include "base/error.h"
#include "io/read/extent.h"

#include <time.h>

#define PACK_MAX_MEMBERS (1U << 20)
#define PACK_MAX_NAME_BYTES 512

/* Folders at the top. All else is a recording. */
#define PACK_STORE ".debug"
#define PACK_PERF_MAPS "tmp"

#define PACK_IDENTITIES PACK_STORE "/.fastrec/identities" /* a file for each recording that needs one */

struct pack_member {
	const char *path;  /* within the pack */
	const char *label; /* for messages: "PACK:PATH" */
	struct extent extent;
	uint64_t checksum;
	struct timespec changed;
	bool has_checksum, is_verified, has_failed;

	bool is_directory; /* of `perf record --threads`. Its files are members too, and it has only their size */
	struct buf parts;  /* the N of each data.N, as uint32_t */
};

/* Set the first four fields, and zero the rest. */
struct pack {
	const char *name;
	int fd; /* or -1 */
	/* Is told once of each member that is damaged or cannot be copied. */
	void (*on_error)(void *context, const struct error *err);
	void *context;

	struct pack *next;	   /* among the inputs */
	struct dictionary members; /* by path */
	struct dictionary labels;
	struct buf recordings; /* of struct pack_member *, in order */
};

void pack_free(struct pack *pack); /* It closes the descriptor. */

/* Adds an empty member. Returns 0, -EEXIST with *out set to the earlier one, or -ENOMEM. */
int pack_add(struct pack *pack, const char *path, struct pack_member **out);

/* NULL if there is none. */
struct pack_member *pack_find(const struct pack *pack, const char *path);

static inline size_t pack_recording_count(const struct pack *pack)
{
	return pack->recordings.size / sizeof(struct pack_member *);
}

static inline struct pack_member *pack_recording(const struct pack *pack, size_t index)
{
	return ((struct pack_member *const *)(const void *)pack->recordings.data)[index];
}

/* Whether it can be read and matches its checksum, if it has one. Only the first call reads it. */
bool pack_verify(const struct pack *pack, struct pack_member *member);

/* Returns a descriptor of a nameless copy; -ENOENT if member is NULL; or -EBADMSG, of which on_error has been told. */
int pack_extract(const struct pack *pack, struct pack_member *member);

#endif
