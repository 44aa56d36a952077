/*
 * settings.h - what a user decides about a recording, apart from its events. 0 means the default, or no limit.
 */
#ifndef FASTREC_CORE_COMMON_SETTINGS_H
#define FASTREC_CORE_COMMON_SETTINGS_H

#include "base/threads/cpu_set.h"

#include <sys/types.h>

/* Whom to record: the tasks of pids, tids and uid together; else every task if per_cpu; else the command. */
struct target_settings {
	bool per_cpu;		    /* -a, or -C or -G without -p, -t or -u */
	const struct cpu_set *cpus; /* -C, or NULL for all; with tasks, only what they do on these CPUs */
	const uint32_t *pids;
	size_t pid_count;
	const uint32_t *tids;
	size_t tid_count;
	bool has_uid;
	uid_t uid;
	pid_t command_pid; /* the launched command, forked and waiting to exec; 0 if there is none */
};

static inline bool target_attaches(const struct target_settings *target)
{
	return target->pid_count || target->tid_count || target->has_uid;
}

static inline bool target_is_whole_cpus(const struct target_settings *target)
{
	return target->per_cpu && !target_attaches(target);
}

enum reader_affinity {
	AFFINITY_CPU,  /* each reader on the CPU that it reads */
	AFFINITY_NODE, /* on that CPU's NUMA node */
	AFFINITY_SYS,  /* wherever the scheduler likes */
};

struct buffer_settings {
	uint64_t ring_bytes;	     /* -m: a power of two and whole pages; obeyed or refused */
	uint64_t total_bytes;	     /* --buffer-size: the ceiling for records on their way, apart from the rings */
	uint64_t memory_limit_bytes; /* the cgroup's, which the defaults keep well below */
	enum reader_affinity affinity;
	int32_t realtime_priority; /* -r: the readers' */
	bool prefers_realtime;	   /* the lowest such priority, for the threads that must keep up, if it is allowed */
};

struct output_settings {
	const char *path; /* "-" for standard output */
	enum {
		COMPRESS_AUTO, /* the caller decides, before the recorder is opened */
		COMPRESS_ALWAYS,
		COMPRESS_NEVER,
	} compress;
	int32_t level; /* zstd's */
	bool no_build_ids;
	const char *store_dir; /* where a listener keeps binaries, or NULL */
	bool timestamp_name;   /* --timestamp-filename; without it, files are stamped once one is rotated */
	uint64_t max_bytes;    /* --max-size, over all files */
};

struct rotation_settings {
	bool enabled; /* any of these, a trigger event or a request may end a file */
	uint64_t period_ns;
	uint64_t file_bytes; /* on disk */
	uint64_t raw_bytes;  /* before compression */

	/* No file is begun until the caller has taken the last one's event and polled again, so it can make room. */
	bool awaits_caller;
};

#endif
