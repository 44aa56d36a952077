/* The tables only suggest: every match is checked against the bytes, so a colliding entry just costs room. */
#include "io/compress/matcher.h"

#include "io/compress/words.h"

#include <stdlib.h>

#define MODEL_BITS 10
#define BLOCK_INPUT_BYTES (120 * KIB) /* below zstd's 128 KiB; a sequence covers 4 of them at least */

/* In a sample. */
#define ID_OFFSET 8
#define IP_OFFSET 16
#define FIELD_OFFSET 64 /* of a tracepoint's usual sample: the task, then the first fields */
#define FIRST_CHAIN_OFFSET 48
#define LAST_CHAIN_OFFSET 96

/* A record of VECTOR_BYTES at least, after another such. */
struct model {
	uint64_t header; /* 0 in an empty slot */
	const uint8_t *record;
	const uint8_t *tail; /* the end of the record before, less VECTOR_BYTES */
	uint64_t start;
};

struct matcher {
	struct block_coder *coder;
	bool wide;
	uint64_t next_start; /* records are placed by a count of bytes that goes on from frame to frame */
	size_t chain_offset; /* in the last sample that had a call chain */

	/* The last record of each key. Those with call chains are only in by_fields, under keys of their own. */
	struct model by_event[1 << MODEL_BITS];
	struct {
		struct model by_fields[2][1 << MODEL_BITS];
		struct word_tables words;
	} rare;

	struct sequence sequences[BLOCK_INPUT_BYTES / 4 + 2];
	struct sequence *turns[BLOCK_INPUT_BYTES / WORD_BYTES + 2]; /* after a NULL; one for each word at most */
	uint8_t literals[BLOCK_INPUT_BYTES + WORD_BYTES];
};

_Static_assert(sizeof(struct matcher) + 16 * KIB <= MATCHER_MEMORY_BYTES, "the header gives its size");
_Static_assert(BLOCK_INPUT_BYTES / 4 + 2 <= BLOCK_MAX_SEQUENCES, "a block holds them all");

struct matcher *matcher_create(bool wide)
{
	struct matcher *matcher = malloc(sizeof(*matcher));

	if (!matcher)
		return NULL;
	matcher->wide = wide;
	matcher->next_start = UINT32_MAX;
	matcher->coder = block_coder_create();
	if (matcher->coder)
		return matcher;
	free(matcher);
	return NULL;
}

void matcher_destroy(struct matcher *matcher)
{
	if (matcher)
		free(matcher->coder);
	free(matcher);
}

static ALWAYS_INLINE uint16_t size_of(const uint8_t *record)
{
	return ((const struct perf_event_header *)(const void *)record)->size;
}

static ALWAYS_INLINE uint64_t event_of(const uint8_t *record)
{
	return load_u64(record) + load_u64(record + ID_OFFSET);
}

/* Returns what was in the slot; one of an earlier frame is returned as empty. */
static ALWAYS_INLINE struct model replace(const struct matcher *matcher, struct model *table, uint64_t key,
					  const struct model *with)
{
	struct model last = table[slot_of(key, MODEL_BITS)];

	table[slot_of(key, MODEL_BITS)] = *with;
	last.header = last.start >= matcher->rare.words.frame_start ? last.header : 0;
	return last;
}

/* A chain is a count, then a mark such as PERF_CONTEXT_USER. */
static bool has_chain_at(const uint8_t *record, size_t offset)
{
	return offset < size_of(record) && load_u64(record + offset) >= PERF_CONTEXT_MAX &&
	       load_u64(record + offset - WORD_BYTES) <= (size_of(record) - offset) / WORD_BYTES;
}

static bool has_chain(struct matcher *matcher, const uint8_t *record)
{
	size_t offset = FIRST_CHAIN_OFFSET;

	if (has_chain_at(record, matcher->chain_offset))
		return true;
	while (offset <= LAST_CHAIN_OFFSET && !has_chain_at(record, offset))
		offset += WORD_BYTES;
	matcher->chain_offset = offset <= LAST_CHAIN_OFFSET ? offset : matcher->chain_offset;
	return offset <= LAST_CHAIN_OFFSET;
}

/* Finds a record of the same header and call chain, or else one for what precedes the chain's addresses. */
static size_t find_chain_model(struct matcher *matcher, const struct model *self, struct model *model)
{
	const uint8_t *record = self->record;
	const size_t frames = matcher->chain_offset + WORD_BYTES;
	const size_t bytes = WORD_BYTES * sub_or_zero(load_u64(record + frames - 2 * WORD_BYTES), 1);
	const struct model last = replace(matcher, matcher->rare.by_fields[1],
					  (word_at(record, 0) << 16) + load_u64(record + ID_OFFSET), self);

	if (bytes) {
		*model = replace(matcher, matcher->rare.by_fields[0],
				 event_of(record) + words_key(record + frames, bytes), self);
		if (model->header == self->header && !memcmp(record + frames, model->record + frames, bytes))
			return size_of(record);
	}
	*model = last;
	return last.header && load_u32(last.record) == load_u32(record) && size_of(last.record) >= frames ? frames : 0;
}

/* Looks for a better model: one with the same first field, such as a system call's number, and the same second. */
static ALWAYS_INLINE void prefer_same_fields(struct matcher *matcher, const struct model *self, struct model *model)
{
	const uint8_t *record = self->record;
	uint64_t key = event_of(record);

	for (size_t i = 0, at = FIELD_OFFSET; i < 2 && at < size_of(record); i++, at += WORD_BYTES) {
		key = key * GOLDEN_RATIO + load_u64(record + at);

		const struct model other = replace(matcher, matcher->rare.by_fields[i], key, self);
		if (other.header == self->header && load_u64(other.record + at) == load_u64(record + at))
			*model = other;
	}
}

static size_t find_model(struct matcher *matcher, const struct model *self, struct model *model)
{
	*model = replace(matcher, matcher->by_event, event_of(self->record), self);
	prefer_same_fields(matcher, self, model);
	return model->header == self->header ? size_of(self->record) : 0;
}

/* For any record. `self` has no tail unless it could be a model. Returns whether it has a call chain. */
static ALWAYS_INLINE bool parse_any(struct matcher *matcher, struct parse *parse, differ_function differing,
				    const struct model *self, const uint8_t *end_of_last)
{
	const struct place place = { self->record, (uint32_t)self->start, 0, size_of(self->record) };
	const bool is_chain = self->tail && has_chain(matcher, self->record);
	struct model model;
	const size_t compared = !self->tail ? 0
				: is_chain  ? find_chain_model(matcher, self, &model)
					    : find_model(matcher, self, &model);

	if (compared) {
		parse_turn(parse, differing, self->tail, model.tail, (uint32_t)(self->start - model.start));
		parse_against(parse, differing, self->record, model.record, (ptrdiff_t)compared);
	} else {
		parse_end_match(parse, end_of_last);
	}
	if (compared && is_chain) /* which starts with the sample's own address */
		words_note(&matcher->rare.words, place, IP_OFFSET);
	if (compared < place.after)
		words_parse(&matcher->rare.words, parse, place, compared);
	parse->match -= place.after;
	return is_chain;
}

/* Where the parse has got to. */
struct cursor {
	struct parse parse;
	const struct perf_event_header *const *next, *const *end;
	const uint8_t *end_of_last;
	uint64_t start, limit; /* the next record's start; the block's end at most */
};

/*
 * The usual case, which is kept apart to have the registers to itself: parses records for as long as the last one of
 * their event has the same header. The record before must be of VECTOR_BYTES at least.
 */
static ALWAYS_INLINE void parse_usual(struct matcher *matcher, struct cursor *cursor, differ_function differing)
{
	const struct perf_event_header *const *next = cursor->next;
	const uint8_t *tail = cursor->end_of_last - VECTOR_BYTES;
	struct parse parse = cursor->parse;
	uint64_t start = cursor->start;

	for (; next + RECORD_LIST_AHEAD < cursor->end; next++) {
		const uint8_t *record = (const void *)*next;
		const uint16_t size = size_of(record);

		prefetch_record(next[RECORD_LIST_AHEAD]);
		if (UNLIKELY(size < VECTOR_BYTES || start + size > cursor->limit))
			break;

		const struct model self = { load_u64(record), record, tail, start };
		struct model *slot = &matcher->by_event[slot_of(event_of(record), MODEL_BITS)];
		struct model model = *slot;
		if (UNLIKELY(model.header != self.header))
			break;
		*slot = self;
		if (UNLIKELY(size > FIELD_OFFSET &&
			     load_u64(model.record + FIELD_OFFSET) != load_u64(record + FIELD_OFFSET)))
			prefer_same_fields(matcher, &self, &model);
		parse_turn(&parse, differing, tail, model.tail, (uint32_t)(start - model.start));
		start += size;
		parse_against(&parse, differing, record, model.record, size);
		parse.match -= size;
		tail = record + size - VECTOR_BYTES;
	}
	*cursor = (struct cursor){ parse, next, cursor->end, tail + VECTOR_BYTES, start, cursor->limit };
}

NEVER_INLINE static void parse_usual_anywhere(struct matcher *matcher, struct cursor *cursor)
{
	parse_usual(matcher, cursor, differing_bytes);
}

WIDE_VECTORS NEVER_INLINE static void parse_usual_wide(struct matcher *matcher, struct cursor *cursor)
{
	parse_usual(matcher, cursor, differing_bytes_wide);
}

/* Takes as many records as suit one block. */
static ALWAYS_INLINE struct block parse_block(struct matcher *matcher, struct cursor *cursor, differ_function differing)
{
	matcher->sequences[0].literal_bytes = 0;
	cursor->parse = (struct parse){ matcher->sequences, matcher->literals, 0, 0, matcher->turns };
	matcher->turns[0] = NULL;
	cursor->limit = cursor->start + BLOCK_INPUT_BYTES;
	while (cursor->next < cursor->end && cursor->start + (*cursor->next)->size <= cursor->limit) {
		const uint8_t *record = (const void *)*cursor->next;
		const bool has_tail = cursor->start > matcher->rare.words.frame_start &&
				      cursor->next[-1]->size >= VECTOR_BYTES && size_of(record) >= VECTOR_BYTES;
		const struct model self = { load_u64(record), record,
					    has_tail ? cursor->end_of_last - VECTOR_BYTES : NULL, cursor->start };

		const bool is_chain = parse_any(matcher, &cursor->parse, differing, &self, cursor->end_of_last);
		cursor->next++;
		cursor->start += size_of(record);
		cursor->end_of_last = record + size_of(record);
		if (size_of(record) >= VECTOR_BYTES && !is_chain)
			(matcher->wide ? parse_usual_wide : parse_usual_anywhere)(matcher, cursor);
	}
	parse_end_match(&cursor->parse, cursor->end_of_last);
	block_name_offsets(matcher->coder, matcher->turns + 1,
			   (size_t)(cursor->parse.turn - matcher->turns) -
				   (*cursor->parse.turn == cursor->parse.sequence));
	return (struct block){ matcher->literals,	    (size_t)(cursor->parse.literal - matcher->literals),
			       matcher->sequences,	    (size_t)(cursor->parse.sequence - matcher->sequences),
			       cursor->next == cursor->end, matcher->wide };
}

WIDE_VECTORS static struct block parse_block_wide(struct matcher *matcher, struct cursor *cursor)
{
	return parse_block(matcher, cursor, differing_bytes_wide);
}

size_t matcher_compress(struct matcher *matcher, struct record_list input, uint8_t *out, size_t room)
{
	struct cursor cursor = { .next = input.records,
				 .end = input.records + input.count,
				 .end_of_last = (const void *)*input.records };
	size_t used = block_begin_frame(matcher->coder, input.bytes, out, room);

	memset(matcher->by_event, 0, sizeof(matcher->by_event));
	/* To clear these for each frame would take a twentieth of its time. */
	if (matcher->next_start + input.bytes > UINT32_MAX) {
		memset(&matcher->rare, 0, sizeof(matcher->rare));
		matcher->next_start = 1;
	}
	cursor.start = matcher->rare.words.frame_start = (uint32_t)matcher->next_start;
	matcher->next_start += input.bytes;
	matcher->chain_offset = FIRST_CHAIN_OFFSET;
	while (used && cursor.next < cursor.end) {
		const struct block block = matcher->wide ? parse_block_wide(matcher, &cursor)
							 : parse_block(matcher, &cursor, differing_bytes);
		const size_t size = block_write(matcher->coder, &block, out + used, room - used);

		used = size ? used + size : 0;
	}
	return used;
}
