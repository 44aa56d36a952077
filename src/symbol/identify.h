/*
 * identify.h - says which binary a mapping of one recording holds, or why that cannot be known.
 *
 * fastrec's mappings say it themselves. Those of perf and of version 1 have only an inode, and the BUILD_ID feature
 * goes by path. docs/symbols.md has the rules by which either is believed. Memory: grows with the paths and inodes of
 * one recording.
 */
#ifndef FASTREC_SYMBOL_IDENTIFY_H
#define FASTREC_SYMBOL_IDENTIFY_H

#include "base/container/dictionary.h"
#include "symbol/identities.h"
#include "symbol/wall_time.h"
#include "task/binary_id.h"
#include "task/task_mapping.h"

struct identity {
	struct binary_id id; /* binary_id_key() succeeds, unless there is a doubt */
	const char *doubt;   /* a constant, or NULL */
	bool is_limit;	     /* the doubt is one of elf_limits.h */
	bool is_recorded;    /* the mapping says it itself */
};

/* Zeroed memory is ready for identify_follow(). */
struct identify {
	struct recording recording;
	size_t listed_bytes;	  /* of FEATURE_BUILD_ID */
	struct dictionary paths;  /* those that the feature lists */
	struct dictionary inodes; /* those that have been looked for on this machine, with their paths */
	struct identities packed; /* of a recording in a pack */
	struct wall_time clock;
	bool is_this_host;
	bool is_this_kernel; /* by its build id, or without one by its release */
	bool has_scanned;
	bool failed; /* memory ran out */
	struct buf scratch;
};

void identify_free(struct identify *identify);

/* Whether identify_follow() must be called: another recording has begun, or a pipe has brought more ids. */
static inline bool identify_is_behind(const struct identify *identify, const struct recording *recording)
{
	return identify->recording.number != recording->number ||
	       identify->listed_bytes != recording->info->features[FEATURE_BUILD_ID].size;
}

/* The recording must stay open while it is asked about. */
void identify_follow(struct identify *identify, const struct recording *recording);

/* The one id that the feature has for the path, whether or not it can be believed; or NULL. */
const struct build_id *identify_listed(const struct identify *identify, const char *path);

/* For a mapping of a file, which the process had at time_ns. It may read the whole recording once more. */
struct identity identify_file(struct identify *identify, const struct task_mapping *mapping, uint32_t pid,
			      uint64_t time_ns);

#endif
