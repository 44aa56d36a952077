#include "io/read/framer.h"

#include "io/read/checksum.h"
#include "io/read/cursor.h"
#include "io/read/problem.h"
#include "io/read/swap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zstd_errors.h>

#define HEADER_BYTES sizeof(struct perf_event_header)
#define PAYLOAD_BYTES (RECORD_MAX_BYTES - HEADER_BYTES)
#define TYPE_LIMIT 128 /* well above the types in use, so that a newer writer's are not taken for damage */

void framer_free(struct framer *framer)
{
	source_close(&framer->source);
	ZSTD_freeDStream(framer->zstd);
	free(framer->output.memory);
	buf_free(&framer->gathered);
	*framer = (struct framer){ 0 };
}

static inline int load_header(const struct framer *framer, struct frame *frame, struct error *err)
{
	struct perf_event_header *header = &frame->header;

	memcpy(header, frame->bytes, HEADER_BYTES);
	if (UNLIKELY(framer->swapped))
		swap_record_header(header);
	if (LIKELY(header->size >= HEADER_BYTES && header->type && header->type < TYPE_LIMIT))
		return 0;
	return problem_damaged(err, framer->name, frame->offset, "%s has type %" PRIu32 " and size %u",
			       frame->was_compressed ? "a record in the compressed data" : "a record", header->type,
			       header->size);
}

static bool is_compressed(const struct perf_event_header *header)
{
	return header->type == RECORD_COMPRESSED || header->type == RECORD_COMPRESSED2;
}

static int decompress_more(struct framer *framer, struct error *err)
{
	const size_t room = window_make_room(&framer->output);
	ZSTD_outBuffer output = { .dst = framer->output.end, .size = room };
	const size_t result = ZSTD_decompressStream(framer->zstd, &output, &framer->input);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error_no_memory(err);
	if (ZSTD_isError(result))
		return problem_damaged(err, framer->name, framer->input_offset, "zstd refuses a compressed record (%s)",
				       ZSTD_getErrorName(result));
	framer->output.end += output.pos;
	framer->may_have_output = framer->input.pos < framer->input.size || output.pos == output.size;
	return 0;
}

/* Returns 0 when the compressed record holds no further whole record. A part stays, for the next one to complete. */
static inline int next_decompressed(struct framer *framer, struct frame *out, struct error *err)
{
	for (;;) {
		const size_t size = window_size(&framer->output);
		int rc;

		if (LIKELY(size >= HEADER_BYTES)) {
			out->bytes = framer->output.at;
			out->offset = framer->input_offset;
			out->was_compressed = true;
			rc = load_header(framer, out, err);
			if (UNLIKELY(rc < 0))
				return rc;
			if (UNLIKELY(is_compressed(&out->header)))
				return problem_damaged(err, framer->name, out->offset, "compressed records are nested");
			if (LIKELY(size >= out->header.size)) {
				framer->output.at += out->header.size;
				return 1;
			}
		}
		if (!framer->may_have_output)
			return 0;
		rc = decompress_more(framer, err);
		if (rc < 0)
			return rc;
	}
}

static int end_of_records(const struct framer *framer, struct error *err)
{
	if (framer->zstd && window_size(&framer->output))
		return problem_cut(err, framer->name, framer->input_offset, "the compressed data");
	return 0;
}

/* The source could not give `size` bytes. That is the proper end, or one of several kinds of trouble. */
static int explain_shortage(const struct framer *framer, int code, size_t size, struct error *err)
{
	const struct source *source = &framer->source;

	if (code == 0 && !window_size(&source->window) &&
	    (source->offset == source->limit || source->limit == SOURCE_NO_LIMIT))
		return end_of_records(framer, err);
	if (code == 0 && source->offset + size > source->limit)
		return problem_damaged(err, framer->name, source->offset, "a record runs past the end of the records");
	return problem_from_code(err, code, framer->name, source->offset, "the record");
}

static inline int fill(struct source *source, size_t size)
{
	return LIKELY(window_size(&source->window) >= size) ? 1 : source_fill(source, size);
}

static inline int next_stored(struct framer *framer, struct frame *out, struct error *err)
{
	struct source *source = &framer->source;
	int rc = fill(source, HEADER_BYTES);

	if (rc <= 0)
		return explain_shortage(framer, rc, HEADER_BYTES, err);
	out->bytes = source->window.at;
	out->offset = source->offset;
	out->was_compressed = false;
	rc = load_header(framer, out, err);
	if (rc < 0)
		return rc;
	/* A checkpoint: the rest of this record is the feature table. */
	if (UNLIKELY(out->header.type == RECORD_FILLER && source->offset + HEADER_BYTES == source->limit))
		out->header.size = HEADER_BYTES;
	rc = fill(source, out->header.size);
	if (rc <= 0)
		return explain_shortage(framer, rc, out->header.size, err);
	out->bytes = source->window.at;
	source_use(source, out->header.size);
	return 1;
}

/* Whether a record has the one header that fastrec gives to what is left of a frame. */
static bool holds_part(const struct perf_event_header *header, size_t left)
{
	return header->type == RECORD_COMPRESSED && !header->misc &&
	       header->size == HEADER_BYTES + min_u64(left, PAYLOAD_BYTES);
}

/* Points framer->input at the `size` bytes that start in this record, reading any further records that they take. */
static int gather(struct framer *framer, struct frame part, size_t size, struct error *err)
{
	struct buf *gathered = &framer->gathered;

	for (buf_truncate(gathered, 0);;) {
		if (!holds_part(&part.header, size - gathered->size))
			return problem_damaged(err, framer->name, part.offset,
					       "a record's header does not fit the compressed data");
		if (size <= PAYLOAD_BYTES)
			return 0;
		buf_append(gathered, part.bytes + HEADER_BYTES, part.header.size - HEADER_BYTES);
		if (gathered->failed)
			return error_no_memory(err);
		if (gathered->size == size)
			break;

		const int rc = next_stored(framer, &part, err);
		if (rc <= 0)
			return rc < 0 ? rc
				      : problem_cut(err, framer->name, framer->input_offset, "the compressed data");
	}
	framer->input = (ZSTD_inBuffer){ .src = gathered->data, .size = size };
	return 0;
}

static int verify(struct framer *framer, const struct frame *first, struct error *err)
{
	struct checksum checksum;

	if (!checksum_parse(framer->input.src, framer->input.size, &checksum))
		return framer->has_checksums ? problem_from_code(err, -EBADMSG, framer->name, first->offset,
								 "the checksum of the compressed data")
					     : 0;
	framer->has_checksums = true;

	const int rc = gather(framer, *first, checksum.frame_end, err);
	if (rc == 0 && !checksum_matches(&checksum, framer->input.src))
		return problem_damaged(err, framer->name, first->offset,
				       "the compressed data does not match its checksum");
	return rc;
}

static int begin_compressed(struct framer *framer, const struct frame *frame, struct error *err)
{
	struct data_cursor cursor = { .at = frame->bytes + HEADER_BYTES,
				      .left = frame->header.size - HEADER_BYTES,
				      .swapped = framer->swapped };
	const uint64_t size = frame->header.type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : cursor.left;
	const uint8_t *payload = cursor_bytes(&cursor, size);

	if (!payload)
		return problem_from_code(err, -EBADMSG, framer->name, frame->offset, "a compressed record");
	if (!framer->zstd) {
		framer->zstd = ZSTD_createDStream();
		if (!framer->zstd || window_init(&framer->output) < 0)
			return error_no_memory(err);
	}
	framer->input = (ZSTD_inBuffer){ .src = payload, .size = size };
	framer->input_offset = frame->offset;

	const int rc = verify(framer, frame, err);
	framer->may_have_output = rc == 0 && size > 0;
	return rc;
}

/* Whether a record that is not compressed was, before damage, the start of a frame or the round marker after one. */
static bool has_damaged_header(const struct frame *frame)
{
	const struct perf_event_header *header = &frame->header;
	struct checksum checksum;

	if (header->type == RECORD_FINISHED_ROUND)
		return header->misc || header->size != HEADER_BYTES;
	if (header->size == HEADER_BYTES)
		return header->type != RECORD_FILLER && header->type != RECORD_FINISHED_INIT;
	return checksum_parse(frame->bytes + HEADER_BYTES, header->size - HEADER_BYTES, &checksum);
}

int framer_next(struct framer *framer, struct frame *out, struct error *err)
{
	for (;;) {
		int rc = framer->zstd ? next_decompressed(framer, out, err) : 0;

		if (rc != 0)
			return rc;
		rc = next_stored(framer, out, err);
		if (rc <= 0 || LIKELY(out->header.type == PERF_RECORD_SAMPLE))
			return rc;
		if (!is_compressed(&out->header))
			return framer->has_checksums && has_damaged_header(out)
				       ? problem_from_code(err, -EBADMSG, framer->name, out->offset,
							   "a record's header")
				       : 1;
		rc = begin_compressed(framer, out, err);
		if (rc < 0)
			return rc;
	}
}
