#include "core/merge/waits/frames.h"
#include "core/merge/waits/waits.h"
#include "core/ring/tag.h"
#include "io/format/sample.h"
#include "sim/random.h"
#include "task/scan.h"
#include "task/task_records.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>

#define PID 100
#define THREADS 6 /* their tids start at PID */
#define PLACES 4  /* at which a thread can stop; a sample without a stack counts as place 0 */
#define FILE_TYPE (RING_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
#define ID 77
#define START_NS 1000

enum prev_state {
	PREEMPTED = 0x100,
	ASLEEP = 1,
	UNINTERRUPTIBLE = 2,
	ZOMBIE = 0x20
};

struct held_record {
	uint64_t words[16];
	struct lane_entry entry;
	struct held_record *next;
};

struct totals {
	uint64_t ns[THREADS][WAIT_KINDS][PLACES];
	uint64_t all_ns, samples;
};

static const struct event events[] = {
	{ .attr.sample_type = FILE_TYPE | PERF_SAMPLE_RAW, .is_off_cpu = true, .thread_state = { 4, 8 } },
	{ .role = EVENT_TRACKING },
};
static const struct perf_event_attr file_attr = { .sample_type = FILE_TYPE };
static const struct header_event listed = { .attr = &file_attr, .ids = (const uint64_t[]){ ID }, .id_count = 1 };
static const struct header_info header_info = { .events = &listed, .event_count = 1 };
static const struct reader_source sources[] = { { .cpu = 0 }, { .cpu = 1 } };

static struct waits *waits;
static struct waits_config config;
static struct held_record *held;
static struct totals seen;
static uint64_t now_ns, newest_ns, warnings;
static uint32_t lane;
static void (*on_prepare)(void);

static void prepare(void *context, uint64_t time_ns, size_t record_bytes)
{
	(void)context;
	cr_assert(time_ns == now_ns && record_bytes);
	if (on_prepare)
		on_prepare();
}

static void take(void *context, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	struct sample sample;
	size_t kind = 0;

	(void)context;
	if (!sample_parse(&file_attr, record, &sample) || !waits_own(waits, tag) || sample.id != ID ||
	    sample.time_ns != time_ns || time_ns < newest_ns || !sample.period)
		cr_assert_fail("a bad sample at %" PRIu64, time_ns);
	while (wait_frame_address((enum wait_kind)kind) != sample.ip)
		kind++;
	seen.ns[sample.tid - PID][kind][sample.callchain_count == 4 ? load_u64(sample.callchain + 24) : 0] +=
		sample.period;
	seen.all_ns += sample.period;
	seen.samples++;
	newest_ns = time_ns;
}

static void count_warning(void *context, enum note_level level, const char *text)
{
	(void)context;
	warnings += level == NOTE_WARNING && strstr(text, "record fewer tasks");
}

/* The lanes' memory is freed, so the sanitizer finds a stack that was not copied. */
static void end_pull(void)
{
	if (waits)
		waits_keep_stacks(waits);
	for (struct held_record *next; held; held = next) {
		next = held->next;
		free(held);
	}
}

static void finish(void)
{
	end_pull();
	waits_destroy(waits);
	waits = NULL;
}

static void set_up(void)
{
	static const struct notifier notifier = { count_warning, NULL };

	config = (struct waits_config){ .events = events,
					.header_info = &header_info,
					.sources = sources,
					.source_count = ARRAY_SIZE(sources),
					.tracked_ns = 1,
					.most_threads = THREADS,
					.most_stack_bytes = MIB,
					.notifier = &notifier };
}

TestSuite(waits, .init = set_up, .fini = finish);

static void begin(struct wait_scope scope)
{
	struct waits_config copy = config;

	finish();
	copy.scope = &scope;
	cr_assert_eq(waits_create(&waits, &copy, (struct wait_sink){ prepare, take, NULL }), 0);
	seen = (struct totals){ 0 };
	now_ns = newest_ns = START_NS;
	waits_start(waits, now_ns);
}

static void feed(const void *record, uint64_t time_ns, uint32_t tag)
{
	const size_t size = ((const struct perf_event_header *)record)->size;
	struct held_record *copy = malloc(sizeof(*copy));

	*copy = (struct held_record){ .entry = { time_ns, tag, (uint16_t)(size / 8), ARRAY_SIZE(copy->words) },
				      .next = held };
	memcpy(copy->words, record, size);
	held = copy;
	now_ns = max_u64(now_ns, time_ns);
	waits_take(waits, &copy->entry, now_ns);
}

static int feed_made_up(void *tag, const struct perf_event_header *record)
{
	struct record_trailer trailer;

	record_trailer_read(record, FILE_TYPE, &trailer);
	feed(record, trailer.time_ns, *(uint32_t *)tag);
	return 0;
}

static struct record_sink *sink_of(uint32_t thread, uint64_t time_ns, bool is_scan)
{
	static struct record_sink sink;
	static uint32_t tag;

	tag = is_scan ? TAG_SYNTHESIZED : TAG_SIDE_BAND | lane;
	sink = (struct record_sink){ feed_made_up, &tag, FILE_TYPE, { PID, PID + thread, time_ns, 0, 0 } };
	return &sink;
}

static void switch_record(uint32_t thread, uint64_t time_ns, uint16_t misc)
{
	record_emit(sink_of(thread, time_ns, false), &(struct perf_event_header){ PERF_RECORD_SWITCH, misc, 0 }, 8,
		    NULL);
}

static void run(uint32_t thread, uint64_t time_ns)
{
	switch_record(thread, time_ns, 0);
}

static void stop_unsampled(uint32_t thread, uint64_t time_ns)
{
	switch_record(thread, time_ns, PERF_RECORD_MISC_SWITCH_OUT);
}

static void sample(uint32_t thread, uint64_t time_ns, enum prev_state state, uint64_t place)
{
	const struct {
		struct perf_event_header header;
		uint64_t id, ip;
		uint32_t pid, tid;
		uint64_t time_ns, period, count, chain[2];
		uint32_t raw_size, common;
		uint64_t state;
	} record = { { PERF_RECORD_SAMPLE, 0, sizeof(record) }, ID, 1, PID,  PID + thread, time_ns, 1, 2,
		     { (uint64_t)PERF_CONTEXT_USER, place },	12, 0, state };

	feed(&record, time_ns, TAG_UNRECORDED | lane);
}

static void stop(uint32_t thread, uint64_t time_ns, enum prev_state state, uint64_t place)
{
	sample(thread, time_ns, state, place);
	stop_unsampled(thread, time_ns);
}

static void scan(uint32_t thread, uint64_t read_ns, enum scanned_state state, uint32_t cpu)
{
	const struct record_thread_state record = { .header.type = RECORD_THREAD_STATE,
						    .state = (uint16_t)state,
						    .cpu = cpu };

	record_emit(sink_of(thread, read_ns, true), &record.header, sizeof(record), NULL);
}

static void task_change(uint32_t thread, uint64_t time_ns, uint32_t type)
{
	emit_task_change(sink_of(thread, time_ns, false), type, 0, PID);
}

static void step(enum waits_step which, uint64_t time_ns)
{
	waits_step(waits, which, now_ns = time_ns);
}

static uint64_t total_at(uint64_t time_ns)
{
	waits_split(waits, now_ns = time_ns);
	return seen.all_ns;
}

/* What has really happened. */
static struct {
	struct random random;
	uint64_t seed, since_ns[THREADS], owed_ns[THREADS][WAIT_KINDS];
	bool is_waiting[THREADS], is_paused;
	enum wait_kind kinds[THREADS];
} truth;

static void count_truth(uint32_t thread, uint64_t time_ns)
{
	if (truth.is_waiting[thread] && !truth.is_paused)
		truth.owed_ns[thread][truth.kinds[thread]] += time_ns - truth.since_ns[thread];
	truth.since_ns[thread] = time_ns;
}

static void check_cut(uint64_t time_ns)
{
	waits_split(waits, time_ns);
	for (uint32_t thread = 0; thread < THREADS; thread++) {
		count_truth(thread, time_ns);
		for (size_t kind = 0; kind < WAIT_KINDS; kind++) {
			const uint64_t *places = seen.ns[thread][kind];

			if (places[0] || places[1] + places[2] + places[3] != truth.owed_ns[thread][kind])
				cr_assert_fail("seed %" PRIu64 ": thread %u, kind %zu", truth.seed, thread, kind);
		}
	}
}

static void cut_for_size_at_times(void)
{
	if (newest_ns < now_ns && random_one_in(&truth.random, 20))
		waits_split(waits, now_ns - 1);
}

static void switch_at_random(uint64_t time_ns)
{
	static const enum prev_state states[] = { 0, ASLEEP, UNINTERRUPTIBLE, PREEMPTED };
	const uint32_t thread = random_below(&truth.random, THREADS);
	const bool is_doubled = random_one_in(&truth.random, 10);

	lane = random_below(&truth.random, ARRAY_SIZE(sources));
	count_truth(thread, time_ns);
	truth.is_waiting[thread] = !truth.is_waiting[thread];
	if (truth.is_waiting[thread]) {
		truth.kinds[thread] = 1 + random_below(&truth.random, WAIT_KINDS - 1);
		for (int copy = 0; copy <= is_doubled; copy++)
			sample(thread, time_ns, states[truth.kinds[thread]],
			       1 + random_below(&truth.random, PLACES - 1));
	}
	for (int copy = 0; copy <= is_doubled; copy++)
		(truth.is_waiting[thread] ? stop_unsampled : run)(thread, time_ns);
}

Test(waits, totals_are_exact_at_each_cut_for_any_threshold)
{
	on_prepare = cut_for_size_at_times;
	for (uint64_t seed = 1; seed <= 200; seed++) {
		memset(&truth, 0, sizeof(truth));
		truth.random.state = truth.seed = seed;

		const uint64_t threshold_ns = random_scale(&truth.random, 1, NS_PER_S) - 1;
		begin((struct wait_scope){ .threshold_ns = threshold_ns, .per_cpu = seed % 2 });
		for (size_t i = 0; i < 1000; i++) {
			const uint64_t time_ns = now_ns + random_scale(&truth.random, 1, 10 * NS_PER_MS);
			const uint32_t choice = random_below(&truth.random, 100);

			if (choice < 3)
				check_cut(now_ns = time_ns);
			else
				switch_at_random(time_ns);
			if (choice == 0)
				step((truth.is_paused = !truth.is_paused) ? WAITS_PAUSE : WAITS_RESUME, time_ns);
			if (choice % 7 == 0)
				end_pull();
		}
		check_cut(now_ns + 1);
	}
}

Test(waits, short_waits_of_a_regular_pattern_keep_their_shares_in_few_samples)
{
	begin((struct wait_scope){ .threshold_ns = 1000 });
	for (size_t i = 0; i < 5000; i++, end_pull()) {
		stop(0, now_ns + 5, ASLEEP, 1);
		run(0, now_ns + 800);
		stop(0, now_ns + 5, ASLEEP, 2);
		run(0, now_ns + 200);
	}
	cr_expect_eq(seen.samples, 5000);
	cr_expect_float_eq((double)seen.ns[0][WAIT_SLEEPING][1] / (double)seen.all_ns, 0.8, 0.02);
}

Test(waits, a_long_wait_has_a_sample_of_its_own)
{
	begin((struct wait_scope){ .threshold_ns = 1000 });
	stop(0, 2000, ASLEEP, 1);
	run(0, 2900);
	stop(0, 3000, ASLEEP, 2);
	run(0, 4000);
	cr_expect(seen.all_ns == 1000 && seen.ns[0][WAIT_SLEEPING][2] == 1000);
}

Test(waits, sums_come_out_before_their_stacks_could_get_other_names)
{
	const struct record_mmap2 mapping = { .header.type = PERF_RECORD_MMAP2, .pid = PID, .tid = PID + 5 };

	begin((struct wait_scope){ .threshold_ns = 1000 });
	for (uint64_t change = 1; change <= 3; change++) {
		for (uint32_t thread = 0; thread < 3; thread++) {
			stop(thread, now_ns + 1, ASLEEP, 1);
			run(thread, now_ns + 10);
		}
		cr_assert_eq(seen.all_ns, 30 * (change - 1));
		if (change == 1)
			record_emit(sink_of(5, now_ns + 1, false), &mapping.header, sizeof(mapping), "/lib");
		else if (change == 2)
			emit_comm(sink_of(0, now_ns + 1, false), PERF_RECORD_MISC_COMM_EXEC, "new");
		for (uint32_t i = 0; change == 3 && i < 3; i++)
			task_change((i + 1) % 3, now_ns + 1, PERF_RECORD_EXIT);
		cr_assert_eq(seen.all_ns, 30 * change);
	}
}

Test(waits, a_gap_ends_every_wait_and_none_that_touches_it_is_believed)
{
	for (int per_cpu = 0; per_cpu < 2; per_cpu++) {
		begin((struct wait_scope){ .per_cpu = per_cpu });
		stop(0, 2000, ASLEEP, 1);
		stop(1, 2000, ASLEEP, 1);
		step(WAITS_GAP_BEGINS, 2500);
		cr_assert_eq(seen.all_ns, 1000);
		run(0, 3000);
		stop(0, 3100, ASLEEP, 2); /* and its switch-in is lost */
		scan(0, 3200, SCANNED_ASLEEP, 0);
		step(WAITS_GAP_ENDS, 5000);
		scan(0, 4000, SCANNED_ASLEEP, 0);
		cr_assert_eq(total_at(6000), 1000);

		/* The other is found to sleep on, which it must have done since the last cut. */
		scan(0, 6500, SCANNED_RUNNABLE, 0);
		scan(1, 6500, SCANNED_UNINTERRUPTIBLE, 0);
		cr_assert_eq(total_at(7000), 2000);
		cr_assert_eq(seen.ns[1][WAIT_DISK][0], 1000);
	}
}

Test(waits, a_thread_whose_first_record_is_a_switch_in_has_waited_since_the_start)
{
	begin((struct wait_scope){ .tids = (const uint32_t[]){ PID, PID + 1 }, .tid_count = 2 });
	scan(0, 500, SCANNED_RUNNABLE, 0);
	task_change(2, 1100, PERF_RECORD_FORK);
	for (uint32_t thread = 0; thread < 3; thread++)
		run(thread, 1500);
	cr_expect(seen.all_ns == 1000 && seen.ns[0][WAIT_PREEMPTED][0] == 500 && seen.ns[1][WAIT_BLOCKED][0] == 500);
}

Test(waits, a_late_scan_revives_no_wait_and_no_thread)
{
	begin((struct wait_scope){ .per_cpu = true });
	run(0, START_NS);
	run(1, START_NS);
	task_change(1, 2000, PERF_RECORD_EXIT);
	scan(0, 900, SCANNED_ASLEEP, 0);
	scan(1, 900, SCANNED_ASLEEP, 0);
	cr_expect_eq(total_at(9000), 0);
}

Test(waits, a_late_switch_out_opens_no_wait)
{
	begin((struct wait_scope){ 0 });
	run(0, 3000);
	stop(0, 2000, ASLEEP, 1);
	cr_expect_eq(total_at(9000), 0);
}

Test(waits, a_sleeper_counts_only_if_its_switches_are_tracked_and_it_stopped_on_a_chosen_cpu)
{
	struct cpu_set cpus = { 0 };

	cpu_set_add(&cpus, 1);
	begin((struct wait_scope){
		.cpus = &cpus, .tids = (const uint32_t[]){ PID, PID + 1, PID + 3 }, .tid_count = 3 });
	scan(0, 500, SCANNED_ASLEEP, 1);
	scan(1, 500, SCANNED_ASLEEP, 0);
	scan(2, 500, SCANNED_ASLEEP, 1);
	stop_unsampled(3, 2000);
	run(0, 3000);
	cr_expect(total_at(9000) == 2000 && seen.ns[0][WAIT_SLEEPING][0] == 2000);
}

Test(waits, a_wait_whose_sample_is_lost_keeps_its_time_unless_it_may_be_of_another_cgroup)
{
	for (int tracks_others = 0; tracks_others < 2; tracks_others++) {
		begin((struct wait_scope){ .per_cpu = true, .tracks_others = tracks_others });
		scan(0, 500, SCANNED_RUNNABLE, 0);
		stop_unsampled(0, 2000);
		run(0, 3000);
		cr_expect(seen.all_ns == (tracks_others ? 0 : 1000) && seen.ns[0][WAIT_BLOCKED][0] == seen.all_ns);
	}
}

Test(waits, the_last_switch_of_a_thread_is_no_wait_but_its_tid_can_live_again)
{
	begin((struct wait_scope){ .per_cpu = true });
	task_change(0, 2000, PERF_RECORD_EXIT);
	stop(0, 2001, ASLEEP, 1);
	stop(1, 2002, ZOMBIE, 1);
	stop_unsampled(2, 2003); /* of which nothing else is known */
	stop(3, 2004, ASLEEP, 1);
	scan(3, 2005, SCANNED_EXITING, 0);
	cr_assert_eq(total_at(5000), 0);
	emit_comm(sink_of(0, 5001, false), PERF_RECORD_MISC_COMM_EXEC, "new");
	task_change(1, 5002, PERF_RECORD_FORK);
	run(1, 5500);
	stop(0, 6000, ASLEEP, 1);
	stop(1, 6000, ASLEEP, 1);
	cr_assert_eq(total_at(7000), 2000);
}

Test(waits, past_the_limits_stacks_and_then_threads_are_left_out_with_a_warning)
{
	config.most_threads = 4;
	config.most_stack_bytes = 200;
	begin((struct wait_scope){ 0 });
	for (uint32_t thread = 0; thread < THREADS; thread++, end_pull())
		stop(thread, 2000, ASLEEP, 1);
	cr_expect(total_at(3000) == 4000 && warnings == 2 && !waits_failed(waits));
	cr_expect(seen.ns[1][WAIT_SLEEPING][1] == 1000 && seen.ns[2][WAIT_SLEEPING][0] == 1000);
}
