#include "core/ring/stack_dump.h"

#include <elf.h>
#include <unistd.h>

#define SEARCHED_BYTES (24 * KIB)
#define MARK_BYTES 32

/* The kernel puts these two entries side by side into the auxiliary vector, which lies above the first frame. */
static bool is_auxiliary_vector(const uint8_t *at)
{
	return load_u64(at) == AT_PAGESZ && load_u64(at + 16) == AT_CLKTCK &&
	       load_u64(at + 8) == (uint64_t)getpagesize();
}

static size_t bytes_above_frames(struct dump_tops *tops, const struct sample *sample)
{
	const uint8_t *end = sample->stack + sample->stack_used;
	uint16_t *hint = &tops->bytes[sample->pid % DUMP_TOP_SLOTS];

	if (sample->pid != sample->tid || sample->stack_used == sample->stack_size)
		return 0;
	if (*hint && *hint < sample->stack_used && is_auxiliary_vector(end - *hint))
		return *hint;
	for (size_t bytes = MARK_BYTES; bytes < min_u64(sample->stack_used, SEARCHED_BYTES); bytes += 8)
		if (is_auxiliary_vector(end - bytes))
			return *hint = (uint16_t)bytes;
	return 0;
}

void stack_dump_copy(struct dump_tops *tops, const struct perf_event_header *from, const struct sample *sample,
		     struct perf_event_header *to)
{
	const size_t start = (size_t)(sample->stack - (const uint8_t *)from);
	const size_t used = sample->stack_used - (tops ? bytes_above_frames(tops, sample) : 0);
	/* A size of 0 would change the layout. */
	const size_t cut = (sample->stack_size - max_u64(used, 1)) / 8 * 8, kept = sample->stack_size - cut;
	const size_t size = from->size - cut;
	uint8_t *stack = (uint8_t *)to + start;

	if (to != from)
		memcpy(to, from, start + used);
	/* What lies beyond the used part is whatever the ring held before. */
	memset(stack + used, 0, kept - used);
	memmove(stack + kept, sample->stack + sample->stack_size, size - start - kept);
	store_u64(stack - 8, kept);
	store_u64(stack + kept, used);
	to->size = (uint16_t)size;
}
