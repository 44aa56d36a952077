#include "core/merger/horizon.h"

#include <criterion/criterion.h>

#define RING_BYTES (64 * KIB)
#define SAMPLE_BYTES UINT64_C(40)
#define QUIET_BYTES (10 * SAMPLE_BYTES)

static struct perf_event_mmap_page page;
static _Alignas(8) uint8_t data[RING_BYTES];
static struct record_clock clock_of_records;
static struct reader *reader; /* its thread is never started */
static struct horizon *horizon;

static void create(void)
{
	const struct reader_config config = { .source.ring = { &page, data, RING_BYTES, -1 },
					      .sample_type = RING_SAMPLE_TYPE,
					      .clock = &clock_of_records };
	struct error err;

	clock_of_records = record_clock_of(CLOCK_MONOTONIC);
	cr_assert_eq(reader_create(&reader, &config, &err), 0);
	cr_assert_eq(horizon_create(&horizon, &reader, 1), 0);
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

Test(horizon, a_quiet_ring_is_emptied_without_its_reader)
{
	write_samples(10);
	cr_assert(horizon_collect(horizon, 1, QUIET_BYTES));
	cr_assert_eq(page.data_tail, page.data_head);
	cr_assert_not_null(lane_peek(reader_lane(reader)));
	cr_assert_leq(lane_watermark(reader_lane(reader)), record_clock_now(&clock_of_records) - READER_SLACK_NS,
		      "a record may be half written");
}

Test(horizon, a_busy_ring_is_left_to_its_reader_however_little_waits)
{
	write_samples(100);
	cr_assert(reader_stand_in(reader, 1));
	write_samples(1);
	cr_assert_not(horizon_collect(horizon, 1, QUIET_BYTES));
	cr_assert_lt(page.data_tail, page.data_head);
	cr_assert(horizon_collect(horizon, 1, QUIET_BYTES), "it has been quiet since");
}

Test(horizon, a_reader_is_awaited_from_its_request_to_the_next_look)
{
	write_samples(1);
	horizon_pursue(horizon, 1, false, 2);
	cr_assert_eq(horizon_awaited(horizon), 1);
	horizon_look(horizon, 3);
	cr_assert_eq(horizon_awaited(horizon), 0);
}
