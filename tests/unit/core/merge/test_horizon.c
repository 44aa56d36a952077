#include "core/merge/horizon.h"

#include <criterion/criterion.h>

#define RING_BYTES (64 * KIB)
#define SAMPLE_BYTES UINT64_C(40)
#define NOW_NS NS_PER_S

static struct perf_event_mmap_page page;
static _Alignas(8) uint8_t data[RING_BYTES];
static struct record_clock clock_of_records;
static struct reader *reader; /* its thread is never started */
static struct horizon *horizon;

static void create(void)
{
	const struct reader_config config = {
		.source.ring = { .page = &page, .data = data, .size = RING_BYTES, .fd = -1 },
		.sample_type = RING_SAMPLE_TYPE,
		.clock = &clock_of_records
	};
	struct error err;

	clock_of_records = record_clock_of(CLOCK_MONOTONIC);
	cr_assert_eq(reader_create(&reader, &config, &err), 0);
	cr_assert_eq(horizon_create(&horizon, &reader, 1, false), 0);
}

static void destroy(void)
{
	horizon_destroy(horizon);
	reader_destroy(reader);
}

TestSuite(horizon, .init = create, .fini = destroy);

/* Of long ago. */
static void write_samples(size_t count)
{
	const struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .size = SAMPLE_BYTES };

	for (size_t i = 0; i < count; i++, page.data_head += SAMPLE_BYTES)
		memcpy(data + page.data_head, &header, sizeof(header));
}

Test(horizon, an_empty_ring_is_complete_without_its_reader_and_any_other_is_not)
{
	cr_assert_eq(horizon_look(horizon, NOW_NS).complete_ns, NOW_NS - READER_SLACK_NS);
	cr_assert_eq(horizon_pursue(horizon, NOW_NS, false, NOW_NS), NOW_NS + READER_SLACK_NS, "it only waits");
	write_samples(1);
	cr_assert_eq(horizon_look(horizon, 2 * NOW_NS).complete_ns, NOW_NS - READER_SLACK_NS);
	cr_assert_eq(horizon_pursue(horizon, NOW_NS, false, 2 * NOW_NS), 2 * NOW_NS + HORIZON_ANSWER_NS, "it asks");
}

Test(horizon, where_the_hardware_holds_samples_back_an_empty_ring_says_nothing)
{
	horizon_destroy(horizon);
	cr_assert_eq(horizon_create(&horizon, &reader, 1, true), 0);
	cr_assert_eq(horizon_look(horizon, NOW_NS).complete_ns, 0);
	cr_assert_eq(horizon_pursue(horizon, 1, false, NOW_NS), NOW_NS + HORIZON_ANSWER_NS, "it asks");
}
