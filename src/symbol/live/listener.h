/*
 * listener.h - what a recording tells those who keep its symbols.
 *
 * The calls come from several threads, one at a time, and under a lock that the merger needs. So they may queue work,
 * but must do no I/O and wait for nothing. What they are given is on loan. None follows recorder_close().
 */
#ifndef FASTREC_SYMBOL_LIVE_LISTENER_H
#define FASTREC_SYMBOL_LIVE_LISTENER_H

#include "task/proc/mapped_file.h"

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO, /* the recorder's own is the same */
	BINARY_KERNEL,
	BINARY_MODULE,
};

struct sampled_binary {
	enum binary_kind kind;
	struct binary_id id; /* binary_id_key() succeeds */
	const char *path;    /* as a record gives it */
	int fd; /* of a file that was that binary when it was opened, or -1. Its offset is shared, so use pread() */
	struct mapped_place place; /* of a process that mapped it, and may have gone */
};

/* Any function may be NULL. Files are numbered as in their notes. */
struct symbol_listener {
	/* The first call. The id is that in the files' notes. */
	void (*on_run)(void *context, uint64_t run_id);

	/*
	 * Each FORK, EXIT and COMM, and each MMAP2 of code, those of /proc included, in the stream's order and up to a
	 * second late. The kernel's FORK, EXIT and MMAP2 mostly come once before that too: `early`, within 50 ms, and
	 * in no order. The time is on the records' clock, as is now_ns.
	 */
	void (*on_task)(void *context, const struct perf_event_header *record, uint64_t time_ns, uint64_t now_ns,
			bool early);

	/*
	 * File number `sequence` has samples or frames in this binary.
	 * It may be said again, and files may interleave.
	 */
	void (*on_sampled)(void *context, const struct sampled_binary *binary, uint32_t sequence);

	/* That file is written, and all has been said of it, apart from binaries on a file system that hangs. */
	void (*on_file_end)(void *context, uint32_t sequence);

	void *context;
};

#endif
