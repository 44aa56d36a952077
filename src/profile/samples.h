/*
 * samples.h - turns recorded samples into a profile's frames, stacks and threads.
 */
#ifndef FASTREC_PROFILE_SAMPLES_H
#define FASTREC_PROFILE_SAMPLES_H

#include "profile/deferred.h"
#include "profile/profile.h"
#include "profile/switches.h"
#include "symbol/frames.h"

#define INLINED_FRAMES_DEPTH 8192 /* further out in a stack, they are left out */

#define SAMPLES_CACHE_BITS 12

/* What samples_add_switch() must know of the current recording. Times are the recording's own. */
struct switch_setting {
	uint64_t since_ns, until_ns; /* the part of a wait that lies between them counts */
	uint64_t date_offset_ns;     /* added to a time, modulo 2^64, it gives the profile's */
	bool asks_for_records;	     /* an event has context_switch */
	bool lacks_cpus;	     /* each such event was opened fewer times than there are CPUs */
};

/* The number of a location's frame; or where a stack is only that frame, of its cell in a thread. */
struct cached_place {
	const char *symbol;
	const struct dso *dso;
	uint64_t mode_and_thread;
	uint32_t number;
};

/* The number of a thread, where that depends on no more than this. */
struct cached_thread {
	const char *command;
	uint64_t pid_and_tid, mode_and_event;
	uint32_t number;
};

/* A sample that is counted later. */
struct waiter {
	uint32_t stack, thread;
	uint64_t time_ns, period;
	bool has_chain; /* or else `stack` is only the sample's own address */
};

struct samples_cache {
	uint32_t edition; /* of the profile */
	struct cached_place frames[1 << SAMPLES_CACHE_BITS], cells[1 << SAMPLES_CACHE_BITS];
	struct cached_thread threads[256];
	struct frame_memo chains;
};

/* Set the first two fields and zero the rest. */
struct samples {
	struct profile *profile;
	struct resolver *resolver; /* the caller shows it each record first */

	struct deferred deferred;
	struct switches switches;
	struct switch_setting setting;
	uint64_t early_switches;   /* samples from before the window whose waits reach into it */
	uint64_t cut_switches;	   /* samples whose waits were cut short, as records are missing */
	uint64_t untimed_switches; /* samples whose recording does not tell how long their thread waited */
	bool has_partial_switches; /* for some of them, that is because it has only some of the CPUs */
	bool has_thinned_switches; /* or because their event is_thinned */
	struct samples_cache cache;
	struct waiter last; /* is counted with the next one, so that its cell can be fetched meanwhile */
	bool has_last;
	size_t depth;
	/* From the innermost. More than a sample and its deferred frames have room for. */
	uint32_t frames[4 + INLINED_FRAMES_DEPTH + 2 * (UINT16_MAX / 8)];
};

/* A sample, with what only the caller can know of it. */
struct placed_sample {
	const struct data_record *record;
	uint32_t event; /* of the profile, and already added to it */
	uint64_t period;
	uint64_t time_ns;   /* as the profile counts it */
	const char *cgroup; /* it lives as long as the profile, and equal names have equal addresses. Or NULL */
};

void samples_add(struct samples *samples, const struct placed_sample *sample);

/*
 * For a sample of an event that is_switch, whatever its time; `time_ns` is not used. It is counted once its wait has
 * ended. The event becomes is_wait if the length of its first wait is known.
 */
void samples_add_switch(struct samples *samples, const struct placed_sample *sample,
			const struct switch_setting *setting);

/* Takes each sample that is not selected. */
static inline void samples_skip(struct samples *samples, const struct data_record *record)
{
	if (UNLIKELY(samples->switches.is_used))
		samples->profile->failed |= !switches_pass_time(&samples->switches, record);
}

/* Takes any record but a sample. */
void samples_learn(struct samples *samples, const struct data_record *record);

/*
 * Ends the waits that still last, and counts the samples that lack their deferred frames without them. Call it where
 * records are missing, and before the profile is read or cleared.
 */
void samples_flush(struct samples *samples);

/* The DSOs that have unresolved samples, most first, and then NULL. The caller frees it. NULL if out of memory. */
const struct dso **samples_unresolved_dsos(const struct resolver *resolver);

#endif
