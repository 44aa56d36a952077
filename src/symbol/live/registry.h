/*
 * registry.h - what binaries.c, which finds and holds binaries, shares with opener.c, which reads their files.
 */
#ifndef FASTREC_SYMBOL_LIVE_REGISTRY_H
#define FASTREC_SYMBOL_LIVE_REGISTRY_H

#include "base/container/map64.h"
#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "base/threads/doorbell.h"
#include "symbol/live/binaries.h"
#include "symbol/live/rule_store.h"
#include "task/proc/mapped_file.h"
#include "task/state/list.h"

#define PARENT_SLOTS 4096

enum binary_state {
	BINARY_DORMANT, /* only data is mapped, so it may be any file, and is left alone */
	BINARY_QUEUED,
	BINARY_READ, /* whether or not that succeeded */
};

/* What tells that a file has been overwritten. */
struct file_version {
	uint64_t size, modified_ns;
};

/* What a reading needs to know of a binary's mappings. */
struct mappings_seen {
	uint64_t first_ns, latest_ns;
	struct mapped_place place; /* of the latest */
};

/* One version of one file; or the vdso, the kernel or a module. The registry's lock guards what is not constant. */
struct mapped_binary {
	uint64_t key;
	enum binary_kind kind;
	struct binary_id recorded;	     /* as its mappings give it */
	struct mapped_binary *older, *newer; /* versions with the same key */
	uint32_t holds;
	struct list_link in_idle; /* while there are none */
	uint64_t idle_ns;

	struct mappings_seen seen;

	_Atomic uint32_t state;	      /* atomic for the futex, and for a look without the lock that guards no data */
	uint64_t queued_ns, begun_ns; /* of the last reading; the second is 0 while that is in the queue */
	int failure; /* of the last reading: 0, a shortage, -ENOENT, -ENOEXEC, or -ESTALE if it was overwritten */
	bool is_identified;
	struct binary_id id;
	int fd; /* or -1 */
	struct file_version version;
	uint64_t valid_from_ns, valid_until_ns; /* a mapping between these times is of this version */
	bool has_changed;			/* so valid_until_ns is final */
	uint64_t backdated_ns; /* when the file was overwritten, if it was given an earlier time; else 0 */

	_Atomic uint32_t rules_state; /* as `state` */
	uint64_t rules_queued_ns;
	_Atomic(struct unwind_rules *) rules; /* set once, under the lock, and read without it too */

	_Atomic uint32_t sampled_in; /* one more than the number of a file; relaxed, as it only saves a repeat */
	char path[];
};

struct opener;

struct binaries {
	struct binaries_config config;
	char store_dir[PATH_MAX]; /* or "". A copy, for an opener that is left behind */
	struct doorbell work, opener_ended;
	int fd_limit; /* higher descriptors are not kept */

	pthread_mutex_t lock; /* guards what follows; never held while a file system may hang */
	struct map64 by_key;  /* the newest versions */
	struct list idle, jobs;
	struct rule_store rules;
	struct map64 first_names;   /* from the hash of a build id to the struct symbol_names that it first had */
	struct map64 paths_with_id; /* the hashes of those at which a binary had a build id */
	struct opener *opener;	    /* the one that takes jobs */
	uint64_t taken_ns;	    /* when it last took one */
	bool stopping;
	struct resource_warning warning;
	struct {
		uint32_t pid, parent;
	} parents[PARENT_SLOTS];
};

enum job_kind {
	JOB_READ,
	JOB_READ_RULES,
	JOB_REPORT_SAMPLED,
	JOB_REPORT_FILE_END,
	JOB_CLOSE,
};

/* All of these are called with the lock held. */

int opener_start(struct binaries *binaries, struct error *err);

/* Takes over a hold on the binary, if there is one. `number` is a file's, or a descriptor. False if out of memory. */
bool opener_add_job(struct binaries *binaries, enum job_kind kind, struct mapped_binary *binary, uint32_t number);

void opener_replace_if_stuck(struct binaries *binaries);

/* Drops the jobs and ends the thread. Returns false if one is left behind, which goes on using *binaries. */
bool opener_stop(struct binaries *binaries);

void registry_release(struct binaries *binaries, struct mapped_binary *binary);

/* Asks no server, so it cannot hang. Zeros on failure. *changed_ns is on CLOCK_REALTIME. */
struct file_version file_version_of(int fd, uint64_t *changed_ns);

/*
 * When the inode was last changed in any way, on the clock of now_ns; wall_ns is that moment on CLOCK_REALTIME. 0 if it
 * is unknown, or if the file was deleted. It cannot hang either.
 */
uint64_t file_last_change(int fd, uint64_t now_ns, uint64_t wall_ns);

#endif
