/*
 * verdict.h - how a run fails, and what it shows that it has exercised.
 */
#ifndef FASTREC_SIM_VERDICT_H
#define FASTREC_SIM_VERDICT_H

#include "base/util.h"

#include <inttypes.h>

#define FEATS(X)              \
	X(256_cpus)           \
	X(wrapped_record)     \
	X(largest_record)     \
	X(time_stepped_back)  \
	X(late_record)        \
	X(kernel_loss)        \
	X(shed_sample)        \
	X(stalled_thread)     \
	X(displaced_reader)   \
	X(stuck_scan)         \
	X(repair_scan)        \
	X(short_write)        \
	X(failed_write)       \
	X(abandoned_write)    \
	X(live_file_read)     \
	X(requested_rotation) \
	X(timed_rotation)     \
	X(trigger_rotation)   \
	X(size_rotation)      \
	X(raw_size_rotation)  \
	X(size_limit)         \
	X(flight_dump)        \
	X(pipe)

#define FEAT_ENUMERATOR(name) FEAT_##name,
enum feat {
	FEATS(FEAT_ENUMERATOR) FEAT_COUNT
};

/* Each run is a process of its own, which fills this in for its parent. */
struct verdict {
	char check[16]; /* the one that failed, or "" */
	char text[1200];
	uint64_t digest; /* of every scheduling decision and every byte's place in the output */
	uint64_t records;
	uint32_t feats; /* a bit for each */
};

extern struct verdict *verdict;

/* Ends the run. */
_Noreturn void fail(const char *check, const char *format, ...) PRINTF_LIKE(2, 3);

#define REQUIRE(condition, check, ...) ((condition) ? (void)0 : fail(check, __VA_ARGS__))

static inline void achieve_if(enum feat feat, uint64_t condition)
{
	verdict->feats |= (uint32_t)(condition != 0) << feat;
}

static inline void digest(uint64_t value)
{
	verdict->digest = (verdict->digest ^ value) * UINT64_C(0x100000001b3);
}

#endif
