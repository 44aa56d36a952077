/* The tables only suggest: every match is checked against the bytes, so a stale or colliding entry just costs room. */
#include "io/compress/matcher.h"

#include "io/compress/block.h"

#include <stdlib.h>

#define TABLE_BITS 12
#define VECTOR_BYTES 32
#define WORD_BYTES 8
#define LONG_KEY_WORDS 8
#define FULL_BLOCK_BYTES (40 * KIB) /* of output, taking a sequence for 4 bytes; see FRAME_SAFE_BYTES */

/* In a sample. */
#define ID_OFFSET 8
#define IP_OFFSET 16
#define FIELD_OFFSET 64 /* of a tracepoint's usual sample: the task, then the first fields */
#define FIRST_CHAIN_OFFSET 48
#define LAST_CHAIN_OFFSET 96

struct place {
	uint16_t record, offset; /* offset 0 stands for none */
};

struct matcher {
	struct block_coder coder;
	/* Where each key was last seen. Record 0 stands for none. */
	struct {
		uint16_t by_event[1 << TABLE_BITS], by_field[1 << TABLE_BITS], by_fields[1 << TABLE_BITS];
		struct place by_words[1 << TABLE_BITS], by_word[1 << TABLE_BITS], by_region[1 << TABLE_BITS];
	} last;
	uint32_t starts[MATCHER_MAX_RECORDS]; /* each record's offset in the frame's content */
	union sequence sequences[(FULL_BLOCK_BYTES + RECORD_MAX_BYTES) / 4 + 2];
	uint8_t literals[FULL_BLOCK_BYTES + RECORD_MAX_BYTES + 2 * WORD_BYTES];
};

_Static_assert(sizeof(struct matcher) <= MATCHER_MEMORY_BYTES, "the header gives its size");
_Static_assert(ARRAY_SIZE(((struct matcher *)0)->sequences) <= BLOCK_MAX_SEQUENCES, "a block holds them all");

/*
 * A match is always open. The bytes from `match` on equal those `offset` before them, as far as they have been looked
 * at. `match` counts from the start of the current record, and is negative if the match began in an earlier one.
 */
struct parse {
	union sequence *sequence;
	uint8_t *literal, *first_literal; /* the next, and the first that no sequence has taken */
	ptrdiff_t match;
	uint32_t offset;
};

struct matcher *matcher_create(void)
{
	struct matcher *matcher = malloc(sizeof(*matcher));

	if (matcher)
		block_coder_init(&matcher->coder);
	return matcher;
}

static ALWAYS_INLINE uint64_t word_at(const void *record, size_t offset)
{
	return le64toh(load_u64((const uint8_t *)record + offset));
}

static ALWAYS_INLINE size_t slot_of(uint64_t key)
{
	return key * GOLDEN_RATIO >> (64 - TABLE_BITS);
}

/* Ends the match at `from`, stores the bytes from there, and opens a match at `to`. None may be read from `end` on. */
static ALWAYS_INLINE void add_literals(struct parse *parse, const uint8_t *record, ptrdiff_t from, ptrdiff_t to,
				       ptrdiff_t end)
{
	if (LIKELY(from - parse->match >= BLOCK_MIN_MATCH_BYTES)) {
		parse->sequence->literal_bytes = (uint32_t)(parse->literal - parse->first_literal);
		parse->sequence->match_bytes = (uint32_t)(from - parse->match);
		parse->sequence->offset = parse->offset;
		parse->sequence++;
		parse->first_literal = parse->literal;
	} else {
		from = parse->match;
	}
	if (LIKELY(to - from <= WORD_BYTES)) {
		const ptrdiff_t word = from < end - WORD_BYTES ? from : end - WORD_BYTES;

		store_u64(parse->literal, htole64(word_at(record + word, 0) >> (from - word) % WORD_BYTES * 8));
	} else {
		memcpy(parse->literal, record + from, (size_t)(to - from));
	}
	parse->literal += to - from;
	parse->match = to;
}

/* Between two records. */
static ALWAYS_INLINE void end_match(struct parse *parse, const uint8_t *end_of_last)
{
	add_literals(parse, end_of_last, 0, 0, 0);
}

/* Bit N is set if the bytes at `at` + N differ, for up to VECTOR_BYTES of them before `size`. */
static ALWAYS_INLINE uint64_t differing_from(const uint8_t *a, const uint8_t *b, size_t at, size_t size)
{
	const size_t from = min_u64(at, size - VECTOR_BYTES);

	return (uint64_t)differing_bytes(a + from, b + from) >> (at - from);
}

static ALWAYS_INLINE void compare(struct parse *parse, const uint8_t *record, const uint8_t *model, size_t size)
{
	for (size_t at = 0; at < size; at += 64) {
		uint64_t differ = differing_from(record, model, at, size) |
				  differing_from(record, model, at + VECTOR_BYTES, size) << VECTOR_BYTES;

		while (differ) {
			/* The carry clears the lowest run of ones, and sets the bit after it. */
			const uint64_t carried = differ + (differ & -differ);

			add_literals(parse, record, (ptrdiff_t)at + __builtin_ctzll(differ),
				     (ptrdiff_t)at + (LIKELY(carried) ? __builtin_ctzll(carried) : 64),
				     (ptrdiff_t)size);
			differ &= carried;
		}
	}
}

/* Makes `here` the last place of the key. Returns how many bytes from the place before equal those from here. */
static ALWAYS_INLINE size_t look_up(struct place *table, uint64_t key, struct record_list input, struct place here,
				    size_t skip, struct place *found)
{
	*found = table[slot_of(key)];
	table[slot_of(key)] = here;

	const struct perf_event_header *record = input.records[here.record], *model = input.records[found->record];
	const size_t most = found->offset ? min_u64(record->size - here.offset, model->size - found->offset) : 0;
	uint64_t ignored = (UINT64_C(1) << skip * 8) - 1;

	for (size_t length = 0; length < most; length += WORD_BYTES, ignored = 0) {
		const uint64_t differ =
			(word_at(record, here.offset + length) ^ word_at(model, found->offset + length)) & ~ignored;

		if (differ)
			return length + (size_t)__builtin_ctzll(differ) / 8;
	}
	return most;
}

static ALWAYS_INLINE uint64_t key_of_words(const struct perf_event_header *record, size_t offset, size_t end)
{
	uint64_t key = 0;

	for (size_t i = 0; i < LONG_KEY_WORDS; i++)
		key = (key << 9 | key >> 55) + word_at(record, min_u64(offset + i * WORD_BYTES, end - WORD_BYTES));
	return key;
}

/*
 * Tries the last place of the next few words, of the next one, and of an address in its region of 16 MiB. Returns the
 * length from here; with *skip set, that many of the first bytes may differ.
 */
static ALWAYS_INLINE size_t find_words(struct matcher *matcher, struct record_list input, struct place here,
				       struct place *best, size_t *skip)
{
	const struct perf_event_header *record = input.records[here.record];
	const uint64_t word = word_at(record, here.offset);
	const uint64_t words = key_of_words(record, here.offset, record->size);
	struct place place;

	const size_t length = look_up(matcher->last.by_words, words, input, here, *skip = 0, best);
	if (length >= VECTOR_BYTES) {
		matcher->last.by_word[slot_of(word)] = here;
		return length;
	}

	const size_t other = look_up(matcher->last.by_word, word, input, here, 0, &place);
	if (other > length)
		*best = place;
	if (max_u64(length, other) >= WORD_BYTES)
		return max_u64(length, other);
	return look_up(matcher->last.by_region, word >> 24, input, here, *skip = 3, best);
}

/* Parses the record from `done` on. */
static ALWAYS_INLINE void search(struct matcher *matcher, struct parse *parse, struct record_list input, size_t index,
				 size_t done)
{
	const uint8_t *record = (const void *)input.records[index];
	const size_t size = input.records[index]->size;

	for (size_t at = max_u64(done, WORD_BYTES); at < size;
	     at = max_u64(at + WORD_BYTES, align_up(done, WORD_BYTES))) {
		struct place found;
		size_t skip;
		const size_t length =
			find_words(matcher, input, (struct place){ (uint16_t)index, (uint16_t)at }, &found, &skip);
		const uint8_t *model = (const uint8_t *)input.records[found.record] + found.offset;
		ptrdiff_t from = (ptrdiff_t)skip;

		if (length < WORD_BYTES)
			continue;
		while (from > -(ptrdiff_t)min_u64(at - done, found.offset) &&
		       (record + at)[from - 1] == model[from - 1])
			from--;
		add_literals(parse, record, (ptrdiff_t)done, (ptrdiff_t)at + from, (ptrdiff_t)size);
		parse->offset = matcher->starts[index] + (uint32_t)at - matcher->starts[found.record] - found.offset;
		done = at + length;
	}
	if (done < size)
		add_literals(parse, record, (ptrdiff_t)done, (ptrdiff_t)size, (ptrdiff_t)size);
}

/* A chain is a count, then a mark such as PERF_CONTEXT_USER. */
static ALWAYS_INLINE bool has_chain_at(const struct perf_event_header *record, size_t offset)
{
	return offset < record->size && word_at(record, offset) >= PERF_CONTEXT_MAX &&
	       word_at(record, offset - WORD_BYTES) <= (record->size - offset) / WORD_BYTES;
}

static size_t find_chain(const struct perf_event_header *record, size_t otherwise)
{
	for (size_t offset = FIRST_CHAIN_OFFSET; offset <= LAST_CHAIN_OFFSET; offset += WORD_BYTES)
		if (has_chain_at(record, offset))
			return offset;
	return otherwise;
}

/* Makes `index` the last record of the key. Returns the one before it. */
static ALWAYS_INLINE size_t replace(uint16_t *table, uint64_t key, size_t index)
{
	const size_t last = table[slot_of(key)];

	table[slot_of(key)] = (uint16_t)index;
	return last;
}

/* Returns a record of the same header, by preference with the same first fields, such as a system call's number. */
static ALWAYS_INLINE size_t find_model(struct matcher *matcher, struct record_list input, size_t index)
{
	const struct perf_event_header *const *records = input.records, *record = records[index];
	const uint64_t header = word_at(record, 0);
	const uint64_t event = header + (record->type == PERF_RECORD_SAMPLE ? word_at(record, ID_OFFSET) : 0);
	size_t model = replace(matcher->last.by_event, event, index);

	if (record->size >= FIELD_OFFSET + 2 * WORD_BYTES) {
		const uint64_t first = word_at(record, FIELD_OFFSET),
			       second = word_at(record, FIELD_OFFSET + WORD_BYTES);
		const uint64_t key = event * GOLDEN_RATIO + first;
		const size_t of_field = replace(matcher->last.by_field, key, index);
		const size_t of_fields = replace(matcher->last.by_fields, key * GOLDEN_RATIO + second, index);

		if (word_at(records[of_fields], 0) == header &&
		    word_at(records[of_fields], FIELD_OFFSET + WORD_BYTES) == second &&
		    word_at(records[of_fields], FIELD_OFFSET) == first)
			return of_fields;
		if (word_at(records[of_field], 0) == header && word_at(records[of_field], FIELD_OFFSET) == first)
			return of_field;
	}
	return word_at(records[model], 0) == header ? model : 0;
}

/*
 * Returns a record of the same header and call chain. Failing that, it cuts *compared to what precedes the chain's
 * addresses, and returns a model for that part.
 */
static ALWAYS_INLINE size_t find_chain_model(struct matcher *matcher, struct record_list input, size_t index,
					     size_t chain, size_t *compared)
{
	const struct perf_event_header *const *records = input.records, *record = records[index];
	const uint64_t header = word_at(record, 0), id = word_at(record, ID_OFFSET);
	const size_t end = chain + WORD_BYTES * word_at(record, chain - WORD_BYTES);
	const size_t frames = chain + WORD_BYTES;
	const size_t last = replace(matcher->last.by_event, (header << 16) + id, index);

	if (frames < end) {
		const size_t twin =
			replace(matcher->last.by_field, header + id + key_of_words(record, frames, end), index);

		if (twin && word_at(records[twin], 0) == header &&
		    !memcmp((const uint8_t *)record + frames, (const uint8_t *)records[twin] + frames, end - frames))
			return twin;
	}
	*compared = frames;
	return records[last]->type == record->type && records[last]->size >= *compared ? last : 0;
}

/* Records tend to end alike, so the open match can often go on at the model's offset, which saves a sequence. */
static ALWAYS_INLINE void turn_to_model(const struct matcher *matcher, struct parse *parse, struct record_list input,
					size_t index, size_t model)
{
	const struct perf_event_header *last = input.records[index - 1], *before_model = input.records[model - 1];
	const uint8_t *end_of_last = (const uint8_t *)last + last->size;
	const uint32_t offset = matcher->starts[index] - matcher->starts[model];
	uint64_t differ = UINT32_MAX;

	if (LIKELY(last->size >= VECTOR_BYTES && before_model->size >= VECTOR_BYTES))
		differ = differing_bytes(end_of_last - VECTOR_BYTES,
					 (const uint8_t *)before_model + before_model->size - VECTOR_BYTES);
	if ((offset != parse->offset) & (__builtin_clzll((2 * differ + 1) << 31) < -parse->match))
		end_match(parse, end_of_last);
	parse->offset = offset;
}

static ALWAYS_INLINE void parse_record(struct matcher *matcher, struct parse *parse, struct record_list input,
				       size_t index, size_t *chain_offset)
{
	const struct perf_event_header *record = input.records[index], *last = input.records[index - !!index];
	size_t compared = record->size, model = 0;

	if (has_chain_at(record, *chain_offset))
		model = find_chain_model(matcher, input, index, *chain_offset, &compared);
	else if (record->size >= VECTOR_BYTES)
		model = find_model(matcher, input, index);
	if (LIKELY(model)) {
		turn_to_model(matcher, parse, input, index, model);
		compare(parse, (const void *)record, (const void *)input.records[model], compared);
		if (compared == record->size)
			return;
		/* A chain starts with the sample's own address. */
		matcher->last.by_word[slot_of(word_at(record, IP_OFFSET))] =
			(struct place){ (uint16_t)index, IP_OFFSET };
	} else {
		end_match(parse, (const uint8_t *)last + last->size);
		*chain_offset = find_chain(record, *chain_offset);
	}
	search(matcher, parse, input, index, model ? compared : 0);
}

/* Takes records from *index on, as many as suit one block. */
static struct block parse_block(struct matcher *matcher, struct record_list input, size_t *index, size_t *chain_offset)
{
	struct parse parse = { matcher->sequences, matcher->literals, matcher->literals, 0, 0 };
	size_t i = *index, start = i ? matcher->starts[i - 1] + input.records[i - 1]->size : 0;
	const size_t limit = start + BLOCK_MAX_INPUT_BYTES;

	do {
		const uint16_t size = record_list_at(input, i)->size;

		if (start + size > limit)
			break;
		matcher->starts[i] = (uint32_t)start;
		parse_record(matcher, &parse, input, i, chain_offset);
		parse.match -= size;
		start += size;
	} while (++i < input.count && (size_t)(parse.literal - matcher->literals +
					       4 * (parse.sequence - matcher->sequences)) < FULL_BLOCK_BYTES);
	end_match(&parse, (const uint8_t *)input.records[i - 1] + input.records[i - 1]->size);
	*index = i;
	return (struct block){ matcher->literals, (size_t)(parse.literal - matcher->literals), matcher->sequences,
			       (size_t)(parse.sequence - matcher->sequences), i == input.count };
}

size_t matcher_compress(struct matcher *matcher, struct record_list input, uint8_t *out, size_t room)
{
	size_t used = block_begin_frame(&matcher->coder, input.bytes, out, room), chain_offset = RECORD_MAX_BYTES;

	memset(&matcher->last, 0, sizeof(matcher->last));
	for (size_t index = 0; used && index < input.count;) {
		const struct block block = parse_block(matcher, input, &index, &chain_offset);
		const size_t size = block_write(&matcher->coder, &block, out + used, room - used);

		used = size ? used + size : 0;
	}
	return used;
}
