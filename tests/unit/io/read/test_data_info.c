#include "io/read/data_info.h"

#include "io/format/sample.h"
#include "io/read/swap.h"

#include <criterion/criterion.h>

#define EVENT_COUNT 6
#define COUNTING_EVENT 2
#define BRANCH_COUNT 2
#define STACK_BYTES 16

static struct data_info info;
static struct buf bytes;

static void tear_down(void)
{
	data_info_free(&info);
	buf_free(&bytes);
}

TestSuite(data_info, .fini = tear_down);

static void put_u32(uint32_t value)
{
	buf_append_u32(&bytes, info.swapped ? __builtin_bswap32(value) : value);
}

static void put_u64(uint64_t value)
{
	buf_append_u64(&bytes, info.swapped ? __builtin_bswap64(value) : value);
}

/* All sample branches and stacks. Only COUNTING_EVENT asks for counters. */
static void add_events(bool swapped)
{
	info.swapped = swapped;
	for (uint64_t i = 0; i < EVENT_COUNT; i++) {
		struct perf_event_attr attr = {
			.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_STACK_USER,
			.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | (i == COUNTING_EVENT ? BRANCH_COUNTERS : 0),
		};

		if (swapped)
			swap_attr(&attr);
		cr_assert_eq(data_info_add_event(&info, &attr, sizeof(attr), &i, 1), 0);
	}
}

static void put_group(uint32_t leader, uint32_t size)
{
	put_u32(8);
	buf_append(&bytes, "{group}", 8);
	put_u32(leader);
	put_u32(size);
}

/* Returns a bit for each event that is then taken to have counters. */
static unsigned int add_groups(void)
{
	unsigned int found = 0;

	cr_assert_eq(data_info_add_feature(&info, FEATURE_GROUP_DESC, bytes.data, bytes.size), 0);
	for (uint32_t i = 0; i < info.event_count; i++)
		found |= info.events[i]->attr.branch_sample_type & BRANCH_COUNTERS ? 1U << i : 0;
	buf_free(&bytes);
	return found;
}

static void expect_stack_after_counters(const struct data_event *event)
{
	struct sample sample;

	put_u64(0);
	put_u64(BRANCH_COUNT);
	for (int i = 0; i < BRANCH_COUNT * 4; i++)
		put_u64(0);
	put_u64(STACK_BYTES);
	buf_append(&bytes, "the user's stack", STACK_BYTES);
	put_u64(STACK_BYTES);

	struct perf_event_header *record = (void *)bytes.data;
	*record = (struct perf_event_header){ .type = PERF_RECORD_SAMPLE, .size = (uint16_t)bytes.size };
	if (info.swapped)
		swap_record_body(record, &event->attr);
	cr_assert(sample_parse(&event->attr, record, &sample));
	cr_assert_eq(sample.stack_used, STACK_BYTES);
	cr_expect_arr_eq(sample.stack, "the user's stack", STACK_BYTES);
}

Test(data_info, branch_counters_of_one_member_are_in_the_samples_of_its_whole_group)
{
	for (int swapped = 0; swapped < 2; swapped++) {
		add_events(swapped);
		put_u32(2);
		put_group(1, 3);
		put_group(4, 2);
		cr_expect_eq(add_groups(), 0x0e);
		expect_stack_after_counters(info.events[1]);
		cr_expect_arr_eq(info.events[1]->stored_attr.data, info.events[0]->stored_attr.data,
				 sizeof(struct perf_event_attr));
		tear_down();
	}
}

Test(data_info, a_group_that_cannot_be_shares_no_branch_counters)
{
	static const uint32_t groups[][2] = { { 1, EVENT_COUNT }, { 2, UINT32_MAX }, { UINT32_MAX, 4 }, { 1, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		add_events(false);
		put_u32(UINT32_MAX);
		put_group(0, 2);
		put_group(groups[i][0], groups[i][1]);
		cr_expect_eq(add_groups(), 1U << COUNTING_EVENT);
		tear_down();
	}
}
