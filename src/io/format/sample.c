#include "io/format/sample.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

/* Steps over count items and returns the first, or NULL if they are not all there. */
static inline const uint8_t *take(struct cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *start = cursor->at;

	if (count > UINT16_MAX || count * item_size > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += count * item_size;
	cursor->left -= count * item_size;
	return start;
}

static inline uint64_t take_u64(struct cursor *cursor)
{
	const uint8_t *at = take(cursor, 1, 8);

	return at ? load_u64(at) : 0;
}

static inline uint32_t take_u32(struct cursor *cursor)
{
	const uint8_t *at = take(cursor, 1, 4);

	return at ? load_u32(at) : 0;
}

struct read_layout read_layout_of(uint64_t read_format)
{
	const size_t times = 8 * (size_t)__builtin_popcountll(read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
									     PERF_FORMAT_TOTAL_TIME_RUNNING));
	const bool group = read_format & PERF_FORMAT_GROUP;
	struct read_layout layout = { .first = group ? 8 + times : 0, .size = (group ? 16 : 8) + times };

	if (read_format & PERF_FORMAT_ID) {
		layout.id = layout.size;
		layout.size += 8;
	}
	if (read_format & READ_FORMAT_LOST) {
		layout.lost = layout.size;
		layout.size += 8;
	}
	layout.stride = layout.size - layout.first;
	return layout;
}

static void take_read_values(struct cursor *cursor, uint64_t read_format, struct sample *out)
{
	const struct read_layout layout = read_layout_of(read_format);
	const uint8_t *start = cursor->at;
	uint64_t members = 1;

	if (read_format & PERF_FORMAT_GROUP) {
		members = take_u64(cursor);
		take(cursor, 1, layout.first - 8);
	}
	take(cursor, members, layout.stride);
	out->read_values = start;
	out->read_size = (size_t)(cursor->at - start);
}

static void take_fixed_fields(struct cursor *cursor, uint64_t type, struct sample *out)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		out->id = take_u64(cursor);
	if (type & PERF_SAMPLE_IP)
		out->ip = take_u64(cursor);
	if (type & PERF_SAMPLE_TID) {
		out->pid = take_u32(cursor);
		out->tid = take_u32(cursor);
	}
	if (type & PERF_SAMPLE_TIME)
		out->time_ns = take_u64(cursor);
	if (type & PERF_SAMPLE_ADDR)
		out->address = take_u64(cursor);
	if (type & PERF_SAMPLE_ID)
		out->id = take_u64(cursor);
	if (type & PERF_SAMPLE_STREAM_ID)
		take_u64(cursor);
	if (type & PERF_SAMPLE_CPU) {
		out->cpu = take_u32(cursor);
		take_u32(cursor);
	}
	if (type & PERF_SAMPLE_PERIOD)
		out->period = take_u64(cursor);
}

static void skip_branches(struct cursor *cursor, uint64_t branch_type)
{
	const uint64_t count = take_u64(cursor);

	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		take_u64(cursor);
	take(cursor, count, sizeof(struct perf_branch_entry) + (branch_type & BRANCH_COUNTERS ? 8 : 0));
}

/* In two halves: gcc clears the whole with `rep stos`, which takes longer to start than all the parsing takes. */
static inline void clear(struct sample *sample)
{
	const size_t half = sizeof(*sample) / 2;

	memset(sample, 0, half);
	memset((uint8_t *)sample + half, 0, sizeof(*sample) - half);
}

bool sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *record, struct sample *out)
{
	struct cursor cursor = { .at = (const uint8_t *)(record + 1),
				 .left = sub_or_zero(record->size, sizeof(*record)) };
	const uint64_t type = attr->sample_type;

	clear(out);
	take_fixed_fields(&cursor, type, out);
	if (type & PERF_SAMPLE_READ)
		take_read_values(&cursor, attr->read_format, out);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		out->callchain_count = take_u64(&cursor);
		out->callchain = take(&cursor, out->callchain_count, 8);
	}
	if (type & PERF_SAMPLE_RAW) {
		out->raw_size = take_u32(&cursor);
		out->raw = take(&cursor, out->raw_size, 1);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&cursor, attr->branch_sample_type);
	if ((type & PERF_SAMPLE_REGS_USER) && take_u64(&cursor) != PERF_SAMPLE_REGS_ABI_NONE)
		out->registers = take(&cursor, (uint64_t)__builtin_popcountll(attr->sample_regs_user), 8);
	if (type & PERF_SAMPLE_STACK_USER) {
		out->stack_size = take_u64(&cursor);
		out->stack = take(&cursor, out->stack_size, 1);
		if (out->stack_size)
			out->stack_used = min_u64(take_u64(&cursor), out->stack_size);
	}
	return !cursor.overrun;
}
