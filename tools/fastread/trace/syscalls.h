/*
 * syscalls.h - joins each system call's entry to its exit.
 *
 * A call is handed on at its exit, or once it is certain that the exit will not be seen.
 * Memory: one entry for each live thread that has made a call.
 */
#ifndef FASTREAD_TRACE_SYSCALLS_H
#define FASTREAD_TRACE_SYSCALLS_H

#include "base/time/clock.h"
#include "fastread/trace/lines.h"

/* A loss can pair one call's entry with the next call's exit. Such a pair misleads nobody if it is shorter than this.
 */
#define DOUBTFUL_FROM_NS (10 * NS_PER_US)

/* A thread can be in one call of each: the same call, if both kinds of tracepoint were recorded. */
enum syscall_family {
	SYSCALL_RAW,   /* raw_syscalls:sys_enter and sys_exit */
	SYSCALL_NAMED, /* syscalls:sys_enter_NAME and sys_exit_NAME */
};

/* An entry or an exit. */
struct syscall_edge {
	enum syscall_family family;
	const char *name; /* it outlives the call, and equal names have equal addresses; NULL if an exit does not say */
	struct tep_event *format;
	struct actor actor;
	uint64_t time_ns;
	bool is_selected; /* its thread and CPU are */
	bool has_exit;	  /* of an entry: its exit is recorded too */
};

enum call_state {
	CALL_RETURNED,
	CALL_ENTERED,	 /* no exit is expected: it is not recorded, or the call ends its thread */
	CALL_RUNNING,	 /* it has not returned yet */
	CALL_UNFINISHED, /* its exit is missing */
};

struct call {
	enum call_state state;
	const struct syscall_edge *entry; /* NULL if it is missing */
	const struct syscall_edge *last;  /* the exit, or without one the entry */
	const struct data_record *record; /* of `last`, in the first two states; else NULL */
	const char *name;
	struct sample arguments; /* only the entry's raw data */
	int64_t result;
	uint64_t known_ns;   /* the call lasted at least this long; exactly, if it has both ends */
	bool was_unfinished; /* it was taken in that state at a loss, and this may be its exit */
};

struct syscalls_config {
	bool (*take)(void *context, const struct call *call); /* returns false if the call is not selected */
	void *context;
	bool merges_families; /* a call that both have is handed on once; they must give it one name */
};

struct call_link {
	struct call_link *previous, *next;
};

/* It must not move. */
struct syscalls {
	struct syscalls_config config;
	struct map64 threads;
	struct call_link open; /* the threads that are in a call, by the time of its entry */
	bool failed;	       /* memory ran out */
};

void syscalls_init(struct syscalls *syscalls, const struct syscalls_config *config);
void syscalls_free(struct syscalls *syscalls); /* It may be used again. */

void syscalls_enter(struct syscalls *syscalls, const struct syscall_edge *entry, const struct data_record *record);
void syscalls_exit(struct syscalls *syscalls, const struct syscall_edge *exit, const struct data_record *record,
		   int64_t result);

/* Each hands on the calls that are open, which are known to have lasted up to until_ns. */
void syscalls_end_thread(struct syscalls *syscalls, uint32_t tid, uint64_t until_ns);
void syscalls_end_all(struct syscalls *syscalls, enum call_state state, uint64_t until_ns);

/*
 * For a live trace that has run out of input: hands on, as running, each call that has been open for somewhat over
 * least_ns by the wall clock. It stays open. Returns the milliseconds until the next one is due, or -1.
 */
int syscalls_announce(struct syscalls *syscalls, uint64_t least_ns, uint64_t wall_ns);

#endif
