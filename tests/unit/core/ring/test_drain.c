#include "core/ring/drain.h"
#include "core/ring/tag.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

#define RING_BYTES (256 * KIB)
#define ID 11
#define STACK_BYTES 64

static struct perf_event_mmap_page page;
static _Alignas(8) uint8_t data[RING_BYTES];
static struct event event = { .attr.sample_type = RING_SAMPLE_TYPE };
static struct id_map id_map = { .events = &event };
static struct id_handover ids;
static struct drain drain = { .ring = { .page = &page, .data = data, .size = RING_BYTES, .fd = -1 },
			      .sample_type = RING_SAMPLE_TYPE,
			      .ids = &ids };

static void create(void)
{
	cr_assert_eq(lane_create(&drain.lane, LANE_MIN_BYTES), 0);
	cr_assert_eq(ring_index_init(&drain.index, RING_BYTES, RING_SAMPLE_TYPE), 0);
	cr_assert_eq(id_handover_give(&ids, &id_map), 0);
	/* Just short of both the ring's end and the end of 32-bit positions. */
	page.data_head = page.data_tail = drain.index.end = (UINT64_C(1) << 32) - 24;
}

static void destroy(void)
{
	lane_destroy(drain.lane);
	ring_index_free(&drain.index);
	id_map_free(&id_map);
	id_handover_free(&ids);
}

TestSuite(drain, .init = create, .fini = destroy);

static bool write_record(uint32_t type, uint64_t *words, size_t count)
{
	if (page.data_head - page.data_tail + count * 8 > RING_BYTES)
		return false;
	memcpy(words, &(struct perf_event_header){ .type = type, .size = (uint16_t)(count * 8) }, 8);
	for (size_t i = 0; i < count; i++, page.data_head += 8)
		store_u64(data + page.data_head % RING_BYTES, words[i]);
	return true;
}

static bool write_sample(uint64_t time_ns)
{
	return write_record(PERF_RECORD_SAMPLE, (uint64_t[]){ 0, ID, 0, 0, time_ns }, 5);
}

static void write_comm(uint64_t time_ns)
{
	cr_assert(write_record(PERF_RECORD_COMM, (uint64_t[]){ 0, 0, 'x', 0, time_ns, ID }, 6));
}

static const struct lane_entry *next_entry(void)
{
	const struct lane_entry *entry = lane_peek(drain.lane);

	if (entry)
		lane_pop(drain.lane, entry);
	return entry;
}

static uint64_t word_of(const struct lane_entry *entry, size_t index)
{
	return ((const uint64_t *)lane_entry_data(entry))[index];
}

Test(drain, time_that_steps_back_is_repaired_across_the_wrap)
{
	write_sample(30);
	write_comm(40);
	write_sample(10);
	write_sample(20);
	cr_assert_eq(drain_pass(&drain, (struct drain_order){ .complete_ns = 50 }).watermark_ns, 50);
	for (uint64_t time_ns = 10; time_ns <= 40; time_ns += 10) {
		const struct lane_entry *entry = next_entry();

		cr_assert(entry->time_ns == time_ns && word_of(entry, 4) == time_ns);
	}
	cr_assert(ring_is_empty(&drain.ring));
}

Test(drain, a_step_back_is_repaired_however_many_segments_it_reaches_over)
{
	const uint64_t count = RING_BYTES / 40 - 1;
	uint64_t time_ns = 0;

	lane_destroy(drain.lane);
	cr_assert_eq(lane_create(&drain.lane, 2 * LANE_MIN_BYTES), 0);
	/* Every third pass is in order, and so the next tries the shortcut. */
	for (size_t pass = 0; pass < 12; pass++, lane_release(drain.lane)) {
		const uint64_t late_ns = time_ns + (pass % 3 ? pass * 500 : count);

		for (uint64_t i = 1; i <= count; i++)
			if (time_ns + i != late_ns)
				cr_assert(write_sample(time_ns + i));
		cr_assert(write_sample(late_ns));

		const struct drain_result result = drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns });
		cr_assert(result.moved && !result.needs_room && ring_is_empty(&drain.ring));
		for (const struct lane_entry *entry; (entry = next_entry());)
			cr_assert(entry->time_ns == ++time_ns && word_of(entry, 4) == time_ns);
		cr_assert_eq(time_ns, (pass + 1) * count);
	}
}

Test(drain, a_step_back_does_not_make_a_quiet_lane_grow)
{
	uint8_t pages[LANE_SEGMENT_BYTES / KIB] = { 0 };
	size_t resident = 0;

	write_sample(20);
	write_sample(10);
	drain_pass(&drain, (struct drain_order){ .complete_ns = 30 });
	cr_assert_eq(mincore(drain.lane->memory, LANE_MIN_BYTES, pages), 0);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		resident += pages[i] & 1;
	cr_assert_eq(resident, 2);
}

Test(drain, from_another_cpu_new_records_wait_for_one_that_they_overtook)
{
	write_sample(10);
	write_sample(30);
	drain_pass(&drain, (struct drain_order){ .complete_ns = 15, .hold_back = true });
	cr_assert_not(ring_is_empty(&drain.ring));
	write_sample(20);
	drain_pass(&drain, (struct drain_order){ .complete_ns = 35, .hold_back = true });
	for (uint64_t time_ns = 10; time_ns <= 30; time_ns += 10)
		cr_assert_eq(next_entry()->time_ns, time_ns);
}

Test(drain, the_ring_keeps_a_held_record_that_lies_before_older_ones)
{
	const uint64_t start = page.data_tail;

	write_sample(10);
	write_sample(60);
	for (uint64_t time_ns = 20; time_ns <= 50; time_ns += 10)
		write_sample(time_ns);
	write_sample(70);
	for (uint64_t time_ns = 10; time_ns <= 70; time_ns += 10) {
		const uint64_t freed = time_ns < 60 ? 1 : time_ns / 10;

		drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns + 1, .hold_back = true });
		cr_assert_eq(page.data_tail, start + 40 * freed);
		cr_assert_eq(word_of(next_entry(), 4), time_ns);
		cr_assert_null(next_entry());
	}
}

Test(drain, a_full_lane_holds_the_watermark_back_and_loses_nothing)
{
	struct drain_result result = { 0 };
	uint64_t written = 0, read = 0;

	while (!result.needs_room) {
		while (write_sample(written))
			written++;
		result = drain_pass(&drain, (struct drain_order){ .complete_ns = written });
	}
	while (next_entry())
		read++;
	cr_assert_eq(result.watermark_ns, read + 1);
	while (result.needs_room) {
		lane_release(drain.lane);
		result = drain_pass(&drain, (struct drain_order){ .complete_ns = written });
		for (const struct lane_entry *entry; (entry = next_entry()); read++)
			cr_assert_eq(entry->time_ns, read);
	}
	cr_assert_eq(read, written);
}

Test(drain, a_late_record_behind_a_full_lane_lets_the_lane_drain)
{
	uint64_t time_ns = 1000;

	for (bool full = false; !full;) {
		write_sample(++time_ns);
		full = drain_pass(&drain, (struct drain_order){ .complete_ns = 1 }).needs_room;
	}
	write_sample(5);
	cr_assert_eq(drain_pass(&drain, (struct drain_order){ .complete_ns = 2 * time_ns }).watermark_ns, time_ns);
}

Test(drain, samples_are_shed_and_counted_while_tracking_gets_through)
{
	uint64_t time_ns = 0, samples = 0, comms = 0, shed = 0;

	for (int pass = 0; pass < 50; pass++) {
		write_comm(++time_ns);
		comms++;
		while (write_sample(++time_ns))
			samples++;
		drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns, .may_shed = true });
	}
	for (bool more = true; more; lane_release(drain.lane)) {
		more = drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns }).needs_room;
		for (const struct lane_entry *entry; (entry = next_entry());) {
			const struct perf_event_header *record = lane_entry_data(entry);

			samples -= record->type == PERF_RECORD_SAMPLE;
			comms -= record->type == PERF_RECORD_COMM;
			shed += entry->tag & TAG_SHED ? word_of(entry, 1) : 0;
		}
	}
	cr_assert(shed > 0 && shed == samples && comms == 0);
}

Test(drain, a_pass_that_sheds_nothing_leaves_room_for_the_next_wake_up)
{
	const struct drain_order order = { .complete_ns = UINT64_MAX - 1, .may_shed = true };
	uint64_t time_ns = 1, shed_samples = 0;

	for (size_t pass = 0; pass < 200; pass++) {
		for (uint64_t bytes = 0; bytes < ring_wakeup_bytes(&(struct ring){ .size = RING_BYTES }); bytes += 40)
			cr_assert(write_sample(time_ns++), "the ring is full in pass %zu", pass);
		shed_samples += drain_pass(&drain, order).shed_samples;
	}
	cr_assert_gt(shed_samples, time_ns / 2);
}

Test(drain, new_samples_do_not_overtake_the_report_of_those_shed)
{
	uint64_t time_ns = 0, newest_ns = 0, reports = 0;

	/* As after a pass that shed a sample, emptied the ring, and had no room to say so. */
	drain.congested = true;
	drain.shed[drain.shed_ids++].count = 1;
	drain.shed_until_ns = ++time_ns;

	write_sample(++time_ns);
	drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns });
	for (const struct lane_entry *entry; (entry = next_entry()); newest_ns = entry->time_ns) {
		cr_assert_geq(entry->time_ns, newest_ns);
		reports += (entry->tag & TAG_SHED) != 0;
	}
	cr_assert(reports == 1 && newest_ns == time_ns);
}

Test(drain, bytes_that_are_no_record_are_reported_and_skipped)
{
	write_sample(1);
	write_record(PERF_RECORD_SAMPLE, (uint64_t[]){ 0, 0 }, 2);
	cr_assert(drain_pass(&drain, (struct drain_order){ .complete_ns = 2 }).damaged);
	cr_assert(next_entry() && !next_entry() && ring_is_empty(&drain.ring));
}

Test(drain, a_reopened_event_keeps_its_id_and_unused_stack_is_cut)
{
	const uint64_t stale = UINT64_MAX;
	uint64_t words[] = { 0, ID, 0, 0, 1, STACK_BYTES, 7, stale, stale, stale, stale, stale, stale, stale, 12, 5 };

	event.attr.sample_type |= PERF_SAMPLE_STACK_USER;
	cr_assert_eq(id_map_add(&id_map, ID, 0, 99), 0);
	cr_assert_eq(id_handover_give(&ids, &id_map), 0);
	write_record(PERF_RECORD_SAMPLE, words, ARRAY_SIZE(words));
	words[14] = 0;
	write_record(PERF_RECORD_SAMPLE, words, ARRAY_SIZE(words));
	drain_pass(&drain, (struct drain_order){ .complete_ns = 2 });

	const uint64_t some[] = { 99, 0, 0, 1, 16, 7, UINT32_MAX, 12, 5 }, none[] = { 99, 0, 0, 1, 8, 0, 0, 5 };
	for (size_t i = 0; i < 2; i++) {
		const struct lane_entry *entry = next_entry();
		const struct perf_event_header *record = lane_entry_data(entry);

		cr_assert(record->size == 8 + (i ? sizeof(none) : sizeof(some)) &&
			  lane_entry_size(entry) == record->size);
		cr_assert_arr_eq(record + 1, i ? none : some, record->size - 8U);
	}
}

Test(drain, a_gap_begins_where_no_switch_record_fits_and_lasts_while_the_ring_stays_full)
{
	struct gap_report report = { 0 };
	struct drain_result result = { 0 };
	uint64_t time_ns = 0;

	drain.gaps = &report;
	while (page.data_head - page.data_tail < RING_BYTES - KIB)
		write_sample(++time_ns);
	result = drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns });
	cr_assert(result.ring_was_full && !result.ends_gap && !gap_ask(&report).from_ns);
	do {
		while (write_sample(time_ns + 1))
			time_ns++;
		result = drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns });

		const struct gap gap = gap_ask(&report);
		cr_assert(gap.from_ns < time_ns && gap.from_ns > time_ns - 10 && gap.until_ns == TIME_NEVER);
	} while (result.ends_gap);
	cr_assert(result.needs_room);
	while (next_entry())
		continue;
	lane_release(drain.lane);
	cr_assert(drain_pass(&drain, (struct drain_order){ .complete_ns = time_ns }).ends_gap);
}
