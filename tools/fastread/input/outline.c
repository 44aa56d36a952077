#include "fastread/input/outline.h"

#include "fastread/input/dates.h"
#include "fastread/input/events.h"
#include "io/read/header.h"
#include "io/read/swap.h"

#include <errno.h>
#include <unistd.h>

#define HEAD_BYTES (4 * KIB)
#define TAIL_BYTES (2 * KIB) /* for the feature table and the note */
#define ATTR_START_BYTES 48  /* up to and with its flags */

static void take_event(struct outline *outline, const struct perf_event_attr *attr)
{
	/* Other events of BPF's have the numbers of offcpu-time too, which costs only the reading of more files. */
	outline->has_waits |= is_software_event(attr, PERF_COUNT_SW_BPF_OUTPUT);
	outline->has_tracepoints |= attr->type == PERF_TYPE_TRACEPOINT;
	outline->has_switch_records |= attr->context_switch;
	outline->overwrites |= attr->write_backward;
}

void outline_add_sample(struct outline *outline, uint64_t time_ns)
{
	const uint64_t date_ns = min_u64(time_ns + outline->clock.offset_ns, INT64_MAX);

	if (!time_ns)
		return;
	outline->first_ns = earlier_ns(outline->first_ns, date_ns);
	outline->last_ns = max_u64(outline->last_ns, date_ns);
}

static void take_sample_times(struct outline *outline, struct data_cursor cursor)
{
	outline_add_sample(outline, cursor_u64(&cursor));
	outline_add_sample(outline, cursor_u64(&cursor));
}

static void take_place_in_run(struct outline *outline, const struct file_note *note)
{
	outline->run_id = note->run_id;
	outline->first_file = note->sequence;
	outline->last_file = (uint64_t)note->sequence + note->further_files;
	outline->is_unpacked = note->run_flags & RUN_UNPACKED;
}

static void take_note(struct outline *outline, const struct file_note *note)
{
	take_place_in_run(outline, note);
	outline->is_empty = !note->counts.samples;
	outline->is_unfinished = !(note->flags & FILE_NOTE_CLOSED);
	if (outline->is_empty)
		return;
	outline_add_sample(outline, note->first_ns);
	outline_add_sample(outline, note->last_ns);
}

/* A cursor on as many of the bytes as there are. */
static struct data_cursor read_at(struct extent extent, uint64_t offset, uint8_t *to, uint64_t size, bool swapped)
{
	const size_t wanted = min_u64(size, sub_or_zero(extent.size, offset));
	const ssize_t got = wanted ? pread(extent.fd, to, wanted, (off_t)(extent.offset + offset)) : 0;

	return (struct data_cursor){ to, got < 0 ? 0 : (size_t)got, swapped, got < 0 };
}

/* `head` is the start of the file, which as a rule has all of the events. */
static void take_events(struct outline *outline, struct extent extent, struct data_cursor head,
			const struct file_header *header)
{
	uint8_t bytes[ATTR_START_BYTES];

	for (uint64_t at = 0; at < header->attrs.size; at += header->attr_size) {
		struct data_cursor attr = head;

		if (!cursor_bytes(&attr, header->attrs.offset + at) || attr.left < sizeof(bytes))
			attr = read_at(extent, header->attrs.offset + at, bytes, sizeof(bytes), head.swapped);

		struct perf_event_attr native = { 0 };
		if (attr.left < sizeof(bytes))
			return;
		memcpy(&native, attr.at, sizeof(bytes));
		if (head.swapped)
			swap_attr(&native);
		take_event(outline, &native);
	}
}

/* A cursor on the start of a feature's body, which is empty if the feature is absent. */
static struct data_cursor read_feature(struct extent extent, const struct file_header *header, struct data_cursor table,
				       enum feature feature, uint8_t to[static 24])
{
	const uint64_t bit = UINT64_C(1) << feature;

	cursor_bytes(&table,
		     sizeof(struct file_section) * (size_t)__builtin_popcountll(header->features[0] & (bit - 1)));

	const struct file_section body = header_take_section(&table);
	const uint64_t size = header->features[0] & bit ? min_u64(body.size, 24) : 0;
	struct data_cursor cursor = read_at(extent, body.offset, to, size, table.swapped);
	cursor.overrun |= cursor.left < size;
	return cursor;
}

/* Returns false for a pipe's header, and for any that is unusual: header.c knows what to make of those. */
static bool parse_header(struct data_cursor cursor, struct file_header *header)
{
	header->magic = cursor_u64(&cursor);
	header->size = cursor_u64(&cursor);
	header_take_fields(&cursor, header);
	return !cursor.overrun && header->magic == PERF_MAGIC && header->size == sizeof(*header) && header->data.size &&
	       header->attr_size >= DATA_MIN_ATTR_BYTES && header->attr_size <= HEAD_BYTES &&
	       header->attrs.size / header->attr_size <= DATA_MAX_EVENTS &&
	       (header->features[0] >> FEATURE_HOSTNAME & 1);
}

int outline_of_extent(struct extent extent, struct outline *out)
{
	uint8_t head_bytes[HEAD_BYTES], tail_bytes[TAIL_BYTES], body[24];
	struct data_cursor head = read_at(extent, 0, head_bytes, sizeof(head_bytes), false);
	struct file_header header;
	struct file_note note;

	*out = (struct outline){ 0 };
	if (head.overrun)
		return -errno;
	if (head.left < sizeof(header.magic) || !header_has_magic(head.at))
		return -EBADMSG;
	head.swapped = load_u64(head.at) != PERF_MAGIC;
	if (!parse_header(head, &header))
		return 0;

	const struct data_cursor table =
		read_at(extent, header.data.offset + header.data.size, tail_bytes, sizeof(tail_bytes), head.swapped);
	const struct data_cursor clock = read_feature(extent, &header, table, FEATURE_CLOCK_DATA, body);
	struct data_cursor rest = table;

	for (size_t i = 0; i < ARRAY_SIZE(header.features); i++)
		cursor_bytes(&rest, sizeof(struct file_section) * (size_t)__builtin_popcountll(header.features[i]));
	if (rest.overrun || clock.overrun)
		return 1;
	out->is_sound = true;
	out->clock = wall_clock_parse(clock);
	take_events(out, extent, head, &header);
	if (data_info_parse_note(rest, &note))
		take_note(out, &note);
	else
		take_sample_times(out, read_feature(extent, &header, table, FEATURE_SAMPLE_TIME, body));
	return out->last_ns || out->is_empty;
}

int outline_of_file(int fd, struct outline *out)
{
	/* A live file grows meanwhile, so its size is no limit. */
	return outline_of_extent((struct extent){ fd, 0, INT64_MAX }, out);
}

void outline_of_info(const struct data_info *info, struct outline *out)
{
	*out = (struct outline){ .is_sound = true, .clock = wall_clock_of(info) };
	for (uint32_t i = 0; i < info->event_count; i++)
		take_event(out, &info->events[i]->attr);
	if (info->layout == DATA_LAYOUT_PIPE)
		take_place_in_run(out, &info->note);
	else if (info->has_note)
		take_note(out, &info->note);
	else
		take_sample_times(out, data_info_feature(info, FEATURE_SAMPLE_TIME));
}

static int next_sample(struct data_reader *reader, struct data_record *record)
{
	struct error unused;
	int rc;

	do
		rc = data_reader_next(reader, record, &unused);
	while (rc > 0 && record->header->type != PERF_RECORD_SAMPLE);
	return rc;
}

void outline_of_reader(struct data_reader *reader, bool finds_end, struct outline *out)
{
	struct data_record record;
	int rc = next_sample(reader, &record); /* by when a pipe has told of itself */

	outline_of_info(data_reader_info(reader), out);
	if (out->last_ns)
		return;
	out->is_empty = rc == 0;
	if (rc > 0)
		outline_add_sample(out, record.sample.time_ns);
	while (finds_end && rc > 0 && (rc = next_sample(reader, &record)) > 0)
		outline_add_sample(out, record.sample.time_ns);
	out->is_sound = rc >= 0;
	if (rc != 0)
		out->last_ns = 0;
}
