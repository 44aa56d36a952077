#include "symbol/jit/jitdump.h"

#include "io/read/cursor.h"

#define MAGIC 0x4A695444U
#define HEADER_BYTES 40
#define FLAG_ARCH_TIMESTAMP 1U
#define PREFIX_BYTES 16 /* type, size and time */
#define LOAD_BYTES 56	/* before the name */
#define MOVE_BYTES 64

enum {
	CODE_LOAD,
	CODE_MOVE
};

/* Each parser returns the size of what it took, or 0 if that is cut or damaged. */
static uint32_t parse_header(struct jitdump *dump, struct data_cursor cursor)
{
	if (cursor.left < HEADER_BYTES)
		return 0;
	cursor.swapped = dump->swapped = load_u32(cursor.at) != MAGIC;

	const uint32_t magic = cursor_u32(&cursor);
	cursor_u32(&cursor); /* the version */

	const uint32_t size = cursor_u32(&cursor);
	cursor_bytes(&cursor, 12); /* machine, padding and pid */
	dump->header_ns = cursor_u64(&cursor);
	dump->counts_cycles = cursor_u64(&cursor) & FLAG_ARCH_TIMESTAMP;
	dump->is_damaged = magic != MAGIC || size < HEADER_BYTES;
	return dump->is_damaged ? 0 : size;
}

static bool try_shift(struct jitdump *dump, const struct dump_clock *clock, uint64_t time_ns, uint64_t shift_ns)
{
	dump->shift_ns = shift_ns;
	return time_ns + shift_ns >= clock->earliest_ns && time_ns + shift_ns <= clock->latest_ns;
}

static bool choose_clock(struct jitdump *dump, const struct dump_clock *clock, uint64_t first_ns)
{
	if (dump->counts_cycles || !first_ns)
		return false;
	for (; dump->choice < clock->shift_count; dump->choice++) {
		if (try_shift(dump, clock, first_ns, clock->shifts_ns[dump->choice]))
			return true;
	}
	/* V8 and Python stamp the header by another clock than the records. */
	return clock->mapped_ns && dump->header_ns <= first_ns &&
	       try_shift(dump, clock, first_ns, clock->mapped_ns - dump->header_ns);
}

static void print_time(struct jitdump *dump, const struct dump_clock *clock, uint64_t time_ns, struct buf *out)
{
	if (!dump->has_chosen_clock)
		dump->has_times = choose_clock(dump, clock, time_ns);
	dump->has_chosen_clock = true;
	if (dump->choice < clock->shift_count)
		dump->shift_ns = clock->shifts_ns[dump->choice];
	if (dump->has_times)
		perf_map_print_time(out, time_ns + dump->shift_ns, time_ns + dump->shift_ns);
}

static uint32_t parse_record(struct jitdump *dump, const struct dump_clock *clock, struct data_cursor cursor,
			     struct buf *out)
{
	const uint32_t type = cursor_u32(&cursor), size = cursor_u32(&cursor);
	const uint64_t time_ns = cursor_u64(&cursor);

	if (cursor.overrun)
		return 0;
	dump->is_damaged = size < (type == CODE_LOAD ? LOAD_BYTES : type == CODE_MOVE ? MOVE_BYTES : PREFIX_BYTES);
	if (dump->is_damaged)
		return 0;
	if (type != CODE_LOAD && type != CODE_MOVE)
		return size;
	cursor_bytes(&cursor, 16); /* pid, tid and vma */

	const uint64_t old_start = type == CODE_MOVE ? cursor_u64(&cursor) : 0;
	const uint64_t start = cursor_u64(&cursor), code_bytes = cursor_u64(&cursor);
	cursor_u64(&cursor); /* the index */
	if (cursor.overrun)
		return 0;
	if (type == CODE_MOVE) {
		print_time(dump, clock, time_ns, out);
		perf_map_print_move(out, old_start, start, code_bytes);
		return size;
	}

	const size_t room = min_u64(size - LOAD_BYTES, PERF_MAP_LINE_BYTES);
	const size_t length = strnlen((const char *)cursor.at, min_u64(room, cursor.left));
	if (length == cursor.left && length < room)
		return 0;
	print_time(dump, clock, time_ns, out);
	perf_map_print_code(out, start, code_bytes, (const char *)cursor.at, length);
	return size;
}

void jitdump_parse(struct jitdump *dump, const struct dump_clock *clock, const uint8_t *bytes, size_t size,
		   struct buf *out)
{
	for (uint64_t at = 0; at < size && !dump->is_damaged;) {
		const struct data_cursor cursor = { .at = bytes + at, .left = size - at, .swapped = dump->swapped };
		const uint32_t taken =
			dump->offset ? parse_record(dump, clock, cursor, out) : parse_header(dump, cursor);

		if (!taken)
			return;
		at += taken;
		dump->offset += taken;
	}
}
