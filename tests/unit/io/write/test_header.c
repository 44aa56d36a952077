#include "io/write/header.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/utsname.h>

static struct perf_event_attr attrs[2];
static const uint64_t ids[] = { 7, 8, 9 };
static const struct header_event events[] = {
	{ .name = "first", .attr = &attrs[0], .ids = ids, .id_count = 2 },
	{ .name = "second", .attr = &attrs[1], .ids = ids + 2, .id_count = 1 },
};
static const char *const command_line[] = { "fastrec", NULL };
static const struct header_info info = { .events = events, .event_count = 2, .command_line = command_line };
static struct features features;
static struct buf out;
static const char *release = "6.1.0-35-amd64";

/* Takes the place of the C library's. */
int uname(struct utsname *name)
{
	*name = (struct utsname){ 0 };
	snprintf(name->release, sizeof(name->release), "%s", release);
	return 0;
}

static void tear_down(void)
{
	features_free(&features);
	buf_free(&out);
}

TestSuite(info, .fini = tear_down);

static uint64_t stored_attr_bytes(void)
{
	struct file_header header = { 0 };

	buf_truncate(&out, 0);
	header_write_attrs(&info, &header, &out);
	header_add_features(&info, &features);

	const uint64_t size = header.attr_size - sizeof(struct file_section);
	cr_expect_eq(load_u32(out.data + sizeof(ids) + offsetof(struct perf_event_attr, size)), size);
	cr_expect_eq(load_u32(features.bodies[FEATURE_EVENT_DESC].data + sizeof(uint32_t)), size);
	return size;
}

Test(info, attrs_are_as_short_as_their_fields_allow)
{
	attrs[0].size = sizeof(attrs[0]);
	attrs[0].sample_max_stack = 9;
	cr_expect_eq(stored_attr_bytes(), 112);
	((uint8_t *)&attrs[1])[sizeof(attrs[1]) - 1] = 1;
	cr_expect_eq(stored_attr_bytes(), sizeof(attrs[1]));
}

Test(info, attrs_have_the_size_that_an_old_kernels_perf_inject_needs)
{
	release = "5.4.0-216-generic";
	cr_expect_eq(stored_attr_bytes(), 112);
	release = "5.10.0-35-amd64";
	cr_expect_eq(stored_attr_bytes(), 120);
	release = "5.15.0";
	cr_expect_eq(stored_attr_bytes(), 112);
}

static bool is_table_of_branches(uint64_t sample_type, uint64_t branch_type)
{
	attrs[0].sample_type = sample_type | PERF_SAMPLE_BRANCH_STACK;
	attrs[0].branch_sample_type = branch_type;
	features_remove(&features, FEATURE_BRANCH_STACK);
	header_add_features(&info, &features);
	return features.present >> FEATURE_BRANCH_STACK & 1;
}

Test(info, a_call_graph_from_lbr_is_no_table_of_branches)
{
	cr_expect(is_table_of_branches(0, PERF_SAMPLE_BRANCH_ANY));
	cr_expect(is_table_of_branches(PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_BRANCH_ANY));
	cr_expect(is_table_of_branches(0, PERF_SAMPLE_BRANCH_CALL_STACK));
	cr_expect_not(is_table_of_branches(PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_BRANCH_CALL_STACK));
}

/* The highest feature in a pipe, on a machine that has them all. */
static uint64_t newest_in_pipe(void)
{
	struct perf_event_header header;
	struct error err;
	uint64_t newest = 0;

	for (enum feature feature = FEATURE_HOSTNAME; feature < FEATURE_LIMIT; feature++)
		buf_append_u64(features_begin(&features, feature), 0);
	buf_truncate(&out, 0);
	cr_assert_eq(header_write_pipe_start(&info, &features, &out, &err), 0);
	for (size_t at = sizeof(struct pipe_header); at < out.size; at += header.size) {
		memcpy(&header, out.data + at, sizeof(header));
		if (header.type == RECORD_HEADER_FEATURE)
			newest = load_u64(out.data + at + sizeof(header));
	}
	return newest;
}

Test(info, a_pipe_has_no_feature_that_stops_perf_5_10_unless_its_samples_need_it)
{
	cr_expect_eq(newest_in_pipe(), FEATURE_CLOCK_DATA);
	attrs[0].sample_type = PERF_SAMPLE_BRANCH_STACK;
	cr_expect_eq(newest_in_pipe(), FEATURE_PMU_CAPS);
}

Test(info, a_pipe_has_no_feature_that_stops_the_perf_of_an_old_kernel)
{
	attrs[0].sample_type = PERF_SAMPLE_BRANCH_STACK;
	release = "5.10.0-35-amd64";
	cr_expect_eq(newest_in_pipe(), FEATURE_CLOCK_DATA);
	release = "5.4.0-216-generic";
	cr_expect_eq(newest_in_pipe(), FEATURE_CPU_PMU_CAPS);
}

Test(info, a_pipes_ids_are_all_found_after_an_attr_of_any_perf)
{
	newest_in_pipe();

	const uint8_t *attr = out.data + sizeof(struct pipe_header) + sizeof(struct perf_event_header);
	for (size_t at = 112; at < 136; at += sizeof(uint64_t))
		cr_expect_eq(load_u64(attr + at), 0);
	cr_expect_arr_eq(attr + 136, ids, 2 * sizeof(*ids));
}
