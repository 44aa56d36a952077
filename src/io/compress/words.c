#include "io/compress/words.h"

#define REGION_BYTES 3 /* the low bytes in which two addresses of one binary may differ */

static ALWAYS_INLINE struct place place_in(struct place record, size_t offset)
{
	return (struct place){ record.bytes + offset, record.start + (uint32_t)offset, (uint16_t)offset,
			       (uint16_t)(record.after - offset) };
}

void words_note(struct word_tables *tables, struct place record, size_t offset)
{
	tables->by_word[slot_of(word_at(record.bytes, offset), PARSE_TABLE_BITS)] = place_in(record, offset);
}

/* Swaps `here` into the slot. Returns how many bytes the two places share, counting the first `skip` as equal. */
static ALWAYS_INLINE size_t look_up(const struct word_tables *tables, struct place *slot, struct place here,
				    size_t skip, struct place *found)
{
	const size_t most = slot->start >= tables->frame_start ? min_u64(here.after, slot->after) : 0;
	uint64_t compared = UINT64_MAX << skip * 8;

	*found = *slot;
	*slot = here;
	for (size_t length = 0; length < most; length += WORD_BYTES, compared = UINT64_MAX) {
		const uint64_t differ = (word_at(here.bytes, length) ^ word_at(found->bytes, length)) & compared;

		if (differ)
			return length + (size_t)__builtin_ctzll(differ) / 8;
	}
	return most;
}

/* Looks for the next few words, then the next one, then an address near it, whose first *skip bytes may differ. */
static ALWAYS_INLINE size_t find(struct word_tables *tables, struct place here, struct place *best, size_t *skip)
{
	const uint64_t word = word_at(here.bytes, 0);
	struct place *of_word = &tables->by_word[slot_of(word, PARSE_TABLE_BITS)];
	size_t length = look_up(tables, &tables->by_words[slot_of(words_key(here.bytes, here.after), PARSE_TABLE_BITS)],
				here, *skip = 0, best);

	if (length >= WORD_BYTES)
		*of_word = here;
	else if ((length = look_up(tables, of_word, here, 0, best)) < WORD_BYTES)
		length = look_up(tables, &tables->by_region[slot_of(word >> 8 * REGION_BYTES, PARSE_TABLE_BITS - 2)],
				 here, *skip = REGION_BYTES, best);
	return length;
}

void words_parse(struct word_tables *tables, struct parse *parse, struct place record, size_t done)
{
	struct parse local = *parse; /* which stores of literals cannot alias */

	for (size_t at = done; at < record.after; at = max_u64(at + WORD_BYTES, align_up(done, WORD_BYTES))) {
		const struct place here = place_in(record, at);
		struct place found;
		size_t skip;
		const size_t length = find(tables, here, &found, &skip);
		ptrdiff_t from = (ptrdiff_t)skip;

		if (length < WORD_BYTES)
			continue;
		while (from > -(ptrdiff_t)min_u64(at - done, found.before) &&
		       here.bytes[from - 1] == found.bytes[from - 1])
			from--;
		parse_literals(&local, record.bytes, (ptrdiff_t)done, (ptrdiff_t)at + from, record.after);
		parse_set_offset(&local, here.start - found.start);
		done = at + length;
	}
	if (done < record.after)
		parse_literals(&local, record.bytes, (ptrdiff_t)done, record.after, record.after);
	*parse = local;
}
