#include "io/format/record.h"

#include <assert.h>
#include <limits.h>

#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)
#define FIXED_MAX_BYTES 512
#define TRAILER_MAX_BYTES 48

size_t record_trailer_size(uint64_t sample_type)
{
	return 8 * (size_t)__builtin_popcountll(sample_type & TRAILER_FIELDS);
}

bool record_trailer_read(const struct perf_event_header *record, uint64_t sample_type, struct record_trailer *out)
{
	const size_t size = record_trailer_size(sample_type);

	*out = (struct record_trailer){ 0 };
	if (record->size < sizeof(*record) + size)
		return false;

	const uint8_t *at = (const uint8_t *)record + record->size - size;
	if (sample_type & PERF_SAMPLE_TID) {
		out->pid = load_u32(at);
		out->tid = load_u32(at + 4);
		at += 8;
	}
	if (sample_type & PERF_SAMPLE_TIME) {
		out->time_ns = load_u64(at);
		at += 8;
	}
	if (sample_type & PERF_SAMPLE_ID) {
		out->id = load_u64(at);
		at += 8;
	}
	if (sample_type & PERF_SAMPLE_STREAM_ID)
		at += 8;
	if (sample_type & PERF_SAMPLE_CPU) {
		out->cpu = load_u32(at);
		at += 8;
	}
	if (sample_type & PERF_SAMPLE_IDENTIFIER)
		out->id = load_u64(at);
	return true;
}

static uint8_t *put_field(uint8_t *to, bool present, const void *eight_bytes)
{
	if (!present)
		return to;
	memcpy(to, eight_bytes, 8);
	return to + 8;
}

void record_trailer_write(void *to, uint64_t sample_type, const struct record_trailer *trailer)
{
	const uint32_t task[] = { trailer->pid, trailer->tid };
	const uint32_t cpu[] = { trailer->cpu, 0 };
	uint8_t *at = to;

	at = put_field(at, sample_type & PERF_SAMPLE_TID, task);
	at = put_field(at, sample_type & PERF_SAMPLE_TIME, &trailer->time_ns);
	at = put_field(at, sample_type & PERF_SAMPLE_ID, &trailer->id);
	at = put_field(at, sample_type & PERF_SAMPLE_STREAM_ID, &trailer->id);
	at = put_field(at, sample_type & PERF_SAMPLE_CPU, cpu);
	put_field(at, sample_type & PERF_SAMPLE_IDENTIFIER, &trailer->id);
}

void record_set_time(struct perf_event_header *record, uint64_t sample_type, uint64_t time_ns)
{
	struct record_trailer trailer;

	if (!record_trailer_read(record, sample_type, &trailer))
		return;
	trailer.time_ns = time_ns;
	record_trailer_write((uint8_t *)record + record->size - record_trailer_size(sample_type), sample_type,
			     &trailer);
}

const char *record_string(const struct perf_event_header *record, size_t offset)
{
	if (offset >= record->size)
		return NULL;

	const char *text = (const char *)record + offset;
	return memchr(text, 0, record->size - offset) ? text : NULL;
}

int record_emit(const struct record_sink *sink, const struct perf_event_header *fixed, size_t fixed_size,
		const char *name)
{
	union {
		struct perf_event_header header;
		_Alignas(8) uint8_t bytes[FIXED_MAX_BYTES + PATH_MAX + 8 + TRAILER_MAX_BYTES];
	} record;
	size_t size = fixed_size;

	assert(fixed_size <= FIXED_MAX_BYTES && fixed_size % 8 == 0);
	memcpy(record.bytes, fixed, fixed_size);
	if (name) {
		const size_t length = strnlen(name, PATH_MAX - 1);
		const size_t padded = align_up(length + 1, 8);

		store_u64(record.bytes + size + padded - 8, 0);
		memcpy(record.bytes + size, name, length);
		size += padded;
	}
	if (fixed->type < RECORD_USER_TYPE_START) {
		record_trailer_write(record.bytes + size, sink->sample_type, &sink->trailer);
		size += record_trailer_size(sink->sample_type);
	}
	record.header.size = (uint16_t)size;
	return sink->take(sink->context, &record.header);
}
