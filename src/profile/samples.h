/*
 * samples.h - turns recorded samples into a profile's frames, stacks and threads.
 */
#ifndef FASTREC_PROFILE_SAMPLES_H
#define FASTREC_PROFILE_SAMPLES_H

#include "profile/deferred.h"
#include "profile/profile.h"
#include "symbol/resolver.h"

#define INLINED_FRAMES_DEPTH 8192 /* further out in a stack, they are left out */

/* Set the first two fields and zero the rest. */
struct samples {
	struct profile *profile;
	struct resolver *resolver; /* the caller shows it each record first */

	struct deferred deferred;
	size_t depth;
	/* From the innermost. More than a sample and its deferred frames have room for. */
	uint32_t frames[2 + INLINED_FRAMES_DEPTH + 2 * (UINT16_MAX / 8)];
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

/* Takes any record but a sample. */
void samples_learn(struct samples *samples, const struct data_record *record);

/*
 * Counts the samples that wait for their deferred frames without them. Call it where records are missing, and before
 * the profile is read or cleared.
 */
void samples_flush(struct samples *samples);

/* The DSOs that have unresolved samples, most first, and then NULL. The caller frees it. NULL if out of memory. */
const struct dso **samples_unresolved_dsos(const struct resolver *resolver);

#endif
