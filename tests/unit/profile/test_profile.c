/*
 * From a recording to text with src/ alone: the reader, the resolver, the profile and its formats.
 */
#include "profile/folded.h"
#include "profile/samples.h"
#include "profile/table.h"
#include "support/made_up_file.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

#define SAMPLES 6

static struct profile profile;
static struct samples samples = { .profile = &profile };
static struct buf text;

static bool keep_text(void *context)
{
	(void)context;
	return true;
}

static const struct profile_output output = { &text, keep_text, NULL };

static void read_made_up_file(void)
{
	struct data_reader *reader;
	struct data_record record;
	struct buf file = { 0 };
	struct error err;

	made_up_file(&(struct made_up_shape){ .samples = SAMPLES }, &file);

	const int fd = made_up_descriptor(file.data, file.size);
	cr_assert_eq(data_reader_open_fd(&reader, fd, "made up", &err), 0);
	cr_assert_eq(resolver_create(&samples.resolver, &(struct resolver_config){ 0 }, &err), 0);

	const struct recording recording = { .info = data_reader_info(reader), .name = "made up", .number = 1 };
	while (data_reader_next(reader, &record, &err) > 0) {
		resolver_learn(samples.resolver, &recording, &record);
		if (record.header->type != PERF_RECORD_SAMPLE) {
			samples_learn(&samples, &record);
			continue;
		}
		profile_add_event(&profile, record.event->index)->name = record.event->index ? "two" : "one";
		samples_add(&samples,
			    &(struct placed_sample){ .record = &record, .event = record.event->index, .period = 1 });
	}
	samples_flush(&samples);
	cr_assert(!profile_has_failed(&profile) && !resolver_has_failed(samples.resolver));
	data_reader_close(reader);
	close(fd);
	buf_free(&file);
}

static void free_all(void)
{
	profile_clear(&profile);
	resolver_destroy(samples.resolver);
	buf_free(&text);
}

Test(profile, a_table_has_a_heading_for_each_event, .fini = free_all)
{
	struct grouping grouping = { 0 };
	struct error err;
	struct rows rows;

	cr_assert_eq(sort_keys_parse(&grouping.keys, "cpu", &err), 0);
	profile.details = rows_details(&grouping);
	read_made_up_file();
	cr_assert_eq(rows_sum(&rows, &profile, &grouping), 0);
	table_write(&profile, &rows, &(struct screen){ 0 }, &output);
	rows_free(&rows);
	cr_expect_str_eq(buf_text(&text),
			 "\n# Event: one, 3 samples\n#  Share    Samples  CPU\n 100.00%          3  3\n"
			 "\n# Event: two, 3 samples\n#  Share    Samples  CPU\n 100.00%          3  3\n");
}

Test(profile, folded_stacks_start_with_the_event_and_weigh_all_samples, .fini = free_all)
{
	uint64_t weight = 0;

	profile.details = FOLDED_DETAILS;
	read_made_up_file();
	cr_assert_eq(folded_write(&profile, &output), 0);

	char *rest = (char *)text.data;
	for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
		cr_expect(strncmp(line, "one;", 4) == 0 || strncmp(line, "two;", 4) == 0, "%s", line);
		weight += strtoull(strrchr(line, ' '), NULL, 10);
	}
	cr_expect_eq(weight, SAMPLES);
}
