#include "io/read/splitter.h"

#include "io/read/checksum.h"
#include "io/read/cursor.h"
#include "io/read/errors.h"
#include "io/read/swap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zstd_errors.h>

#define HEADER_BYTES sizeof(struct perf_event_header)
#define PAYLOAD_BYTES (RECORD_MAX_BYTES - HEADER_BYTES)
#define TYPE_LIMIT 128 /* well above the types in use, so that a newer writer's are not taken for damage */

void splitter_free(struct splitter *splitter)
{
	input_close(&splitter->input);
	ZSTD_freeDStream(splitter->zstd);
	free(splitter->output.memory);
	buf_free(&splitter->gathered);
	*splitter = (struct splitter){ 0 };
}

static inline int load_header(const struct splitter *splitter, struct raw_record *raw, struct error *err)
{
	struct perf_event_header *header = &raw->header;

	memcpy(header, raw->bytes, HEADER_BYTES);
	if (UNLIKELY(splitter->swapped))
		swap_record_header(header);
	if (LIKELY(header->size >= HEADER_BYTES && header->type && header->type < TYPE_LIMIT))
		return 0;
	return read_error_damaged(err, splitter->name, raw->offset, "%s has type %" PRIu32 " and size %u",
				  raw->was_compressed ? "a record in the compressed data" : "a record", header->type,
				  header->size);
}

static bool is_compressed(const struct perf_event_header *header)
{
	return header->type == RECORD_COMPRESSED || header->type == RECORD_COMPRESSED2;
}

static int decompress_more(struct splitter *splitter, struct error *err)
{
	const size_t room = window_make_room(&splitter->output);
	ZSTD_outBuffer output = { .dst = splitter->output.end, .size = room };
	const size_t result = ZSTD_decompressStream(splitter->zstd, &output, &splitter->compressed);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error_no_memory(err);
	if (ZSTD_isError(result))
		return read_error_damaged(err, splitter->name, splitter->compressed_offset,
					  "zstd refuses a compressed record (%s)", ZSTD_getErrorName(result));
	splitter->output.end += output.pos;
	splitter->may_have_output = splitter->compressed.pos < splitter->compressed.size || output.pos == output.size;
	return 0;
}

/* Returns 0 when `output` has no whole record left. The next compressed record completes a partial one. */
static inline int next_decompressed(struct splitter *splitter, struct raw_record *out, struct error *err)
{
	for (;;) {
		const size_t size = window_size(&splitter->output);
		int rc;

		if (LIKELY(size >= HEADER_BYTES)) {
			out->bytes = splitter->output.at;
			out->offset = splitter->compressed_offset;
			out->was_compressed = true;
			rc = load_header(splitter, out, err);
			if (UNLIKELY(rc < 0))
				return rc;
			if (UNLIKELY(is_compressed(&out->header)))
				return read_error_damaged(err, splitter->name, out->offset,
							  "compressed records are nested");
			if (LIKELY(size >= out->header.size)) {
				splitter->output.at += out->header.size;
				return 1;
			}
		}
		if (!splitter->may_have_output)
			return 0;
		rc = decompress_more(splitter, err);
		if (rc < 0)
			return rc;
	}
}

static int end_of_records(const struct splitter *splitter, struct error *err)
{
	if (splitter->zstd && window_size(&splitter->output))
		return read_error_cut(err, splitter->name, splitter->compressed_offset, "the compressed data");
	return 0;
}

/* The input could not give `size` bytes. Returns 0 if that is the proper end of the records, else an error. */
static int explain_shortage(const struct splitter *splitter, int code, size_t size, struct error *err)
{
	const struct input *input = &splitter->input;

	if (code == 0 && !window_size(&input->window) &&
	    (input->offset == input->limit || input->limit == INPUT_NO_LIMIT))
		return end_of_records(splitter, err);
	if (code == 0 && input->offset + size > input->limit)
		return read_error_damaged(err, splitter->name, input->offset,
					  "a record runs past the end of the records");
	return read_error_from_code(err, code, splitter->name, input->offset, "the record");
}

static inline int fill(struct input *input, size_t size)
{
	return LIKELY(window_size(&input->window) >= size) ? 1 : input_fill(input, size);
}

static inline int next_stored(struct splitter *splitter, struct raw_record *out, struct error *err)
{
	struct input *input = &splitter->input;
	int rc = fill(input, HEADER_BYTES);

	if (rc <= 0)
		return explain_shortage(splitter, rc, HEADER_BYTES, err);
	out->bytes = input->window.at;
	out->offset = input->offset;
	out->was_compressed = false;
	rc = load_header(splitter, out, err);
	if (rc < 0)
		return rc;
	/* A checkpoint's data section ends with a filler's header; the filler's body is the feature table. */
	if (UNLIKELY(out->header.type == RECORD_FILLER && input->offset + HEADER_BYTES == input->limit))
		out->header.size = HEADER_BYTES;
	rc = fill(input, out->header.size);
	if (rc <= 0)
		return explain_shortage(splitter, rc, out->header.size, err);
	out->bytes = input->window.at;
	input_use(input, out->header.size);
	return 1;
}

/* Whether the header is what fastrec writes when `left` bytes of a zstd frame remain. */
static bool holds_part(const struct perf_event_header *header, size_t left)
{
	return header->type == RECORD_COMPRESSED && !header->misc &&
	       header->size == HEADER_BYTES + min_u64(left, PAYLOAD_BYTES);
}

/* Points splitter->compressed at the `size` bytes that start in this record, reading any further records that they
 * take. */
static int gather(struct splitter *splitter, struct raw_record part, size_t size, struct error *err)
{
	struct buf *gathered = &splitter->gathered;

	for (buf_truncate(gathered, 0);;) {
		if (!holds_part(&part.header, size - gathered->size))
			return read_error_damaged(err, splitter->name, part.offset,
						  "a record's header does not fit the compressed data");
		if (size <= PAYLOAD_BYTES)
			return 0;
		buf_append(gathered, part.bytes + HEADER_BYTES, part.header.size - HEADER_BYTES);
		if (gathered->failed)
			return error_no_memory(err);
		if (gathered->size == size)
			break;

		const int rc = next_stored(splitter, &part, err);
		if (rc <= 0)
			return rc < 0 ? rc
				      : read_error_cut(err, splitter->name, splitter->compressed_offset,
						       "the compressed data");
	}
	splitter->compressed = (ZSTD_inBuffer){ .src = gathered->data, .size = size };
	return 0;
}

static int verify(struct splitter *splitter, const struct raw_record *first, struct error *err)
{
	struct checksum checksum;

	if (!checksum_parse(splitter->compressed.src, splitter->compressed.size, &checksum))
		return splitter->has_checksums ? read_error_from_code(err, -EBADMSG, splitter->name, first->offset,
								      "the checksum of the compressed data")
					       : 0;
	splitter->has_checksums = true;

	const int rc = gather(splitter, *first, checksum.frame_end, err);
	if (rc == 0 && !checksum_matches(&checksum, splitter->compressed.src))
		return read_error_damaged(err, splitter->name, first->offset,
					  "the compressed data does not match its checksum");
	return rc;
}

static int begin_compressed(struct splitter *splitter, const struct raw_record *raw, struct error *err)
{
	struct data_cursor cursor = { .at = raw->bytes + HEADER_BYTES,
				      .left = raw->header.size - HEADER_BYTES,
				      .swapped = splitter->swapped };
	const uint64_t size = raw->header.type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : cursor.left;
	const uint8_t *payload = cursor_bytes(&cursor, size);

	if (!payload)
		return read_error_from_code(err, -EBADMSG, splitter->name, raw->offset, "a compressed record");
	if (!splitter->zstd) {
		splitter->zstd = ZSTD_createDStream();
		if (!splitter->zstd || window_init(&splitter->output) < 0)
			return error_no_memory(err);
	}
	splitter->compressed = (ZSTD_inBuffer){ .src = payload, .size = size };
	splitter->compressed_offset = raw->offset;

	const int rc = verify(splitter, raw, err);
	splitter->may_have_output = rc == 0 && size > 0;
	return rc;
}

/* Whether a plain record is really a compressed record or a FINISHED_ROUND whose header was damaged. */
static bool has_damaged_header(const struct raw_record *raw)
{
	const struct perf_event_header *header = &raw->header;
	struct checksum checksum;

	if (header->type == RECORD_FINISHED_ROUND)
		return header->misc || header->size != HEADER_BYTES;
	if (header->size == HEADER_BYTES)
		return header->type != RECORD_FILLER && header->type != RECORD_FINISHED_INIT;
	return checksum_parse(raw->bytes + HEADER_BYTES, header->size - HEADER_BYTES, &checksum);
}

int splitter_next(struct splitter *splitter, struct raw_record *out, struct error *err)
{
	for (;;) {
		int rc = splitter->zstd ? next_decompressed(splitter, out, err) : 0;

		if (rc != 0)
			return rc;
		rc = next_stored(splitter, out, err);
		if (rc <= 0 || LIKELY(out->header.type == PERF_RECORD_SAMPLE))
			return rc;
		if (!is_compressed(&out->header))
			return splitter->has_checksums && has_damaged_header(out)
				       ? read_error_from_code(err, -EBADMSG, splitter->name, out->offset,
							      "a record's header")
				       : 1;
		rc = begin_compressed(splitter, out, err);
		if (rc < 0)
			return rc;
	}
}
