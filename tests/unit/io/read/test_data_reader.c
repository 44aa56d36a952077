#include "io/read/data_reader.h"

#include "base/system/file.h"
#include "support/made_up_file.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define SAMPLE_BYTES 80

struct outcome {
	int code;
	uint32_t samples;
	struct error err;
};

static struct buf file;

static void tear_down(void)
{
	buf_free(&file);
}

TestSuite(data_reader, .fini = tear_down);

static void check_sample(const struct data_record *record, uint32_t number)
{
	const struct sample *sample = &record->sample;

	if (sample->time_ns != MADE_UP_FIRST_NS + number || sample->pid != MADE_UP_PID || sample->tid != MADE_UP_TID ||
	    sample->cpu != MADE_UP_CPU || sample->ip != MADE_UP_IP || record->event->index != number % 2 ||
	    sample->callchain_count != 2 || load_u64(sample->callchain + 8) != MADE_UP_IP || sample->raw_size != 4 ||
	    memcmp(sample->raw, "data", 4) != 0 || (uintptr_t)record->header % 8)
		cr_assert_fail("sample %u is wrong", number);
}

static void check_map(const struct data_record *record)
{
	const struct record_mmap2 *map = (const void *)record->header;

	if (map->pid != MADE_UP_PID || map->start != MADE_UP_IP - 0x234 || map->length != 0x1000 ||
	    strcmp(map->path, "/made/up") != 0 || record->event->index != 1 ||
	    record->sample.time_ns != MADE_UP_FIRST_NS - 1)
		cr_assert_fail("the mapping is wrong");
}

static void read_records(struct data_reader *reader, struct outcome *outcome)
{
	struct data_record record;

	while ((outcome->code = data_reader_next(reader, &record, &outcome->err)) > 0) {
		if (record.header->type == PERF_RECORD_SAMPLE)
			check_sample(&record, outcome->samples++);
		if (record.header->type == PERF_RECORD_MMAP2)
			check_map(&record);
	}
	if (data_reader_next(reader, &record, &outcome->err) != outcome->code)
		cr_assert_fail("the end does not repeat");
}

static struct outcome read_fd(int fd)
{
	struct outcome outcome = { 0 };
	struct data_reader *reader = NULL;

	outcome.code = data_reader_open_fd(&reader, fd, "input", &outcome.err);
	if (outcome.code == 0)
		read_records(reader, &outcome);
	data_reader_close(reader);
	close(fd);
	return outcome;
}

static struct outcome read_start(size_t size)
{
	return read_fd(made_up_descriptor(file.data, size));
}

static void expect_damage_at(size_t offset, uint32_t samples)
{
	const struct outcome outcome = read_start(file.size);
	char place[64];

	snprintf(place, sizeof(place), "input is damaged at offset %zu:", offset);
	cr_expect_eq(outcome.code, -EBADMSG);
	cr_expect_eq(outcome.samples, samples);
	cr_expect(strstr(outcome.err.text, place), "%s", outcome.err.text);
}

/* Of the plain file with four samples, which this makes. */
static size_t third_sample_offset(void)
{
	made_up_file(&(struct made_up_shape){ .samples = 4 }, &file);

	const uint8_t *first_data = memmem(file.data, file.size, "data", 4);
	return (size_t)(first_data + 4 - file.data) + SAMPLE_BYTES;
}

static void check_info(const struct data_info *info, const struct made_up_shape *shape)
{
	cr_expect(info->event_count == 2 && info->events[1]->attr.config == 1 && info->events[1]->attr.sample_id_all);
	cr_expect_str_eq(info->events[1]->name, "second");
	cr_expect_str_eq(data_info_text(info, FEATURE_HOSTNAME), "host");
	cr_expect(info->by_fastrec && info->swapped == shape->swapped);
	cr_expect_eq(info->compressed, shape->compressed_type != 0);
	cr_expect_eq(info->skipped_trace_bytes, MADE_UP_TRACE_BYTES);
	cr_expect_eq(info->has_note, !shape->pipe);
	cr_expect_eq(info->note.counts.samples, shape->pipe ? 0 : shape->samples);
	cr_expect_eq(info->note.flags, shape->pipe || shape->checkpoint ? 0 : FILE_NOTE_CLOSED);
}

Test(data_reader, reads_every_layout_compression_and_byte_order)
{
	static const uint32_t types[] = { 0, RECORD_COMPRESSED, RECORD_COMPRESSED2 };

	for (unsigned int i = 0; i < 18; i++) {
		const struct made_up_shape shape = { .swapped = i % 2,
						     .pipe = i / 2 % 3 == 1,
						     .checkpoint = i / 2 % 3 == 2,
						     .compressed_type = types[i / 6],
						     .compressed_bytes = 1001,
						     .samples = 10000 };
		struct outcome outcome = { 0 };
		struct data_reader *reader;

		made_up_file(&shape, &file);

		const int fd = made_up_descriptor(file.data, file.size);
		cr_assert_eq(data_reader_open_fd(&reader, fd, "input", &outcome.err), 0, "%s", outcome.err.text);
		read_records(reader, &outcome);
		cr_expect(outcome.code == 0 && outcome.samples == shape.samples, "shape %u: %s", i, outcome.err.text);
		check_info(data_reader_info(reader), &shape);
		data_reader_close(reader);
		close(fd);
	}
}

Test(data_reader, a_file_cut_anywhere_gives_its_whole_samples_and_an_offset)
{
	const size_t first_sample = third_sample_offset() - 2 * SAMPLE_BYTES;

	for (size_t size = 0; size < file.size - sizeof(struct file_note); size++) {
		const struct outcome outcome = read_start(size);

		cr_assert(outcome.code == -EBADMSG && strstr(outcome.err.text, "offset") &&
				  outcome.samples == min_u64(sub_or_zero(size, first_sample) / SAMPLE_BYTES, 4),
			  "%zu bytes: %u samples, '%s'", size, outcome.samples, outcome.err.text);
	}
}

Test(data_reader, a_pipe_that_ends_with_half_a_record_decompressed_is_cut)
{
	const struct made_up_shape shape = {
		.pipe = true, .compressed_type = RECORD_COMPRESSED, .compressed_bytes = 60000, .samples = 4
	};
	const size_t first = made_up_file(&shape, &file);
	struct perf_event_header header;

	memcpy(&header, file.data + first, sizeof(header));

	const struct outcome outcome = read_start(first + header.size);
	cr_expect_eq(outcome.code, -EBADMSG);
	cr_expect(strstr(outcome.err.text, "cut short"), "%s", outcome.err.text);
}

Test(data_reader, names_the_offset_of_a_damaged_record)
{
	static const struct {
		size_t at, size;
		uint8_t fill;
	} changes[] = {
		{ 6, 2, 0 },	 /* size 0 */
		{ 6, 2, 0xf8 },	 /* a size past the end */
		{ 0, 4, 0xff },	 /* no such type */
		{ 8, 8, 0x11 },	 /* no such event */
		{ 48, 8, 0x22 }, /* a call chain longer than the record */
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		const size_t offset = third_sample_offset();

		memset(file.data + offset + changes[i].at, changes[i].fill, changes[i].size);
		expect_damage_at(offset, 2);
	}
}

Test(data_reader, names_the_offset_of_damaged_compressed_data)
{
	const struct made_up_shape shape = { .compressed_type = RECORD_COMPRESSED,
					     .compressed_bytes = 500,
					     .samples = 4 };
	const size_t first = made_up_file(&shape, &file);

	file.data[first + 8] ^= 1;
	expect_damage_at(first, 0);
}

Test(data_reader, a_killed_perf_leaves_records_and_an_error)
{
	const size_t end = third_sample_offset();

	store_u64(file.data + offsetof(struct file_header, data.size), 0);

	const struct outcome outcome = read_start(end);
	cr_expect(outcome.code == -EBADMSG && outcome.samples == 2);
	cr_expect(strstr(outcome.err.text, "never finished"), "%s", outcome.err.text);
}

Test(data_reader, reads_the_signature_from_before_linux_3_4)
{
	third_sample_offset();
	memcpy(file.data, "PERFFILE", 8);

	const struct outcome outcome = read_start(file.size);
	cr_expect(outcome.code == 0 && outcome.samples == 4);
}

Test(data_reader, reads_the_file_layout_through_a_pipe)
{
	int ends[2];

	third_sample_offset();
	cr_assert(pipe(ends) == 0 && file_write_all(ends[1], file.data, file.size) == 0);
	close(ends[1]);

	const struct outcome outcome = read_fd(ends[0]);
	cr_expect(outcome.code == 0 && outcome.samples == 4, "%s", outcome.err.text);
}

struct drip {
	int fd;
	size_t sent;
};

static int send_one_byte(void *context)
{
	struct drip *drip = context;

	if (drip->sent == file.size)
		file_close(&drip->fd);
	else if (write(drip->fd, file.data + drip->sent++, 1) != 1)
		cr_assert_fail("cannot write");
	return -1;
}

Test(data_reader, yields_a_record_as_soon_as_its_last_byte_arrives)
{
	struct drip drip = { .sent = sizeof(struct pipe_header) };
	struct data_reader *reader;
	struct data_record record;
	struct error err;
	int ends[2], records = 0;

	made_up_file(&(struct made_up_shape){ .pipe = true, .samples = 3 }, &file);
	cr_assert(pipe(ends) == 0 && file_write_all(ends[1], file.data, drip.sent) == 0);
	drip.fd = ends[1];
	cr_assert_eq(data_reader_open_fd(&reader, ends[0], "input", &err), 0);
	data_reader_set_wait_hook(reader, (struct wait_hook){ send_one_byte, &drip });
	for (; data_reader_next(reader, &record, &err) > 0; records++)
		cr_expect_eq(drip.sent, record.offset + record.header->size);
	cr_expect_eq(records, 2 + 3 + 2);
	data_reader_close(reader);
	close(ends[0]);
}

Test(data_reader, says_why_it_cannot_open)
{
	struct data_reader *reader;
	struct error err;

	cr_expect_eq(data_reader_open(&reader, "/no/such/file", &err), -ENOENT);
	cr_expect(strstr(err.text, "/no/such/file"));
	buf_printf(&file, "these words are no recording");
	cr_expect(strstr((err = read_start(file.size).err, err.text), "not a recording"));
}

static size_t record_size_at(size_t offset)
{
	struct perf_event_header header;

	memcpy(&header, file.data + offset, sizeof(header));
	return header.size;
}

/* Makes a file with checksums. Returns the offset of its first compressed record, and sets *end to that of the data. */
static size_t make_with_checksums(uint32_t samples, size_t *end)
{
	size_t at = made_up_file(&(struct made_up_shape){ .samples = samples, .checksums = true }, &file);

	*end = at + load_u64(file.data + offsetof(struct file_header, data.size));
	while (load_u32(file.data + at) != RECORD_COMPRESSED)
		at += record_size_at(at);

	const struct outcome outcome = read_start(file.size);
	cr_assert(outcome.code == 0 && outcome.samples == samples, "%s", outcome.err.text);
	return at;
}

/* check_sample() sees to it that none of the samples before the error is wrong. */
static void flip_each_bit(size_t start, size_t end)
{
	for (size_t bit = 8 * start; bit < 8 * end; bit++) {
		file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);

		const struct outcome outcome = read_start(file.size);
		if (outcome.code != -EBADMSG || !strstr(outcome.err.text, "offset"))
			cr_assert_fail("bit %zu at offset %zu: '%s'", bit % 8, bit / 8, outcome.err.text);
		file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

Test(data_reader, notices_any_flipped_bit_in_frames_with_checksums_and_their_headers)
{
	size_t end;
	const size_t start = make_with_checksums(31, &end);

	flip_each_bit(start, end);
}

Test(data_reader, gives_nothing_of_a_frame_whose_later_record_is_damaged_or_cut)
{
	size_t end;
	const size_t first = make_with_checksums(100000, &end), second = first + RECORD_MAX_BYTES;

	cr_assert_eq(record_size_at(first), RECORD_MAX_BYTES);
	flip_each_bit(second, second + 9);
	cr_expect_eq(read_start(second).samples, 0);
	file.data[second + record_size_at(second) - 1] ^= 1;
	expect_damage_at(first, 0);
}

Test(data_reader, a_pipe_that_ends_among_its_events_and_features_is_cut)
{
	const size_t first = made_up_file(&(struct made_up_shape){ .pipe = true, .samples = 1 }, &file);

	for (size_t size = sizeof(struct pipe_header); size <= first; size++)
		cr_assert(strstr(read_start(size).err.text, "cut short"), "%zu bytes", size);
}
