#define ZSTD_STATIC_LINKING_ONLY /* see matcher_is_usable() */
#include "io/write/matcher.h"

#include "base/arch.h"
#include "io/record.h"

#include <errno.h>
#include <stdlib.h>

/* Earlier releases have faults in this interface, or lack it. */
#define HAVE_SEQUENCES (ZSTD_VERSION_NUMBER >= 10504)

#define SLOT_BITS 12
#define MAX_SEQUENCES (96 * KIB) /* one for every 11 bytes of a full chunk */

struct matcher {
	uint32_t by_event[1 << SLOT_BITS], by_field[1 << SLOT_BITS]; /* where the last such record starts */
#if HAVE_SEQUENCES
	ZSTD_Sequence sequences[MAX_SEQUENCES];
#endif
};

_Static_assert(sizeof(struct matcher) <= MATCHER_MAX_BYTES, "the header gives its size");

bool matcher_is_usable(void)
{
	return HAVE_SEQUENCES && ZSTD_versionNumber() == ZSTD_VERSION_NUMBER;
}

struct matcher *matcher_create(void)
{
	return matcher_is_usable() ? malloc(sizeof(struct matcher)) : NULL;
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

/* The bytes from `literals` to `match` are to be stored. Those from there on equal the ones `offset` before them. */
struct parse {
	ZSTD_Sequence *next;
	uint32_t literals, match, offset;
};

/* A match that is too short to be worth a sequence joins the literals. */
static inline void end_match(struct parse *parse, uint32_t at)
{
	if (at - parse->match >= MIN_MATCH_BYTES) {
		*parse->next++ = (ZSTD_Sequence){ .offset = parse->offset,
						  .litLength = parse->match - parse->literals,
						  .matchLength = at - parse->match };
		parse->literals = at;
	}
	parse->match = at;
}

static inline void end_block(struct parse *parse, uint32_t at)
{
	end_match(parse, at);
	*parse->next++ = (ZSTD_Sequence){ .litLength = at - parse->literals };
	parse->literals = at;
}

/* Records tend to end alike, so the new offset can often take over the end of the last one, which saves a sequence. */
static inline void change_offset(struct parse *parse, const uint8_t *bytes, uint32_t at, uint32_t offset)
{
	const uint32_t tail = at - parse->match;

	if (tail > TAIL_BYTES || at - offset < TAIL_BYTES ||
	    (uint64_t)differing_bytes(bytes + at - TAIL_BYTES, bytes + at - TAIL_BYTES - offset) >> (TAIL_BYTES - tail))
		end_match(parse, at);
	parse->offset = offset;
}

static inline void compare_record(struct parse *parse, const uint8_t *bytes, uint32_t at, uint32_t end)
{
	for (; at < end; at += STRIDE_BYTES) {
		const uint8_t *here = bytes + at, *model = here - parse->offset;
		uint64_t differ = differing_bytes(here, model) | (uint64_t)differing_bytes(here + 32, model + 32) << 32;

		if (end - at < STRIDE_BYTES)
			differ &= (UINT64_C(1) << (end - at)) - 1;
		while (differ) {
			/* The carry clears the lowest run of ones, and sets the bit after it. */
			const uint64_t carried = differ + (differ & -differ);

			end_match(parse, at + (uint32_t)__builtin_ctzll(differ));
			parse->match = at + (carried ? (uint32_t)__builtin_ctzll(carried) : STRIDE_BYTES);
			differ &= carried;
		}
	}
}

static inline uint32_t replace(uint32_t *table, uint64_t hash, uint32_t at)
{
	const uint32_t last = table[hash >> (64 - SLOT_BITS)];

	table[hash >> (64 - SLOT_BITS)] = at;
	return last;
}

/* Returns where the record to compare with starts. Any earlier place is correct; an unlike one only costs room. */
static inline uint32_t find_model(struct matcher *matcher, enum match_key key, const uint8_t *bytes, uint32_t at)
{
	const uint64_t header = load_u64(bytes + at);
	const uint64_t hash = (header + load_u64(bytes + at + ID_OFFSET)) * GOLDEN_RATIO;
	const uint32_t of_event = replace(matcher->by_event, hash, at);

	if (key != MATCH_BY_FIELD)
		return of_event;

	const uint64_t field = load_u64(bytes + at + FIELD_OFFSET);
	const uint32_t of_field = replace(matcher->by_field, (hash + field) * GOLDEN_RATIO, at);
	const bool alike = load_u64(bytes + of_field) == header && load_u64(bytes + of_field + FIELD_OFFSET) == field;
	return alike ? of_field : of_event;
}

/* Returns the number of sequences, or 0 if they are too many. */
static size_t find_sequences(struct matcher *matcher, enum match_key key, const uint8_t *bytes, uint32_t size)
{
	/* Leaves room for the sequences of the largest record, and for the ends of the remaining blocks. */
	const ZSTD_Sequence *const full =
		matcher->sequences + MAX_SEQUENCES - RECORD_MAX_BYTES / MIN_MATCH_BYTES - size / ZSTD_BLOCKSIZE_MAX - 8;
	struct parse parse = { .next = matcher->sequences };
	uint32_t at = 0, block = 0;

	memset(matcher->by_event, 0, sizeof(matcher->by_event));
	if (key == MATCH_BY_FIELD)
		memset(matcher->by_field, 0, sizeof(matcher->by_field));
	/* Comparisons look beyond a record, so the last one or two are stored as they are. */
	while (size - at >= STRIDE_BYTES) {
		struct perf_event_header header;

		memcpy(&header, bytes + at, sizeof(header));

		const uint32_t end = at + header.size;
		if (UNLIKELY(header.size < sizeof(header) || end > size - STRIDE_BYTES))
			break;
		if (UNLIKELY(parse.next > full))
			return 0;
		if (UNLIKELY(end - block > ZSTD_BLOCKSIZE_MAX))
			end_block(&parse, block = at);

		const uint32_t offset = at - find_model(matcher, key, bytes, at);
		if (offset != parse.offset)
			change_offset(&parse, bytes, at, offset);
		if (LIKELY(at))
			compare_record(&parse, bytes, at, end);
		else
			parse.match = end;
		at = end;
	}
	end_match(&parse, at);
	do {
		block = parse.match = (uint32_t)min_u64((uint64_t)block + ZSTD_BLOCKSIZE_MAX, size);
		end_block(&parse, block);
	} while (block < size);
	return (size_t)(parse.next - matcher->sequences);
}

size_t matcher_compress(struct matcher *matcher, ZSTD_CCtx *context, enum match_key key, const uint8_t *bytes,
			size_t size, uint8_t *out, size_t room)
{
	/* zstd does not notice if there is no room for the frame's header. */
	if (size < STRIDE_BYTES || size > GIB || room < ZSTD_FRAMEHEADERSIZE_MAX)
		return 0;

	const size_t count = find_sequences(matcher, key, bytes, (uint32_t)size);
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
