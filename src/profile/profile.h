/*
 * profile.h - the one model behind every view: how many samples each stack had, in each thread and slice of time.
 *
 * Frames, stacks and threads are each kept once, and known by their numbers. A view asks for the details that it shows;
 * the others are 0 or NULL, so that memory follows what is told apart and not the number of samples. Names are the
 * resolver's, so equal names have equal addresses. samples.h fills the model, and each view is a file that reads it.
 */
#ifndef FASTREC_PROFILE_PROFILE_H
#define FASTREC_PROFILE_PROFILE_H

#include "base/container/intern.h"
#include "profile/stack_tree.h"
#include "symbol/dso.h"

#define NO_CPU UINT32_MAX

/* The slices are made twice as long while there are more than the first, or too many cells and more than the second. */
#define PROFILE_MAX_SLICES 1024
#define PROFILE_MIN_SLICES 64
#define PROFILE_MANY_CELLS (1U << 20)

enum profile_detail {
	DETAIL_SYMBOL = 1 << 0,	 /* a frame's `symbol` and `mode`; with DETAIL_CALLERS, `dso` if it has no symbol */
	DETAIL_DSO = 1 << 1,	 /* its `dso` and `is_jit` */
	DETAIL_LINE = 1 << 2,	 /* its `file` and `line` */
	DETAIL_ADDRESS = 1 << 3, /* its `image` and `address` */
	DETAIL_INLINED = 1 << 4, /* inlined functions are frames */
	DETAIL_CALLERS = 1 << 5, /* whole stacks. Without it, a stack is only the innermost frame */
	DETAIL_CUTS = 1 << 6,	 /* a stack that is known to lack its outer part starts with a frame that `is_cut` */
	DETAIL_COMMAND = 1 << 7,
	DETAIL_PID = 1 << 8, /* with `process` */
	DETAIL_TID = 1 << 9,
	DETAIL_CPU = 1 << 10,
	DETAIL_CGROUP = 1 << 11,
	DETAIL_TIME = 1 << 12,
	DETAIL_IDLE = 1 << 13, /* a thread's `is_idle` */
	DETAIL_SELF =
		1 << 14, /* a stack ends at the sample's own address, even where its call chain starts elsewhere */
};

struct profile_frame {
	const char *symbol; /* NULL if unknown */
	const char *dso;
	const char *file; /* NULL if unknown */
	const struct dso *image;
	uint64_t address; /* in a file or the vdso, the offset in that; else as it was recorded */
	uint32_t line;
	uint8_t mode;	 /* a PERF_RECORD_MISC_CPUMODE_MASK value */
	bool is_inlined; /* into the frame of its caller, which has the same address */
	bool is_jit;
	bool is_cut; /* it stands for the callers that are missing, and has nothing else */
};

/* All that is known of a sample apart from its stack and time. */
struct profile_thread {
	const char *command;
	const char *process; /* the main thread's command */
	const char *cgroup;  /* NULL if unknown */
	uint32_t event, pid, tid, cpu;
	uint64_t is_idle; /* the CPU had nothing to run. A whole word, as a key has no padding */
};

struct profile_cell {
	uint32_t stack, thread;
	uint64_t slice; /* it starts at slice * slice_ns */
	/* A wait's period is spread over its slices, and its sample is in the last. So `samples` may be 0. */
	uint64_t samples, period;
};

struct profile_event {
	const char *name; /* NULL while it has no samples */
	uint64_t samples, period;
	uint64_t last_period;
	uint64_t first_ns, last_ns; /* as the profile's */
	uint64_t config;	    /* of its attr, with `type` */
	uint32_t type;
	bool has_callers;
	bool is_switch;	 /* sched:sched_switch, which is_wait if the recording tells how long each wait was */
	bool is_weighed; /* that has been decided */
	bool is_thinned; /* only some of its occurrences have a sample */
	bool periods_vary;
	bool counts_ns; /* its periods are times: on the CPU, or if is_wait, off it */
	bool is_wait;
	bool is_baseline; /* it is of the first of two recordings that are compared */
};

/* Some of an event's samples. */
struct weight {
	uint64_t samples, period;
};

static inline void weight_add(struct weight *sum, const struct profile_cell *cell)
{
	sum->samples += cell->samples;
	sum->period += cell->period;
}

/* From 0 to 1: of the event's periods, or if it has none, of its samples. */
static inline double weight_share(struct weight weight, const struct profile_event *event)
{
	return event->period ? (double)weight.period / (double)event->period
			     : (double)weight.samples / (double)max_u64(event->samples, 1);
}

/* What is known of a recording apart from its samples. */
struct profile_side {
	uint64_t span_ns;      /* the time within the window that it covers, without the gaps between its runs */
	bool is_whole_command; /* it is of one command from its start, without a window or --per-second */
	bool lacks_dates;
};

/* Set `details` and zero the rest. A frame, stack or thread may be in no cell, and such a thread's event unused. */
struct profile {
	uint32_t details;
	uint32_t edition; /* grows when the profile is cleared, which ends the meaning of all numbers */

	struct intern frames, threads, cells;
	struct stack_tree stacks;
	struct intern losses;	      /* cells of which only `slice` is set: records were lost in it */
	struct profile_event *events; /* by number; some may be unused */
	size_t event_count;

	/* Times are since 1970, unless lacks_dates. They are then the recording's own. */
	uint64_t first_ns, last_ns; /* of the samples, from the start of the first wait; 0 if none has a time */
	uint64_t slice_ns;	    /* with DETAIL_TIME. It may be set while there is no cell, and then only doubles */
	bool lacks_dates;
	struct profile_side side, baseline; /* once all inputs have been read */

	uint64_t unknown_command, unknown_symbol; /* samples */
	bool failed;				  /* memory ran out, or see profile_has_failed() */
};

/* Leaves an empty profile with the same details. */
void profile_clear(struct profile *profile);

/* Whether memory ran out. Nothing may be read then. */
static inline bool profile_has_failed(const struct profile *profile)
{
	return profile->failed || profile->frames.failed || profile->stacks.failed || profile->threads.failed ||
	       profile->cells.failed || profile->losses.failed;
}

/* Each has numbers up to the `count` of its set. */

static inline const struct profile_frame *profile_frame(const struct profile *profile, uint32_t number)
{
	return (const struct profile_frame *)profile->frames.items + number;
}

static inline const struct profile_stack *profile_stack(const struct profile *profile, uint32_t number)
{
	return &profile->stacks.items[number];
}

static inline const struct profile_thread *profile_thread(const struct profile *profile, uint32_t number)
{
	return (const struct profile_thread *)profile->threads.items + number;
}

static inline const struct profile_cell *profile_cell(const struct profile *profile, uint32_t number)
{
	return (const struct profile_cell *)profile->cells.items + number;
}

static inline const struct profile_cell *profile_loss(const struct profile *profile, uint32_t number)
{
	return (const struct profile_cell *)profile->losses.items + number;
}

/* Each returns the number of its argument, which may be new. */

static inline uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
	return intern_add(&profile->frames, frame, sizeof(*frame), sizeof(*frame));
}

/* The frames are from the innermost. */
static inline uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t count)
{
	return stack_tree_add(&profile->stacks, frames, count);
}

static inline uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread)
{
	return intern_add(&profile->threads, thread, sizeof(*thread), sizeof(*thread));
}

/* For profile_add_event(). */
struct profile_event *profile_grow_events(struct profile *profile, uint32_t number);

/* The event of that number, for the caller to describe if it has no name yet. NULL if out of memory. */
static inline struct profile_event *profile_add_event(struct profile *profile, uint32_t number)
{
	return LIKELY(number < profile->event_count) ? &profile->events[number] : profile_grow_events(profile, number);
}

/*
 * Counts one sample. Its thread's event has been added. A time of 0 is unknown. Returns the number of its cell, which
 * lasts unless there is DETAIL_TIME; or INTERN_FAILED.
 */
uint32_t profile_count(struct profile *profile, uint32_t stack, uint32_t thread, uint64_t time_ns, uint64_t period);

/* Makes that quicker, if it follows some hundred instructions later. */
void profile_prefetch(const struct profile *profile, uint32_t stack, uint32_t thread, uint64_t time_ns);

/* The part of profile_count() which is not in the cells. Returns when the sample's time began. */
static ALWAYS_INLINE uint64_t profile_count_event(struct profile *profile, struct profile_event *event,
						  uint64_t time_ns, uint64_t period)
{
	const uint64_t start_ns = UNLIKELY(event->is_wait) && period < time_ns ? time_ns - period : time_ns;

	if (period != event->last_period) {
		event->periods_vary = event->samples;
		event->last_period = period;
	}
	event->samples++;
	event->period += period;
	event->last_ns = max_u64(event->last_ns, time_ns);
	profile->last_ns = max_u64(profile->last_ns, time_ns);
	/* Less one, a time of 0 comes after all others. */
	if (UNLIKELY(start_ns - 1 < event->first_ns - 1)) {
		event->first_ns = start_ns;
		profile->first_ns = min_u64(profile->first_ns - 1, start_ns - 1) + 1;
	}
	return start_ns;
}

void profile_mark_loss(struct profile *profile, uint64_t time_ns);

#endif
