#include "fastread/trace/gaps.h"

#define ANY_CPU UINT64_MAX

void gaps_free(struct gaps *gaps)
{
	map64_free(&gaps->whole_until);
}

uint64_t gaps_learn(struct gaps *gaps, const struct data_record *record)
{
	const bool has_cpu = record->event->attr.sample_type & PERF_SAMPLE_CPU;

	/* Such a sample may be from any ring, so it says nothing of the one that is full. */
	if (!has_cpu && record->header->type == PERF_RECORD_SAMPLE)
		return 0;

	struct map64_slot *slot = map64_insert(&gaps->whole_until, has_cpu ? record->sample.cpu : ANY_CPU);
	const uint64_t began_ns = slot ? slot->number : 0;

	if (slot)
		slot->number = record->sample.time_ns;
	gaps->failed |= !slot;
	return began_ns;
}
