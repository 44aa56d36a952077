/*
 * binaries.h - the binaries that recorded processes map: who they are, and their files, opened while that is possible.
 *
 * A binary is held by each mapping of it. Its file stays open until a little after the last has gone, so a sample that
 * is read after a deploy or a container's end still leads to it. A thread of its own does all that a file system can
 * hold up; one that is stuck is left behind, and another goes on.
 * Threads: any. Only binaries_identify(), binaries_find_rules() and binaries_destroy() wait.
 */
#ifndef FASTREC_SYMBOL_LIVE_BINARIES_H
#define FASTREC_SYMBOL_LIVE_BINARIES_H

#include "base/threads/thread.h"
#include "base/time/record_clock.h"
#include "symbol/live/listener.h"
#include "task/task_mapping.h"
#include "unwind/rules.h"

/* What it points to must outlive the binaries. */
struct binaries_config {
	const struct record_clock *clock;
	struct thread_priority priority;
	bool samples_lag; /* by more than seconds, as in a flight recorder, so some unmapped binaries stay open */
	struct symbol_listener listener;
	const char *store_dir;		 /* or NULL */
	size_t rules_bytes;		 /* no more unwind rules are read while they take this much */
	const struct notifier *notifier; /* is warned once of a shortage */
};

struct binaries;
struct mapped_binary;

int binaries_create(struct binaries **out, const struct binaries_config *config, struct error *err);

/* NULL is fine. Every hold has been released. It waits for a file system for half a second at most. */
void binaries_destroy(struct binaries *binaries);

/*
 * Shows it any record, for the parents of processes and for the listener. An early one, ahead of the stream, also has
 * its binary opened. Returns whether that is a new one.
 */
bool binaries_note(struct binaries *binaries, const struct perf_event_header *record, uint64_t time_ns, bool early);

/* The binary that a record maps, with a hold for the caller. NULL if it maps none, or if memory ran out. */
struct mapped_binary *binaries_hold(struct binaries *binaries, const struct perf_event_header *record,
				    uint64_t time_ns);

/* These two take a struct binaries and a struct mapped_binary, as a task table's attachment_hooks. */
void binaries_retain(void *context, void *held);
void binaries_release(void *context, void *binary);

/*
 * What a record should say of the binary. Returns false if that is not known. While *hurry is false, it waits a quarter
 * of a second for the file's reading, or for any one job ahead of it, and up to 5 s from when the reading was asked
 * for.
 */
bool binaries_identify(struct binaries *binaries, struct mapped_binary *binary, const _Atomic bool *hurry,
		       struct binary_id *out);

/*
 * The unwind rules of a process's mapping, whose attachment is a binary; they last as long as the mapping. While *hurry
 * is false, it waits up to a quarter of a second from when they were asked for.
 * Returns 0; -EAGAIN if they are still being read; -ENOEXEC if it is no binary; or -ENOENT.
 */
int binaries_find_rules(struct binaries *binaries, const struct task_mapping *mapping, uint32_t pid,
			const _Atomic bool *hurry, struct unwind_rules **out);

/* A process has a sample in a mapping, whose attachment is a binary or NULL, in file number `sequence`. */
void binaries_note_sample(struct binaries *binaries, const struct task_mapping *mapping, uint32_t pid,
			  uint32_t sequence);

/* The file is written. */
void binaries_end_file(struct binaries *binaries, uint32_t sequence);

/* Closes what has not been mapped for a while. Call it about once a second. */
void binaries_tend(struct binaries *binaries);

#endif
