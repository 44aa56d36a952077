#include "io/read/tool_records.h"

#include "io/read/errors.h"

#include <errno.h>

#define EVENT_UPDATE_NAME 2
#define CUT (-ENODATA)

static int learn_attr(struct data_cursor *body, struct data_info *info)
{
	struct data_cursor head = *body;

	cursor_u32(&head);

	const uint32_t stated_size = cursor_u32(&head);
	const uint32_t size = stated_size ? stated_size : DATA_MIN_ATTR_BYTES;
	const uint8_t *attr = cursor_bytes(body, size);
	if (!attr || size < DATA_MIN_ATTR_BYTES)
		return -EBADMSG;
	return data_info_add_event(info, attr, size, body->at, body->left / 8);
}

static void learn_stream_note(struct splitter *splitter, const struct raw_record *raw, struct data_cursor body,
			      struct data_info *info)
{
	cursor_bytes(&body, 2 * sizeof(uint64_t));
	if (info->layout != DATA_LAYOUT_PIPE || !data_info_parse_note(body, &info->note))
		return;
	info->has_note = splitter->has_checksums = true;
	info->note_offset = raw->offset;
	data_info_begin_part(info, &info->note);
}

/* A note ends a checkpoint's filler, and is all of the filler that `fastread unpack` puts between two inputs. */
static void learn_filler(struct data_cursor *body, struct data_info *info)
{
	const uint8_t *found = memmem(body->at, body->left, FILE_NOTE_MAGIC, sizeof(FILE_NOTE_MAGIC));
	struct file_note note;

	if (!found)
		return;
	cursor_bytes(body, (size_t)(found - body->at));
	if (!data_info_parse_note(*body, &note))
		return;
	if (note.run_flags & RUN_UNPACKED)
		info->joins++;
	else if (!info->has_note)
		info->note = note;
	else
		return;
	data_info_begin_part(info, &note);
}

static void learn_id_index(struct data_cursor *body, struct data_info *info)
{
	for (uint64_t count = cursor_u64(body); count && !body->overrun; count--) {
		cursor_u64(body);

		const uint64_t ring = cursor_u64(body);
		if (cursor_bytes(body, 2 * sizeof(uint64_t)) && ring < INT32_MAX)
			info->ring_count = max_u64(info->ring_count, ring + 1);
	}
}

static int learn_feature(struct splitter *splitter, const struct raw_record *raw, struct data_cursor *body,
			 struct data_info *info)
{
	const uint64_t feature = cursor_u64(body);

	if (body->overrun || feature >= DATA_FEATURE_COUNT)
		return -EBADMSG;
	if (feature == FEATURE_SAMPLE_TIME)
		learn_stream_note(splitter, raw, *body, info);
	/* perf ends the features with an empty one, whose number differs between its versions. */
	if (!body->left || info->has_feature[feature])
		return 0;
	return data_info_add_feature(info, (unsigned int)feature, body->at, body->left);
}

static int learn_update(struct data_cursor *body, struct data_info *info)
{
	const uint64_t kind = cursor_u64(body);
	const uint64_t id = cursor_u64(body);
	const char *name = kind == EVENT_UPDATE_NAME ? cursor_text(body) : NULL;

	if (body->overrun)
		return -EBADMSG;
	return name ? data_info_name_event(info, id, name) : 0;
}

/* A payload follows its record, outside the size in the header. */
static int take_payload(struct splitter *splitter, const struct raw_record *raw, const struct data_cursor *body,
			uint64_t size, struct buf *out)
{
	if (body->overrun || raw->was_compressed)
		return -EBADMSG;

	const int rc = input_take(&splitter->input, size, out);
	if (rc == 0)
		return CUT;
	return rc < 0 ? rc : 0;
}

static int learn_tracing_data(struct splitter *splitter, const struct raw_record *raw, struct data_cursor *body,
			      struct data_info *info)
{
	const uint32_t size = cursor_u32(body);
	struct buf payload = { 0 };
	int rc = size > DATA_MAX_INFO_BYTES ? -E2BIG : take_payload(splitter, raw, body, size, &payload);

	if (rc == 0 && !info->has_feature[FEATURE_TRACING_DATA])
		rc = data_info_add_feature(info, FEATURE_TRACING_DATA, payload.data, payload.size);
	buf_free(&payload);
	return rc;
}

static int skip_hardware_trace(struct splitter *splitter, const struct raw_record *raw, struct data_cursor *body,
			       struct data_info *info)
{
	const uint64_t size = cursor_u64(body);
	const int rc = take_payload(splitter, raw, body, size, NULL);

	if (rc == 0)
		info->skipped_trace_bytes += size;
	return rc;
}

static int learn(struct splitter *splitter, const struct raw_record *raw, struct data_info *info)
{
	struct data_cursor body = { .at = raw->bytes + sizeof(raw->header),
				    .left = raw->header.size - sizeof(raw->header),
				    .swapped = info->swapped };
	int rc;

	switch (raw->header.type) {
	case RECORD_HEADER_ATTR:
		return learn_attr(&body, info);
	case RECORD_HEADER_FEATURE:
		return learn_feature(splitter, raw, &body, info);
	case RECORD_BUILD_ID:
		return data_info_add_feature(info, FEATURE_BUILD_ID, raw->bytes, raw->header.size);
	case RECORD_TRACING_DATA:
		return learn_tracing_data(splitter, raw, &body, info);
	case RECORD_AUXTRACE:
		return skip_hardware_trace(splitter, raw, &body, info);
	case RECORD_FILLER:
		learn_filler(&body, info);
		return 0;
	case RECORD_ID_INDEX:
		learn_id_index(&body, info);
		return 1;
	case RECORD_FINISHED_ROUND:
		/* In a directory, a round covers only one of the parts, so it promises no order. */
		return info->layout != DATA_LAYOUT_DIRECTORY;
	case RECORD_EVENT_UPDATE:
		rc = learn_update(&body, info);
		return rc < 0 ? rc : 1;
	default:
		return 1;
	}
}

int tool_record_learn(struct splitter *splitter, const struct raw_record *raw, struct data_info *info,
		      struct error *err)
{
	const int rc = learn(splitter, raw, info);

	return rc >= 0 ? rc : read_error_from_code(err, rc == CUT ? 0 : rc, splitter->name, raw->offset, "the record");
}
