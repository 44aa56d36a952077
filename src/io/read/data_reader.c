#include "io/read/data_reader.h"

#include "io/read/data_dir.h"
#include "io/read/errors.h"
#include "io/read/header.h"
#include "io/read/swap.h"
#include "io/read/tool_records.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define BEFORE_SAMPLE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_TRAILER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

struct data_reader {
	struct splitter splitter;
	struct data_info info;
	const struct pack *pack; /* or NULL */
	struct buf name;	 /* of the file being read */
	struct buf directory;	 /* of the directory layout */
	struct buf parts;	 /* the N of each data.N, as uint32_t */
	uint32_t part_count, next_part;
	uint64_t earlier_parts_bytes;
	bool has_records, has_samples;
	struct error failure;
	struct error later; /* reported after the last record */
	union {
		struct perf_event_header header;
		_Alignas(8) uint8_t bytes[UINT16_MAX];
	} copy; /* of a record that cannot be used where it lies */
};

int data_reader_explain(struct error *err, int code, const char *name)
{
	if (code == -ENOMEM)
		return error_no_memory(err);
	return error_set(err, code, "cannot open %s: %s%s", name, strerror(-code),
			 code == -EACCES ? "; a recording can be read only by its owner, so use sudo, or chown it"
					 : "");
}

/* Where a recording is: at the path that is its name, unless one of the others is set. */
struct source {
	const char *name;
	bool is_directory;
	struct input *input;
	const struct pack *pack;
	const struct pack_member *member;
};

static int open_member(struct data_reader *reader)
{
	struct pack_member *member = pack_find(reader->pack, buf_text(&reader->name) + strlen(reader->pack->name) + 1);

	if (!member || member->is_directory)
		return -ENOENT;
	pack_verify(reader->pack, member);
	return input_open_extent(&reader->splitter.input, member->extent);
}

/* Starts on the file that reader->name names, unless it has an input. */
static int open_input(struct data_reader *reader)
{
	if (reader->name.failed)
		return -ENOMEM;
	reader->splitter.name = buf_text(&reader->name);
	if (reader->splitter.input.window.memory)
		return 0;
	if (reader->pack)
		return open_member(reader);

	const int fd = open(buf_text(&reader->name), O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : input_open(&reader->splitter.input, fd, true);
}

static uint32_t part_at(const struct data_reader *reader, uint32_t index)
{
	return load_u32(reader->parts.data + index * sizeof(uint32_t));
}

static void name_part(const struct data_reader *reader, uint32_t index, struct buf *out)
{
	buf_truncate(out, 0);
	buf_printf(out, "%s/data.%" PRIu32, buf_text(&reader->directory), part_at(reader, index));
}

static void report_missing_part(struct data_reader *reader, uint32_t number)
{
	error_set(&reader->later, -EBADMSG,
		  "%s lacks its file data.%" PRIu32 ", so records are missing; use a complete copy if there is one",
		  buf_text(&reader->directory), number);
}

static int list_packed_parts(struct data_reader *reader, const struct pack_member *member)
{
	buf_append(&reader->parts, member->parts.data, member->parts.size);
	data_dir_sort_parts(&reader->parts);
	reader->info.input_bytes = member->extent.size;
	return reader->parts.failed ? -ENOMEM : 0;
}

static int find_parts(struct data_reader *reader, const struct source *source, struct error *err)
{
	const char *directory = buf_text(&reader->directory);
	const int rc = source->member ? list_packed_parts(reader, source->member)
				      : data_dir_list_parts(directory, &reader->parts, &reader->info.input_bytes);
	uint32_t unbroken = 0;

	if (rc < 0)
		return data_reader_explain(err, rc, directory);
	reader->part_count = (uint32_t)(reader->parts.size / sizeof(uint32_t));
	/* Without parts, it is the directory of `perf record --kcore` or `perf inject`, with an ordinary file. */
	if (!reader->part_count)
		return 0;
	reader->info.layout = DATA_LAYOUT_DIRECTORY;
	while (unbroken < reader->part_count && part_at(reader, unbroken) == unbroken)
		unbroken++;
	if (unbroken < reader->part_count)
		report_missing_part(reader, unbroken);
	return 0;
}

static int open_reader(struct data_reader **out, const struct source *source, struct error *err)
{
	struct data_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);
	reader->pack = source->pack;
	if (source->input) {
		reader->splitter.input = *source->input;
		*source->input = (struct input){ 0 };
	}
	buf_printf(&reader->name, "%s%s", source->name, source->is_directory ? "/data" : "");
	if (source->is_directory)
		buf_printf(&reader->directory, "%s", source->name);

	int rc = reader->directory.failed ? -ENOMEM : open_input(reader);
	if (rc < 0)
		data_reader_explain(err, rc, buf_text(&reader->name));
	else
		rc = header_read(&reader->splitter.input, reader->splitter.name, &reader->info, &reader->later, err);
	if (rc == 0 && source->is_directory)
		rc = find_parts(reader, source, err);
	if (rc < 0) {
		data_reader_close(reader);
		return rc;
	}
	reader->splitter.swapped = reader->info.swapped;
	reader->splitter.has_checksums = reader->info.note.version >= 2;
	*out = reader;
	return 0;
}

int data_reader_open(struct data_reader **out, const char *path, struct error *err)
{
	struct stat status;
	const bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);

	return open_reader(out, &(struct source){ .name = path, .is_directory = is_directory }, err);
}

int data_reader_open_input(struct data_reader **out, struct input *input, const char *name, struct error *err)
{
	const int rc = open_reader(out, &(struct source){ .name = name, .input = input }, err);

	input_close(input);
	return rc;
}

int data_reader_open_fd(struct data_reader **out, int fd, const char *name, struct error *err)
{
	struct input input;
	const int rc = input_open(&input, fd, false);

	if (rc == 0)
		return data_reader_open_input(out, &input, name, err);
	input_close(&input);
	return data_reader_explain(err, rc, name);
}

int data_reader_open_member(struct data_reader **out, const struct pack *pack, const struct pack_member *member,
			    struct error *err)
{
	return open_reader(out, &(struct source){ member->label, member->is_directory, NULL, pack, member }, err);
}

void data_reader_close(struct data_reader *reader)
{
	if (!reader)
		return;
	splitter_free(&reader->splitter);
	data_info_free(&reader->info);
	buf_free(&reader->name);
	buf_free(&reader->directory);
	buf_free(&reader->parts);
	free(reader);
}

const struct data_info *data_reader_info(const struct data_reader *reader)
{
	return &reader->info;
}

void data_reader_set_wait_hook(struct data_reader *reader, struct wait_hook hook)
{
	reader->splitter.input.wait = hook;
}

uint64_t data_reader_position(const struct data_reader *reader)
{
	return reader->earlier_parts_bytes + reader->splitter.input.offset;
}

/* The id in a kernel record, or 0. All events of a recording keep it in the same place. */
static inline uint64_t id_of(const struct data_info *info, const struct raw_record *raw)
{
	const struct perf_event_attr *attr = &info->events[0]->attr;
	const bool is_sample = raw->header.type == PERF_RECORD_SAMPLE;
	size_t skipped = 0;

	if (!(attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!is_sample && !attr->sample_id_all))
		return 0;
	if (!(attr->sample_type & PERF_SAMPLE_IDENTIFIER))
		skipped = 8 * (size_t)__builtin_popcountll(attr->sample_type &
							   (is_sample ? BEFORE_SAMPLE_ID : AFTER_TRAILER_ID));
	if (raw->header.size < sizeof(raw->header) + skipped + 8)
		return 0;

	const uint64_t id =
		load_u64(raw->bytes + (is_sample ? sizeof(raw->header) + skipped : raw->header.size - skipped - 8));
	return info->swapped ? __builtin_bswap64(id) : id;
}

/* NULL if the record belongs to no event. Only a sample needs a known id: synthesized records have any. */
static inline const struct data_event *event_of(const struct data_info *info, const struct raw_record *raw)
{
	if (info->event_count <= 1)
		return info->event_count ? info->events[0] : NULL;

	const uint64_t id = id_of(info, raw);
	const struct data_event *event = id ? data_info_event(info, id) : NULL;
	return event || (id && raw->header.type == PERF_RECORD_SAMPLE) ? event : info->events[0];
}

static bool has_fixed_part(const struct perf_event_header *record, size_t trailer_size)
{
	static const struct {
		uint8_t size;
		bool has_name;
	} shapes[] = {
		[PERF_RECORD_MMAP] = { sizeof(struct record_mmap), true },
		[PERF_RECORD_MMAP2] = { sizeof(struct record_mmap2), true },
		[PERF_RECORD_COMM] = { sizeof(struct record_comm), true },
		[PERF_RECORD_KSYMBOL] = { sizeof(struct record_ksymbol), true },
		[PERF_RECORD_CGROUP] = { sizeof(struct record_cgroup), true },
		[PERF_RECORD_FORK] = { sizeof(struct record_task), false },
		[PERF_RECORD_EXIT] = { sizeof(struct record_task), false },
		[PERF_RECORD_LOST] = { sizeof(struct record_lost), false },
		[PERF_RECORD_LOST_SAMPLES] = { sizeof(struct record_lost_samples), false },
		[PERF_RECORD_THROTTLE] = { sizeof(struct record_throttle), false },
		[PERF_RECORD_UNTHROTTLE] = { sizeof(struct record_throttle), false },
		[PERF_RECORD_SWITCH_CPU_WIDE] = { sizeof(*record) + 8, false },
	};

	if (record->type >= ARRAY_SIZE(shapes))
		return true;
	if (shapes[record->type].has_name && !record_string(record, shapes[record->type].size))
		return false;
	return record->size >= shapes[record->type].size + trailer_size;
}

static bool has_deferred_frames(const struct perf_event_header *record, size_t trailer_size)
{
	const struct record_deferred_callchain *chain = (const void *)record;

	return record->size >= sizeof(*chain) + trailer_size &&
	       chain->count <= (record->size - sizeof(*chain) - trailer_size) / sizeof(chain->addresses[0]);
}

static bool parse_trailer(struct data_record *record)
{
	const uint64_t type = record->event->attr.sample_id_all ? record->event->attr.sample_type : 0;
	struct record_trailer trailer;

	if (!record_trailer_read(record->header, type, &trailer))
		return false;
	record->sample = (struct sample){
		.id = trailer.id,
		.pid = trailer.pid,
		.tid = trailer.tid,
		.time_ns = trailer.time_ns == UINT64_MAX ? 0 : trailer.time_ns, /* perf's other way to say "none" */
		.cpu = trailer.cpu,
	};
	if (record->header->type == RECORD_CALLCHAIN_DEFERRED)
		return has_deferred_frames(record->header, record_trailer_size(type));
	return has_fixed_part(record->header, record_trailer_size(type));
}

bool data_record_parse(struct data_record *record)
{
	if (LIKELY(record->header->type == PERF_RECORD_SAMPLE))
		return sample_parse(&record->event->attr, record->header, &record->sample);
	if (record->event)
		return parse_trailer(record);
	record->sample = (struct sample){ 0 };
	return true;
}

static inline int decode(struct data_reader *reader, const struct raw_record *raw, struct data_record *out,
			 struct error *err)
{
	const bool is_kernel = raw->header.type < RECORD_USER_TYPE_START;

	reader->has_records = true;
	reader->has_samples |= raw->header.type == PERF_RECORD_SAMPLE;
	out->stored = raw->bytes;
	out->offset = raw->offset;
	out->event = is_kernel ? event_of(&reader->info, raw) : NULL;
	if (UNLIKELY(is_kernel && !out->event))
		return read_error_damaged(err, reader->splitter.name, raw->offset,
					  "a record belongs to no known event");
	if (LIKELY(!reader->info.swapped && (uintptr_t)raw->bytes % 8 == 0)) {
		out->header = out->stored;
	} else {
		memcpy(reader->copy.bytes, raw->bytes, raw->header.size);
		reader->copy.header = raw->header;
		if (reader->info.swapped && is_kernel)
			swap_record_body(&reader->copy.header, &out->event->attr);
		out->header = &reader->copy.header;
	}
	if (UNLIKELY(!data_record_parse(out)))
		return read_error_damaged(err, reader->splitter.name, raw->offset,
					  "a record of type %" PRIu32 " does not fit in its %u bytes", raw->header.type,
					  raw->header.size);
	return 1;
}

/* Returns 1 if another file of the directory follows, else as data_reader_next() does at the end. */
static int finish_part(struct data_reader *reader, struct error *err)
{
	if (reader->next_part < reader->part_count) {
		reader->earlier_parts_bytes += reader->splitter.input.size;
		splitter_free(&reader->splitter);
		reader->splitter.swapped = reader->info.swapped;
		name_part(reader, reader->next_part++, &reader->name);

		const int rc = open_input(reader);
		return rc < 0 ? data_reader_explain(err, rc, buf_text(&reader->name)) : 1;
	}
	if (!reader->info.event_count)
		return read_error_cut(err, reader->splitter.name, reader->splitter.input.offset, "the list of events");
	if (reader->info.layout == DATA_LAYOUT_PIPE && !reader->has_records)
		return read_error_cut(err, reader->splitter.name, reader->splitter.input.offset, "the header");
	/* perf makes a part for each ring, an idle one too. */
	if (reader->part_count && reader->part_count < reader->info.ring_count && !reader->later.code)
		report_missing_part(reader, reader->part_count);
	/* The feature alone proves nothing: `perf inject` keeps it when it joins the parts. */
	if (reader->info.layout == DATA_LAYOUT_FILE && reader->info.has_feature[FEATURE_DIR_FORMAT] &&
	    !reader->has_samples)
		return error_set(err, -EBADMSG,
				 "%s is from `perf record --threads`, which puts the samples in data.0 and on; "
				 "name the directory that has them all",
				 reader->splitter.name);
	if (reader->later.code)
		*err = reader->later;
	return reader->later.code;
}

static inline int next_record(struct data_reader *reader, struct data_record *out, struct error *err)
{
	for (;;) {
		struct raw_record raw;
		int rc = splitter_next(&reader->splitter, &raw, err);

		/* The other files of a directory are still sound. perf itself often leaves one without its last block.
		 */
		if (UNLIKELY(rc == -EBADMSG && reader->next_part < reader->part_count)) {
			if (!reader->later.code)
				reader->later = *err;
			err->code = rc = 0;
		}
		if (UNLIKELY(rc == 0)) {
			rc = finish_part(reader, err);
			if (rc > 0)
				continue;
		}
		if (UNLIKELY(rc <= 0))
			return rc;
		reader->info.compressed |= raw.was_compressed;
		if (UNLIKELY(raw.header.type >= RECORD_USER_TYPE_START))
			rc = tool_record_learn(&reader->splitter, &raw, &reader->info, err);
		if (rc != 0)
			return rc < 0 ? rc : decode(reader, &raw, out, err);
	}
}

int data_reader_next(struct data_reader *reader, struct data_record *out, struct error *err)
{
	const int rc = reader->failure.code ? reader->failure.code : next_record(reader, out, &reader->failure);

	if (UNLIKELY(rc < 0))
		*err = reader->failure;
	return rc;
}
