/*
 * sample_types.h - what pprof and Pyroscope call a profile's events, and their units.
 */
#ifndef FASTREC_PROFILE_EXPORT_SAMPLE_TYPES_H
#define FASTREC_PROFILE_EXPORT_SAMPLE_TYPES_H

#include "profile/profile.h"

#define SAMPLE_TYPE_CPU "cpu"

struct sample_type {
	/*
	 * SAMPLE_TYPE_CPU for the first event that is CPU time, and "offcpu" for the first that is waits. Any other has
	 * its own name, in letters, digits and '_'. No two are the same. Empty for an event without samples.
	 */
	char name[128];
	const char *unit;
	uint64_t mean_period;
	uint32_t rank; /* among the events that have samples */
};

/* One for each of the profile's events, for the caller to free; NULL if out of memory. */
struct sample_type *sample_types_of(const struct profile *profile, uint32_t *sampled_count);

#endif
