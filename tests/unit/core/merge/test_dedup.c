#include "core/merge/dedup.h"
#include "core/ring/ring.h"

#include <criterion/criterion.h>

static struct dedup dedup = { .sample_type = RING_SAMPLE_TYPE };

static void destroy(void)
{
	dedup_free(&dedup);
}

TestSuite(dedup, .fini = destroy);

static int check(uint32_t type, uint64_t *words, size_t count, uint32_t tag)
{
	struct {
		uint64_t words[8];
		struct lane_entry entry;
	} segment = { .entry = { .tag = tag, .words = (uint16_t)count, .gap_words = 8 } };

	memcpy(words, &(struct perf_event_header){ .type = type, .size = (uint16_t)(count * 8) }, 8);
	memcpy(segment.words, words, count * 8);
	return dedup_drops(&dedup, &segment.entry);
}

/* A pair of equal 32-bit fields, whatever the byte order. */
static uint64_t twice(uint32_t value)
{
	return (uint64_t)value << 32 | value;
}

static int sample(uint32_t tid, uint64_t id, uint32_t tag)
{
	return check(PERF_RECORD_SAMPLE, (uint64_t[]){ 0, id, 0, twice(tid), 1 }, 5, tag);
}

static int task(uint32_t type, uint32_t writer, uint32_t subject)
{
	return check(type, (uint64_t[]){ 0, 0, twice(subject), 1, twice(writer), 1, 500 }, 7, 9);
}

Test(dedup, the_first_id_is_kept_for_each_event_and_cpu)
{
	dedup_suspect(&dedup, 10);
	cr_assert(sample(10, 1, 0) == 0 && sample(10, 2, 0) == 1 && sample(10, 1, 0) == 0);
	cr_assert(sample(10, 2, 1) == 0 && sample(10, 1, 1) == 1);
	cr_assert(sample(11, 1, 0) == 0 && sample(11, 2, 0) == 0, "others are left alone");
}

Test(dedup, suspicion_is_inherited_and_ends_with_the_thread)
{
	dedup_suspect(&dedup, 10);
	cr_assert(task(PERF_RECORD_FORK, 10, 12) == 0 && task(PERF_RECORD_EXIT, 10, 10) == 0);
	cr_assert(sample(12, 1, 0) == 0 && sample(12, 2, 0) == 1);
	cr_assert(sample(10, 1, 0) == 0 && sample(10, 2, 0) == 0);
}
