#include "support/made_up_file.h"

#include "base/system/file.h"
#include "io/compress/frame.h"
#include "io/format/layout.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define ATTR_BYTES 128
#define EVENTS 2
#define FIRST_ID 70
#define SAMPLE_ID_ALL_BIT 18
#define SAMPLE_TYPE                                                                                       \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

struct pen {
	struct buf *out;
	bool big_endian;
};

static void set(const struct pen *pen, size_t at, size_t width, uint64_t value)
{
	if (pen->out->failed)
		abort();
	for (size_t i = 0; i < width; i++)
		pen->out->data[at + (pen->big_endian ? width - 1 - i : i)] = (uint8_t)(value >> 8 * i);
}

static void put(const struct pen *pen, size_t width, uint64_t value)
{
	buf_extend(pen->out, width);
	set(pen, pen->out->size - width, width, value);
}

static void put_name(const struct pen *pen, const char *name)
{
	buf_append(pen->out, name, strlen(name));
	buf_extend(pen->out, 8 - strlen(name) % 8);
}

static void put_string(const struct pen *pen, const char *text)
{
	put(pen, 4, align_up(strlen(text) + 1, 8));
	put_name(pen, text);
}

static size_t begin_record(const struct pen *pen, uint32_t type, uint16_t misc)
{
	put(pen, 4, type);
	put(pen, 2, misc);
	put(pen, 2, 8);
	return pen->out->size - 8;
}

static void end_record(const struct pen *pen, size_t start)
{
	set(pen, start + 6, 2, pen->out->size - start);
}

static void put_attr(const struct pen *pen, uint32_t event)
{
	const size_t start = pen->out->size;

	buf_extend(pen->out, ATTR_BYTES);
	set(pen, start, 4, PERF_TYPE_SOFTWARE);
	set(pen, start + 4, 4, ATTR_BYTES);
	set(pen, start + 8, 8, event);
	set(pen, start + 24, 8, SAMPLE_TYPE);
	set(pen, start + 40, 8, UINT64_C(1) << (pen->big_endian ? 63 - SAMPLE_ID_ALL_BIT : SAMPLE_ID_ALL_BIT));
}

static void put_feature(const struct pen *pen, enum feature feature)
{
	if (feature != FEATURE_EVENT_DESC) {
		put_string(pen, feature == FEATURE_VERSION ? "fastrec 0" : "host");
		return;
	}
	put(pen, 4, EVENTS);
	put(pen, 4, ATTR_BYTES);
	for (uint32_t event = 0; event < EVENTS; event++) {
		put_attr(pen, event);
		put(pen, 4, 1);
		put_string(pen, event ? "second" : "first");
		put(pen, 8, FIRST_ID + event);
	}
}

static void put_task(const struct pen *pen)
{
	put(pen, 4, MADE_UP_PID);
	put(pen, 4, MADE_UP_TID);
}

static void put_time_and_cpu(const struct pen *pen, uint64_t time_ns)
{
	put_task(pen);
	put(pen, 8, time_ns);
	put(pen, 4, MADE_UP_CPU);
	put(pen, 4, 0);
}

static void put_opening(const struct pen *pen)
{
	size_t start = begin_record(pen, PERF_RECORD_COMM, 0);

	put_task(pen);
	put_name(pen, "made-up");
	put_time_and_cpu(pen, 0);
	put(pen, 8, 0);
	end_record(pen, start);

	start = begin_record(pen, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
	put_task(pen);
	put(pen, 8, MADE_UP_IP - 0x234);
	put(pen, 8, 0x1000);
	buf_extend(pen->out, 8 + sizeof(union mapped_file_id));
	put(pen, 4, PROT_READ | PROT_EXEC);
	put(pen, 4, MAP_PRIVATE);
	put_name(pen, "/made/up");
	put_time_and_cpu(pen, MADE_UP_FIRST_NS - 1);
	put(pen, 8, FIRST_ID + 1);
	end_record(pen, start);
}

static void put_sample(const struct pen *pen, uint32_t number)
{
	const size_t start = begin_record(pen, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	put(pen, 8, FIRST_ID + number % EVENTS);
	put(pen, 8, MADE_UP_IP);
	put_time_and_cpu(pen, MADE_UP_FIRST_NS + number);
	put(pen, 8, 2);
	put(pen, 8, PERF_CONTEXT_USER);
	put(pen, 8, MADE_UP_IP);
	put(pen, 4, 4);
	buf_append(pen->out, "data", 4);
	end_record(pen, start);
}

static void put_compressed(const struct pen *pen, const struct made_up_shape *shape, const struct buf *records)
{
	struct buf frame = { 0 };
	const size_t room = ZSTD_compressBound(records->size);
	const size_t size = ZSTD_compress(buf_extend(&frame, room), room, records->data, records->size, 1);

	for (size_t done = 0; done < size; done += shape->compressed_bytes) {
		const size_t start = begin_record(pen, shape->compressed_type, 0);
		const size_t part = min_u64(shape->compressed_bytes, size - done);

		if (shape->compressed_type == RECORD_COMPRESSED2)
			put(pen, 8, part);
		buf_append(pen->out, frame.data + done, part);
		if (shape->compressed_type == RECORD_COMPRESSED2)
			buf_extend(pen->out, align_up(part, 8) - part);
		end_record(pen, start);
	}
	buf_free(&frame);
}

/* A frame and the round marker after it. */
static void put_packed(const struct pen *pen, const uint8_t *records, size_t size)
{
	const size_t start = pen->out->size, room = ZSTD_compressBound(size), gap = frame_gap(room);
	uint8_t *out = buf_extend(pen->out, gap + room);
	const size_t packed =
		out ? frame_to_records(out + gap, ZSTD_compress(out + gap, room, records, size, 1), out) : 0;

	if (!packed)
		abort();
	buf_truncate(pen->out, start + packed);
	begin_record(pen, RECORD_FINISHED_ROUND, 0);
}

/* The opening records stay plain, and each half of the samples is a batch. */
static void put_with_checksums(const struct pen *pen, const struct made_up_shape *shape)
{
	struct buf records = { 0 };

	put_opening(pen);
	for (uint32_t number = 0; number < shape->samples; number++) {
		put_sample(&(struct pen){ &records, pen->big_endian }, number);
		if (number + 1 != shape->samples / 2 && number + 1 != shape->samples)
			continue;
		put_packed(pen, records.data, records.size);
		buf_truncate(&records, 0);
	}
	buf_free(&records);
}

/* The samples go in two parts, divided in the middle of a record if they are compressed. */
static void put_records(const struct pen *pen, const struct made_up_shape *shape)
{
	struct buf records = { 0 };
	const struct pen inner = { &records, pen->big_endian };

	if (shape->checksums) {
		put_with_checksums(pen, shape);
		return;
	}
	put_opening(&inner);

	const size_t opening_size = records.size;
	for (uint32_t number = 0; number < shape->samples; number++)
		put_sample(&inner, number);

	const size_t cut = opening_size - (shape->compressed_type ? 20 : 0);
	const struct buf parts[] = { { .data = records.data, .size = cut },
				     { .data = records.data + cut, .size = records.size - cut } };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (shape->compressed_type)
			put_compressed(pen, shape, &parts[i]);
		else
			buf_append(pen->out, parts[i].data, parts[i].size);
		begin_record(pen, RECORD_FINISHED_ROUND, 0);

		const size_t start = begin_record(pen, RECORD_AUXTRACE, 0);
		put(pen, 8, MADE_UP_TRACE_BYTES / 2);
		end_record(pen, start);
		buf_extend(pen->out, MADE_UP_TRACE_BYTES / 2);
	}
	buf_free(&records);
}

static const enum feature features[] = { FEATURE_HOSTNAME, FEATURE_VERSION, FEATURE_EVENT_DESC };

static size_t put_pipe(const struct pen *pen, const struct made_up_shape *shape)
{
	put(pen, 8, sizeof(struct pipe_header));
	for (uint32_t event = 0; event < EVENTS; event++) {
		const size_t start = begin_record(pen, RECORD_HEADER_ATTR, 0);

		put_attr(pen, event);
		put(pen, 8, FIRST_ID + event);
		end_record(pen, start);
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		const size_t start = begin_record(pen, RECORD_HEADER_FEATURE, 0);

		put(pen, 8, features[i]);
		put_feature(pen, features[i]);
		end_record(pen, start);
	}

	const size_t first_record = pen->out->size;
	put_records(pen, shape);
	return first_record;
}

static void put_note(const struct pen *pen, const struct made_up_shape *shape)
{
	const size_t start = pen->out->size;

	buf_append(pen->out, FILE_NOTE_MAGIC, 8);
	buf_extend(pen->out, sizeof(struct file_note) - 8);
	set(pen, start + offsetof(struct file_note, version), 4, shape->checksums ? FILE_NOTE_VERSION : 1);
	set(pen, start + offsetof(struct file_note, size), 4, sizeof(struct file_note));
	set(pen, start + offsetof(struct file_note, flags), 4, shape->checkpoint ? 0 : FILE_NOTE_CLOSED);
	set(pen, start + offsetof(struct file_note, counts.samples), 8, shape->samples);
}

static size_t put_file(const struct pen *pen, const struct made_up_shape *shape)
{
	struct file_section table[ARRAY_SIZE(features)];
	uint64_t bitmap = 0;

	put(pen, 8, sizeof(struct file_header));
	put(pen, 8, ATTR_BYTES + sizeof(struct file_section));
	put(pen, 8, sizeof(struct file_header) + 8 * EVENTS);
	put(pen, 8, EVENTS * (ATTR_BYTES + sizeof(struct file_section)));
	buf_extend(pen->out, sizeof(struct file_header) - pen->out->size);
	for (uint32_t event = 0; event < EVENTS; event++)
		put(pen, 8, FIRST_ID + event);
	for (uint32_t event = 0; event < EVENTS; event++) {
		put_attr(pen, event);
		put(pen, 8, sizeof(struct file_header) + 8 * event);
		put(pen, 8, 8);
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		table[i].offset = pen->out->size;
		put_feature(pen, features[i]);
		table[i].size = pen->out->size - table[i].offset;
		bitmap |= UINT64_C(1) << features[i];
	}

	const size_t first_record = pen->out->size;
	put_records(pen, shape);

	const size_t filler = shape->checkpoint ? begin_record(pen, RECORD_FILLER, 0) : 0;
	set(pen, offsetof(struct file_header, data.offset), 8, first_record);
	set(pen, offsetof(struct file_header, data.size), 8, pen->out->size - first_record);
	set(pen, offsetof(struct file_header, features), 8, bitmap);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		put(pen, 8, table[i].offset);
		put(pen, 8, table[i].size);
	}
	put_note(pen, shape);
	if (shape->checkpoint) {
		end_record(pen, filler);
		buf_printf(pen->out, "half a record that came later");
	}
	return first_record;
}

size_t made_up_file(const struct made_up_shape *shape, struct buf *out)
{
	const struct pen pen = { out, shape->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) };

	buf_truncate(out, 0);
	put(&pen, 8, PERF_MAGIC);
	return shape->pipe ? put_pipe(&pen, shape) : put_file(&pen, shape);
}

int made_up_descriptor(const void *bytes, size_t size)
{
	const int fd = memfd_create("made-up", MFD_CLOEXEC);

	if (fd < 0 || file_write_all(fd, bytes, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		abort();
	return fd;
}
