#define ZSTD_STATIC_LINKING_ONLY /* see matcher_is_usable() */
#include "io/compress/matcher.h"

#include "base/arch.h"
#include "io/format/record.h"

#include <errno.h>
#include <stdlib.h>

/* Earlier releases have faults in this interface, or lack it. */
#define HAVE_SEQUENCES (ZSTD_VERSION_NUMBER >= 10504)

#define SLOT_BITS 12
#define MAX_SEQUENCES (112 * KIB) /* one for every 11 bytes of a full chunk */

struct matcher {
	uint32_t by_event[1 << SLOT_BITS], by_field[1 << SLOT_BITS]; /* where the last such record starts */
#if HAVE_SEQUENCES
	ZSTD_Sequence sequences[MAX_SEQUENCES];
#endif
	bool wide;
};

_Static_assert(sizeof(struct matcher) <= MATCHER_MAX_BYTES, "the header gives its size");

bool matcher_is_usable(void)
{
	return HAVE_SEQUENCES && ZSTD_versionNumber() == ZSTD_VERSION_NUMBER;
}

struct matcher *matcher_create(void)
{
	struct matcher *matcher = matcher_is_usable() ? malloc(sizeof(*matcher)) : NULL;

	if (matcher)
		matcher->wide = arch_has_wide_vectors();
	return matcher;
}

void matcher_forgo_wide_vectors(struct matcher *matcher)
{
	matcher->wide = false;
}

void matcher_destroy(struct matcher *matcher)
{
	free(matcher);
}

#if HAVE_SEQUENCES

#define MIN_MATCH_BYTES 4
#define ID_OFFSET 8
#define FIELD_OFFSET 64 /* in a tracepoint's usual sample: the task, and the low half of the first field */
#define STRIDE_BYTES 64 /* compared at once */
#define TAIL_BYTES 32

/* All that follows is inlined into one function for each key and each way to compare. */
struct method {
	enum match_key key;
	uint32_t (*differing_bytes)(const uint8_t *a, const uint8_t *b);
};

/* The bytes from `literals` to `match` are to be stored. Those from there on equal the ones `offset` before them. */
struct parse {
	ZSTD_Sequence *next;
	size_t literals, match, offset;
	size_t last_record; /* the model for the first of a kind */
};

static ALWAYS_INLINE void add_sequence(struct parse *parse, size_t offset, size_t match, size_t end)
{
	parse->next->offset = (uint32_t)offset;
	parse->next->litLength = (uint32_t)(match - parse->literals);
	parse->next->matchLength = (uint32_t)(end - match);
	parse->next++;
	parse->literals = end;
}

/* A match that is too short to be worth a sequence joins the literals. */
static ALWAYS_INLINE void end_match(struct parse *parse, size_t at)
{
	if (LIKELY(at - parse->match >= MIN_MATCH_BYTES))
		add_sequence(parse, parse->offset, parse->match, at);
	parse->match = at;
}

static ALWAYS_INLINE void end_block(struct parse *parse, size_t at)
{
	end_match(parse, at);
	add_sequence(parse, 0, at, at);
}

/* Records tend to end alike, so the new offset can often take over the end of the last one, which saves a sequence. */
static ALWAYS_INLINE void change_offset(struct parse *parse, struct method method, const uint8_t *bytes, size_t at,
					size_t offset)
{
	size_t from = at;

	if (LIKELY(at - offset >= TAIL_BYTES)) {
		const uint8_t *tail = bytes + at - TAIL_BYTES;
		const uint64_t differ = method.differing_bytes(tail, tail - offset);
		const size_t alike_from = at - TAIL_BYTES + (63 - (size_t)__builtin_clzll(2 * differ + 1));

		if (alike_from < parse->match + MIN_MATCH_BYTES)
			from = max_u64(alike_from, parse->match);
	}
	end_match(parse, from);
	parse->offset = offset;
}

static ALWAYS_INLINE uint64_t compare_stride(const struct parse *parse, struct method method, const uint8_t *here)
{
	const uint8_t *model = here - parse->offset;

	return method.differing_bytes(here, model) | (uint64_t)method.differing_bytes(here + 32, model + 32) << 32;
}

/* Bit N stands for the byte at + N. */
static ALWAYS_INLINE void take_differences(struct parse *parse, size_t at, uint64_t differ)
{
	while (differ) {
		/* The carry clears the lowest run of ones, and sets the bit after it. */
		const uint64_t carried = differ + (differ & -differ);

		end_match(parse, at + (size_t)__builtin_ctzll(differ));
		if (UNLIKELY(!carried)) {
			parse->match = at + STRIDE_BYTES;
			return;
		}
		parse->match = at + (size_t)__builtin_ctzll(carried);
		differ &= carried;
	}
}

static ALWAYS_INLINE void compare_record(struct parse *parse, struct method method, const uint8_t *bytes, size_t at,
					 size_t end)
{
	for (; end - at >= STRIDE_BYTES; at += STRIDE_BYTES)
		take_differences(parse, at, compare_stride(parse, method, bytes + at));
	take_differences(parse, at, compare_stride(parse, method, bytes + at) & ~(UINT64_MAX << (end - at)));
}

static ALWAYS_INLINE size_t replace(uint32_t *table, uint64_t hash, size_t at)
{
	const uint32_t last = table[hash >> (64 - SLOT_BITS)];

	table[hash >> (64 - SLOT_BITS)] = (uint32_t)at;
	return last;
}

/* Returns where the record to compare with starts. Any earlier place is correct; an unlike one only costs room. */
static ALWAYS_INLINE size_t find_model(struct matcher *matcher, enum match_key key, const uint8_t *bytes, size_t at)
{
	const uint64_t header = load_u64(bytes + at);
	const uint64_t hash = (header + load_u64(bytes + at + ID_OFFSET)) * GOLDEN_RATIO;
	const size_t of_event = replace(matcher->by_event, hash, at);

	if (key != MATCH_BY_FIELD)
		return of_event;

	const uint64_t field = load_u64(bytes + at + FIELD_OFFSET);
	const size_t of_field = replace(matcher->by_field, (hash + field) * GOLDEN_RATIO, at);
	const bool alike = load_u64(bytes + of_field) == header && load_u64(bytes + of_field + FIELD_OFFSET) == field;
	return alike ? of_field : of_event;
}

static ALWAYS_INLINE size_t record_end(const uint8_t *bytes, size_t at)
{
	uint16_t size;

	memcpy(&size, bytes + at + offsetof(struct perf_event_header, size), sizeof(size));
	return at + size;
}

static ALWAYS_INLINE bool is_record_within(const uint8_t *bytes, size_t at, size_t limit)
{
	return record_end(bytes, at) >= at + sizeof(struct perf_event_header) && record_end(bytes, at) <= limit;
}

/* Parses the records that end by `limit`. Returns where the next one starts. */
static ALWAYS_INLINE size_t parse_records(struct matcher *matcher, struct parse *parse, struct method method,
					  const uint8_t *bytes, size_t at, size_t limit)
{
	while (is_record_within(bytes, at, limit)) {
		const size_t end = record_end(bytes, at);
		const size_t model = find_model(matcher, method.key, bytes, at);
		const size_t offset = at - (LIKELY(model) ? model : parse->last_record);

		prefetch_for_reading(bytes + at, 0);
		if (offset != parse->offset)
			change_offset(parse, method, bytes, at, offset);
		compare_record(parse, method, bytes, at, end);
		parse->last_record = at;
		at = end;
	}
	return at;
}

/* Returns the number of sequences, or 0 if they are too many. */
static ALWAYS_INLINE size_t find_sequences(struct matcher *matcher, struct method method, const uint8_t *bytes,
					   size_t size)
{
	/* Leaves room for the sequences of one block, and for the ends of the remaining ones. */
	const ZSTD_Sequence *const full = matcher->sequences + MAX_SEQUENCES - ZSTD_BLOCKSIZE_MAX / MIN_MATCH_BYTES -
					  size / ZSTD_BLOCKSIZE_MAX - 8;
	/* Comparisons look beyond a record, so the last one or two are stored as they are. So is the first. */
	const size_t last = size - STRIDE_BYTES;
	size_t at = min_u64(record_end(bytes, 0), last), block = 0;
	struct parse parse = { .next = matcher->sequences, .match = at };

	memset(matcher->by_event, 0, sizeof(matcher->by_event));
	if (method.key == MATCH_BY_FIELD)
		memset(matcher->by_field, 0, sizeof(matcher->by_field));
	for (;;) {
		at = parse_records(matcher, &parse, method, bytes, at, min_u64(block + ZSTD_BLOCKSIZE_MAX, last));
		if (!is_record_within(bytes, at, last))
			break;
		if (parse.next > full)
			return 0;
		end_block(&parse, block = at);
	}
	end_match(&parse, at);
	do {
		block = parse.match = min_u64(block + ZSTD_BLOCKSIZE_MAX, size);
		end_block(&parse, block);
	} while (block < size);
	return (size_t)(parse.next - matcher->sequences);
}

static size_t find_anywhere(struct matcher *matcher, enum match_key key, const uint8_t *bytes, size_t size)
{
	return find_sequences(matcher, (struct method){ key, differing_bytes }, bytes, size);
}

WIDE_VECTORS static size_t find_wide(struct matcher *matcher, enum match_key key, const uint8_t *bytes, size_t size)
{
	if (key == MATCH_BY_FIELD)
		return find_sequences(matcher, (struct method){ MATCH_BY_FIELD, differing_bytes_wide }, bytes, size);
	return find_sequences(matcher, (struct method){ MATCH_BY_EVENT, differing_bytes_wide }, bytes, size);
}

size_t matcher_compress(struct matcher *matcher, ZSTD_CCtx *context, enum match_key key, const uint8_t *bytes,
			size_t size, uint8_t *out, size_t room)
{
	/* zstd does not notice if there is no room for the frame's header. */
	if (size < STRIDE_BYTES || size > GIB || room < ZSTD_FRAMEHEADERSIZE_MAX)
		return 0;

	const size_t count = (matcher->wide ? find_wide : find_anywhere)(matcher, key, bytes, size);
	if (!count)
		return 0;
	ZSTD_CCtx_setParameter(context, ZSTD_c_blockDelimiters, ZSTD_sf_explicitBlockDelimiters);
	ZSTD_CCtx_setParameter(context, ZSTD_c_searchForExternalRepcodes, ZSTD_ps_enable);
	ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, MIN_MATCH_BYTES);
	ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);     /* it is cleared, but never used */
	ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, ZSTD_WINDOWLOG_MAX); /* zstd lowers it to the size */

	const size_t packed = ZSTD_compressSequences(context, out, room, matcher->sequences, count, bytes, size);
	return ZSTD_isError(packed) ? 0 : packed;
}

#else

size_t matcher_compress(struct matcher *matcher, ZSTD_CCtx *context, enum match_key key, const uint8_t *bytes,
			size_t size, uint8_t *out, size_t room)
{
	(void)matcher, (void)context, (void)key, (void)bytes, (void)size, (void)out, (void)room;
	return 0;
}

#endif
