#include "fastread/trace/gaps.h"

#define ANY_CPU UINT64_MAX

/*
 * The kernel stamps a sample, and then finds room for it and for a LOST record, which it stamps in turn. So the sample
 * that follows a gap is sorted before the LOST record, as may be one from an interrupt in between.
 */
#define SAMPLES_BEFORE_LOST 2

struct cpu {
	uint64_t number;			    /* the key */
	uint64_t times_ns[SAMPLES_BEFORE_LOST + 1]; /* of its last samples, from the newest */
	uint32_t tid;				    /* of the newest */
};

void gaps_free(struct gaps *gaps)
{
	intern_free(&gaps->cpus);
}

uint64_t gaps_learn(struct gaps *gaps, const struct data_record *record)
{
	const struct sample *sample = &record->sample;
	const uint64_t number = record->event->attr.sample_type & PERF_SAMPLE_CPU ? sample->cpu : ANY_CPU;
	const bool is_sample = record->header->type == PERF_RECORD_SAMPLE;

	/* Such a sample may be from any ring, so it says nothing of the one that is full. */
	if (is_sample && number == ANY_CPU)
		return 0;

	const uint32_t index = intern_add(&gaps->cpus, &number, sizeof(number), sizeof(struct cpu));
	if (index == INTERN_FAILED)
		return 0;

	struct cpu *cpu = (struct cpu *)gaps->cpus.items + index;
	const bool follows_sample = record->header->type == PERF_RECORD_LOST && sample->tid == cpu->tid;
	const uint64_t began_ns = cpu->times_ns[follows_sample ? SAMPLES_BEFORE_LOST : 0];

	for (size_t i = SAMPLES_BEFORE_LOST; i; i--)
		cpu->times_ns[i] = is_sample ? cpu->times_ns[i - 1] : sample->time_ns;
	cpu->times_ns[0] = sample->time_ns;
	cpu->tid = sample->tid;
	return began_ns;
}
