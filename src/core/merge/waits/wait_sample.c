#include "core/merge/waits/wait_sample.h"

#include "core/ring/ring.h"
#include "io/format/sample.h"

#define ADDED_BYTES 16 /* PERF_CONTEXT_KERNEL and the made-up frame */
#define BARE_MOST_BYTES 136

/* Of the fields that may follow the call chain, each is one word of 0 if there is nothing to say. */
#define LAST_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CGROUP)

size_t wait_sample_most_bytes(const struct perf_event_header *stop)
{
	return stop ? min_u64((size_t)stop->size + ADDED_BYTES, RECORD_MAX_BYTES) : BARE_MOST_BYTES;
}

static uint8_t *put_word(uint8_t *to, uint64_t word)
{
	store_u64(to, word);
	return to + 8;
}

static uint8_t *put_halves(uint8_t *to, uint32_t first, uint32_t second)
{
	return mempcpy(to, (const uint32_t[]){ first, second }, 8);
}

static uint8_t *put_range(uint8_t *to, const uint8_t *start, const uint8_t *end)
{
	return mempcpy(to, start, (size_t)(end - start));
}

/* The period, and the start of a call chain that has so many further entries. */
static uint8_t *put_wait(uint8_t *to, const struct wait *wait, uint64_t further_count)
{
	to = put_word(to, wait->period_ns);
	to = put_word(to, 2 + further_count);
	to = put_word(to, (uint64_t)PERF_CONTEXT_KERNEL);
	return put_word(to, wait_frame_address(wait->kind));
}

static uint8_t *put_bare(uint8_t *to, uint64_t sample_type, const struct wait *wait)
{
	to = put_word(to + sizeof(struct perf_event_header), wait->id);
	to = put_halves(to + 8, wait->pid, wait->tid) + 8;
	if (sample_type & PERF_SAMPLE_ADDR)
		to = put_word(to, 0);
	if (sample_type & PERF_SAMPLE_CPU)
		to = put_halves(to, wait->cpu, 0);
	to = put_wait(to, wait, wait->user_ip ? 2 : 0);
	if (wait->user_ip)
		to = put_word(put_word(to, (uint64_t)PERF_CONTEXT_USER), wait->user_ip);
	for (int left = __builtin_popcountll(sample_type & LAST_FIELDS); left > 0; left--)
		to = put_word(to, 0);
	return to;
}

/* A record of the largest size loses the far end of its stack dump, or else of its chain. */
static uint8_t *put_from_stop(uint8_t *to, const struct perf_event_attr *attr, const struct wait *wait)
{
	const uint8_t *const start = (const void *)wait->stop, *const end = start + wait->stop->size;
	struct sample stop;

	sample_parse(attr, wait->stop, &stop);

	const uint8_t *chain = stop.callchain, *chain_end = chain + 8 * stop.callchain_count;
	const uint8_t *const rest = stop.raw ? stop.raw + stop.raw_size : chain_end;
	if (chain < chain_end && load_u64(chain) == (uint64_t)PERF_CONTEXT_KERNEL)
		chain += 8;

	const size_t size = (size_t)((stop.callchain - start) + (chain_end - chain) + (end - rest)) + ADDED_BYTES;
	const size_t excess = sub_or_zero(size, RECORD_MAX_BYTES);
	const bool cuts_dump = excess && stop.stack_size > excess;

	chain_end -= cuts_dump ? 0 : excess;
	to = put_range(to, start, stop.callchain - 16); /* up to the period */
	to = put_range(put_wait(to, wait, (uint64_t)(chain_end - chain) / 8), chain, chain_end);
	if (!cuts_dump)
		return put_range(to, rest, end);

	const size_t dump_bytes = stop.stack_size - excess;
	to = put_word(put_range(to, rest, stop.stack - 8), dump_bytes);
	to = put_word(mempcpy(to, stop.stack, dump_bytes), min_u64(stop.stack_used, dump_bytes));
	return put_range(to, stop.stack + stop.stack_size + 8, end);
}

void wait_sample_make(struct perf_event_header *out, const struct perf_event_attr *attr, const struct wait *wait)
{
	uint8_t *const start = (void *)out;
	const uint8_t *end = wait->stop ? put_from_stop(start, attr, wait) : put_bare(start, attr->sample_type, wait);

	*out = (struct perf_event_header){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, (uint16_t)(end - start) };
	store_u64(start + SAMPLE_IP_OFFSET, wait_frame_address(wait->kind));
	store_u64(start + SAMPLE_TIME_OFFSET, wait->end_ns);
}
