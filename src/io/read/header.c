#include "io/read/header.h"

#include "io/read/errors.h"

#include <errno.h>
#include <inttypes.h>

#define FIRST_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE", before Linux 3.4 */
#define HEADER_WITHOUT_FEATURES_BYTES offsetof(struct file_header, features)

struct header_reader {
	struct input *input;
	const char *name;
	struct data_info *info;
	struct file_header header;
	struct buf table, body; /* scratch */
};

static struct data_cursor cursor_on(const struct header_reader *reader, const struct buf *bytes)
{
	return (struct data_cursor){ .at = bytes->data, .left = bytes->size, .swapped = reader->info->swapped };
}

struct file_section header_take_section(struct data_cursor *cursor)
{
	const uint64_t offset = cursor_u64(cursor);

	return (struct file_section){ offset, cursor_u64(cursor) };
}

void header_take_fields(struct data_cursor *cursor, struct file_header *header)
{
	header->attr_size = cursor_u64(cursor);
	header->attrs = header_take_section(cursor);
	header->data = header_take_section(cursor);
	header->event_types = header_take_section(cursor);
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = cursor_u64(cursor);
}

static int read_section(struct header_reader *reader, struct file_section section, const char *what, struct buf *out,
			struct error *err)
{
	const int rc = section.size > DATA_MAX_INFO_BYTES
			       ? -E2BIG
			       : input_read_at(reader->input, section.offset, section.size, out);

	return rc > 0 ? 0 : read_error_from_code(err, rc, reader->name, section.offset, what);
}

static bool is_magic(uint64_t value)
{
	return value == PERF_MAGIC || value == FIRST_MAGIC;
}

bool header_has_magic(const void *start)
{
	return is_magic(load_u64(start)) || is_magic(__builtin_bswap64(load_u64(start)));
}

/* Learns the byte order and the size of the header. */
static int read_magic(struct header_reader *reader, struct error *err)
{
	const struct window *window = &reader->input->window;
	const int rc = input_fill(reader->input, sizeof(struct pipe_header));

	if (rc < 0)
		return read_error_from_code(err, rc, reader->name, 0, "the header");
	if (!window_size(window))
		return error_set(err, -EBADMSG,
				 "%s is empty: there is nothing at offset 0; check that the recorder ran",
				 reader->name);

	if (window_size(window) < 8 || !header_has_magic(window->at))
		return error_set(err, -EBADMSG,
				 "%s is not a recording: there is no perf.data signature at offset 0; "
				 "name a file that fastrec or perf wrote",
				 reader->name);
	if (rc == 0)
		return read_error_cut(err, reader->name, 0, "the header");

	/* The first magic is the same in both byte orders, so the size has to tell. */
	const uint64_t size = load_u64(window->at + 8);
	reader->info->swapped = size > UINT32_MAX;
	reader->header.size = reader->info->swapped ? __builtin_bswap64(size) : size;
	if (reader->header.size != sizeof(struct pipe_header) &&
	    (reader->header.size < HEADER_WITHOUT_FEATURES_BYTES || reader->header.size > 4 * KIB))
		return read_error_damaged(err, reader->name, 8, "no header has this size");
	return 0;
}

static int read_header(struct header_reader *reader, struct error *err)
{
	struct file_header *header = &reader->header;
	const int rc = read_section(reader, (struct file_section){ 0, header->size }, "the header", &reader->body, err);

	if (rc < 0)
		return rc;

	struct data_cursor cursor = cursor_on(reader, &reader->body);
	cursor_bytes(&cursor, sizeof(struct pipe_header));
	header_take_fields(&cursor, header);

	/* The bitmap is made of the writer's longs. Every writer names the host, so that shows if they had 32 bits. */
	const uint64_t hostname = UINT64_C(1) << FEATURE_HOSTNAME;
	if (!(header->features[0] & hostname) && (header->features[0] >> 32 & hostname)) {
		for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
			header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
	}

	if (header->attr_size < DATA_MIN_ATTR_BYTES + sizeof(struct file_section) || !header->attrs.size ||
	    header->attrs.size % header->attr_size)
		return read_error_damaged(err, reader->name, offsetof(struct file_header, attr_size),
					  "the list of events has an impossible size");
	if (header->data.offset < header->size || header->data.offset > INT64_MAX / 2 ||
	    header->data.size > INT64_MAX / 2)
		return read_error_damaged(err, reader->name, offsetof(struct file_header, data),
					  "the records cannot lie where the header says");
	return 0;
}

static int read_events(struct header_reader *reader, struct error *err)
{
	const struct file_header *header = &reader->header;
	const size_t attr_size = header->attr_size - sizeof(struct file_section);
	int rc = read_section(reader, header->attrs, "the list of events", &reader->table, err);
	struct data_cursor cursor = cursor_on(reader, &reader->table);

	while (rc == 0 && cursor.left) {
		const uint8_t *attr = cursor_bytes(&cursor, attr_size);
		const struct file_section ids = header_take_section(&cursor);

		rc = read_section(reader, ids, "an event's ids", &reader->body, err);
		if (rc < 0)
			return rc;
		rc = data_info_add_event(reader->info, attr, attr_size, reader->body.data, ids.size / 8);
		if (rc < 0)
			return read_error_from_code(err, rc, reader->name, header->attrs.offset, "the list of events");
	}
	return rc;
}

static int read_note(struct header_reader *reader, uint64_t offset, struct error *err)
{
	const struct file_header *header = &reader->header;
	struct data_info *info = reader->info;
	const uint64_t size = min_u64(sub_or_zero(reader->input->size, offset), sizeof(info->note));
	const int rc = input_read_at(reader->input, offset, size, &reader->body);

	if (rc <= 0)
		return rc < 0 ? read_error_from_code(err, rc, reader->name, offset, "the note") : 0;
	info->has_note = data_info_parse_note(cursor_on(reader, &reader->body), &info->note);
	info->note_offset = offset;
	data_info_begin_part(info, &info->note);
	/* Version 1 has no flag for it, but only the recorder puts features between the events and the records. */
	if (info->note.version == 1 && header->data.offset == header->attrs.offset + header->attrs.size)
		info->note.run_flags = RUN_UNPACKED;
	return 0;
}

static int read_feature(struct header_reader *reader, unsigned int feature, struct file_section section,
			struct error *err)
{
	int rc = read_section(reader, section, "a feature", &reader->body, err);

	if (rc < 0)
		return rc;
	rc = data_info_add_feature(reader->info, feature, reader->body.data, reader->body.size);
	return rc < 0 ? read_error_from_code(err, rc, reader->name, section.offset, "a feature") : 0;
}

static int read_features(struct header_reader *reader, struct error *err)
{
	const struct file_header *header = &reader->header;
	struct file_section table = { .offset = header->data.offset + header->data.size };

	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		table.size += sizeof(struct file_section) * (size_t)__builtin_popcountll(header->features[i]);

	int rc = read_section(reader, table, "the feature table", &reader->table, err);
	if (rc == 0)
		rc = read_note(reader, table.offset + table.size, err);

	struct data_cursor cursor = cursor_on(reader, &reader->table);
	for (unsigned int feature = 0; feature < DATA_FEATURE_COUNT && rc == 0; feature++) {
		if (header->features[feature / 64] >> feature % 64 & 1)
			rc = read_feature(reader, feature, header_take_section(&cursor), err);
	}
	return rc;
}

/*
 * fastrec keeps a copy of the features before the records, for its checkpoints. Without the table, the tracepoints'
 * formats can still be found there, as they have a signature and show where they end.
 */
static int salvage_tracing_data(struct header_reader *reader, struct error *err)
{
	const struct buf *start = &reader->body;
	const uint64_t size = min_u64(reader->header.data.offset, DATA_MAX_INFO_BYTES / 2);
	int rc = reader->info->has_feature[FEATURE_TRACING_DATA] ? 0
								 : input_read_at(reader->input, 0, size, &reader->body);
	const uint8_t *found =
		rc > 0 ? memmem(start->data, start->size, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) : NULL;

	if (found)
		rc = data_info_add_feature(reader->info, FEATURE_TRACING_DATA, found,
					   (size_t)(start->data + start->size - found));
	return rc == -ENOMEM ? error_no_memory(err) : 0;
}

static int read_file_layout(struct header_reader *reader, struct error *later, struct error *err)
{
	const struct file_section *data = &reader->header.data;
	int rc = reader->input->seekable ? 0 : input_make_seekable(reader->input);

	if (rc < 0)
		return error_set(err, rc, "cannot copy %s to a temporary file: %s; set TMPDIR, or name the file itself",
				 reader->name, strerror(-rc));
	rc = read_header(reader, err);
	if (rc < 0)
		return rc;
	/* A file that is being recorded may have grown, to where the header now says that it ends. */
	input_measure(reader->input);
	rc = read_events(reader, err);
	if (rc < 0)
		return rc;

	input_select(reader->input, data->offset, data->size ? data->offset + data->size : INPUT_NO_LIMIT);
	if (!data->size) {
		error_set(later, -EBADMSG,
			  "%s was never finished: the size of its records, at offset %zu, is 0; "
			  "its recorder was killed or is still running",
			  reader->name, offsetof(struct file_header, data.size));
		return 0;
	}
	rc = read_features(reader, later);
	if (rc == -EBADMSG)
		return salvage_tracing_data(reader, err);
	if (rc < 0)
		*err = *later;
	return rc;
}

int header_read(struct input *input, const char *name, struct data_info *info, struct error *later, struct error *err)
{
	struct header_reader reader = { .input = input, .name = name, .info = info };
	int rc = read_magic(&reader, err);

	if (rc == 0 && reader.header.size == sizeof(struct pipe_header)) {
		info->layout = DATA_LAYOUT_PIPE;
		input_use(input, sizeof(struct pipe_header));
	} else if (rc == 0) {
		rc = read_file_layout(&reader, later, err);
	}
	info->input_bytes = input->size;
	buf_free(&reader.table);
	buf_free(&reader.body);
	return rc;
}
