#include "io/compress/block.h"

#include "base/arch.h"

#include <stdlib.h>
#include <zstd.h>

#define MAX_CODES 53
#define MAX_STATES 512
#define LISTED_LENGTHS 1024
#define COUNTED_SEQUENCES 1024
#define MOST_HEADER_BYTES 256 /* of the block, its literals and its sequences with their three tables */
#define MOST_SEQUENCE_BYTES 10

/* Makes the compiler work the value out here. Putting that off, it would run out of registers. */
#define KEEP_IN_ORDER(value) __asm__("" : "+r"(value))

/* In the order of their tables in a block. */
enum field {
	LITERAL_LENGTH,
	OFFSET,
	MATCH_LENGTH,
	FIELD_COUNT
};

/* A code stands for the next 2^extra_bits values after those of the code before. There are 2^log states. */
static const struct {
	uint32_t log, code_count;
	uint8_t extra_bits[MAX_CODES];
} fields[FIELD_COUNT] = {
	{ 9, 36, { [16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 } },
	{ 8, 22, { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21 } },
	{ 9, 53, { [32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 } },
};

/* A state runs from 2^log to twice that. To add a code, it sheds low bits until it is below twice the code's share. */
struct fse_table {
	struct fse_code {
		uint32_t shed; /* (state + shed) >> 16 is the number of those bits */
		int16_t first; /* what is left of the state, plus this, is the next one's place in states[] */
		uint8_t extra_bits;
	} codes[MAX_CODES];
	uint16_t states[MAX_STATES];
	uint8_t code_of_length[LISTED_LENGTHS];
};

struct block_coder {
	bool has_tables;
	uint32_t recent_offsets[3]; /* that a reader remembers, the last first */
	struct fse_table tables[FIELD_COUNT];
};

struct bit_writer {
	uint8_t *next;
	uint64_t bits;
	size_t count;
};

static ALWAYS_INLINE uint64_t low_bits(uint64_t value, size_t count)
{
	return value & ((UINT64_C(1) << count) - 1);
}

/* The count must stay below 64. */
static ALWAYS_INLINE void put_bits(struct bit_writer *writer, uint64_t bits, size_t count)
{
	writer->bits |= bits << writer->count;
	writer->count += count;
}

static ALWAYS_INLINE void flush_bits(struct bit_writer *writer)
{
	store_u64(writer->next, htole64(writer->bits));
	writer->next += writer->count / 8;
	writer->bits >>= writer->count & 56;
	writer->count %= 8;
}

/* Pads to a whole byte with zeros. */
static ALWAYS_INLINE void put_bytes(struct bit_writer *writer, uint64_t bits, size_t count)
{
	put_bits(writer, bits, count);
	writer->count = align_up(writer->count, 8);
	flush_bits(writer);
}

struct block_coder *block_coder_create(void)
{
	struct block_coder *coder = malloc(sizeof(*coder));

	for (size_t field = 0; coder && field < FIELD_COUNT; field += MATCH_LENGTH) {
		const uint8_t *bits = fields[field].extra_bits;

		for (size_t length = 0, code = 0; length < LISTED_LENGTHS; length += 1U << bits[code++])
			memset(coder->tables[field].code_of_length + length, (int)code, 1U << bits[code]);
	}
	return coder;
}

size_t block_begin_frame(struct block_coder *coder, size_t content_bytes, uint8_t *out, size_t room)
{
	struct bit_writer writer = { .next = out };

	if (room < MOST_HEADER_BYTES)
		return 0;
	coder->has_tables = false;
	memcpy(coder->recent_offsets, (const uint32_t[]){ 1, 4, 8 }, sizeof(coder->recent_offsets));
	put_bytes(&writer, ZSTD_MAGICNUMBER, 32);
	put_bytes(&writer, 0x80, 8); /* a window's size follows, and the content's in four bytes */
	put_bytes(&writer, (highest_bit(BLOCK_MAX_OFFSET) - 10) << 3, 8);
	put_bytes(&writer, content_bytes, 32);
	return (size_t)(writer.next - out);
}

/* Without a branch, as it is a matter of chance which CPU's record comes next. */
static ALWAYS_INLINE uint32_t choose(bool condition, uint32_t then, uint32_t otherwise)
{
	return __builtin_expect_with_probability(condition, true, 0.5) ? then : otherwise;
}

void block_name_offsets(struct block_coder *coder, struct sequence *const *sequences, size_t count)
{
	uint32_t first = coder->recent_offsets[0], second = coder->recent_offsets[1], third = coder->recent_offsets[2];

	for (size_t i = 0; i < count; i++) {
		const uint32_t offset = sequences[i]->offset_value, base = sequences[i]->literal_bytes > 0;

		if (UNLIKELY(offset == first && base)) {
			sequences[i]->offset_value = 1;
			continue;
		}
		sequences[i]->offset_value =
			choose(offset == second, base + 1, choose(offset == third, base + 2, offset + 3));
		third = choose(offset == second, third, second);
		second = first;
		first = offset;
	}
	memcpy(coder->recent_offsets, (const uint32_t[]){ first, second, third }, sizeof(coder->recent_offsets));
}

static ALWAYS_INLINE uint32_t value_of(const struct sequence *sequence, enum field field)
{
	return field == OFFSET		 ? sequence->offset_value
	       : field == LITERAL_LENGTH ? sequence->literal_bytes
					 : sequence->match_bytes - BLOCK_MIN_MATCH_BYTES;
}

/* From LISTED_LENGTHS on, each code stands for one power of two, and the last for 2^16. */
static ALWAYS_INLINE size_t code_of(const struct block_coder *coder, enum field field, uint32_t value)
{
	if (field == OFFSET)
		return highest_bit(value);
	if (UNLIKELY(value >= LISTED_LENGTHS))
		return fields[field].code_count - 17 + highest_bit(value);
	return coder->tables[field].code_of_length[value];
}

/* Shares the states out: one to each code, and the rest in proportion to its uses in the block's last part. */
static ALWAYS_INLINE void share_out(const struct block_coder *coder, const struct block *block, enum field field,
				    uint32_t shares[MAX_CODES])
{
	const uint32_t spare = (1U << fields[field].log) - fields[field].code_count;
	const uint32_t count = (uint32_t)min_u64(block->sequence_count, COUNTED_SEQUENCES);
	uint32_t sum = 0, given = 0;

	for (size_t i = block->sequence_count - count; i < block->sequence_count; i++)
		shares[code_of(coder, field, value_of(&block->sequences[i], field))]++;
	for (size_t code = 0; code < fields[field].code_count; code++) {
		sum += shares[code];
		shares[code] = 1 + sum * spare / count - given;
		given += shares[code] - 1;
	}
}

/* Each share takes just the bits that what is left of the table calls for, and small values take one less. */
static void describe_table(struct bit_writer *writer, uint32_t log, const uint32_t *shares)
{
	put_bits(writer, log - 5, 4);
	for (uint32_t left = 1U << log; left; left -= *shares++) {
		const uint32_t value = *shares + 1, bits = highest_bit(left + 1);
		const uint32_t short_values = (2U << bits) - (left + 2);

		put_bits(writer, value + (value >> bits ? short_values : 0), bits + (value >= short_values));
		flush_bits(writer);
	}
	put_bytes(writer, 0, 0);
}

static ALWAYS_INLINE void make_table(struct block_coder *coder, const struct block *block, enum field field,
				     struct bit_writer *writer)
{
	const uint32_t log = fields[field].log, size = 1U << log;
	struct fse_table *table = &coder->tables[field];
	uint32_t shares[MAX_CODES] = { 0 }, places[MAX_CODES];
	uint8_t code_of_state[MAX_STATES];

	share_out(coder, block, field, shares);
	describe_table(writer, log, shares);
	for (uint32_t code = 0, place = 0; place < size; code++) {
		const uint32_t share = shares[code], most_bits = log - (share > 1 ? highest_bit(share - 1) : 0);

		table->codes[code].shed = (most_bits << 16) - (share << most_bits);
		table->codes[code].extra_bits = fields[field].extra_bits[code];
		table->codes[code].first = (int16_t)(place - share);
		for (places[code] = place; place < places[code] + share; place++)
			code_of_state[place * (size / 2 + size / 8 + 3) % size] = (uint8_t)code;
	}
	for (uint32_t state = 0; state < size; state++)
		table->states[places[code_of_state[state]]++] = (uint16_t)(size + state);
}

/* Puts the bits that the state sheds, and returns the next state. */
static ALWAYS_INLINE size_t put_code(struct bit_writer *writer, const struct fse_table *table, size_t state,
				     size_t code)
{
	const size_t bits = (state + table->codes[code].shed) >> 16;

	put_bits(writer, low_bits(state, bits), bits);
	KEEP_IN_ORDER(writer->bits);
	return table->states[(ptrdiff_t)(state >> bits) + table->codes[code].first];
}

static ALWAYS_INLINE void put_extra(struct bit_writer *writer, const struct fse_table *table, size_t value, size_t code)
{
	put_bits(writer, low_bits(value, table->codes[code].extra_bits), table->codes[code].extra_bits);
}

struct encoder {
	struct bit_writer writer;
	size_t literal_state, offset_state, match_state;
};

/* Then a sequence has 56 bits at most, and its literal length is its own code. */
static ALWAYS_INLINE bool is_short(const struct sequence *sequence)
{
	return sequence->literal_bytes < 16 && value_of(sequence, MATCH_LENGTH) < LISTED_LENGTHS;
}

/* A block's last sequence only chooses the first states, so what its codes shed goes to `codes`. */
static ALWAYS_INLINE void put_sequence(const struct block_coder *coder, struct encoder *encoder,
				       const struct sequence *sequence, bool is_short, struct bit_writer *codes)
{
	const struct fse_table *tables = coder->tables;
	const uint32_t literals = sequence->literal_bytes, match = value_of(sequence, MATCH_LENGTH);
	const uint32_t offset = sequence->offset_value;
	const size_t offset_code = code_of(coder, OFFSET, offset);
	const size_t match_code =
		is_short ? tables[MATCH_LENGTH].code_of_length[match] : code_of(coder, MATCH_LENGTH, match);
	const size_t literal_code = is_short ? literals : code_of(coder, LITERAL_LENGTH, literals);

	encoder->offset_state = put_code(codes, &tables[OFFSET], encoder->offset_state, offset_code);
	encoder->match_state = put_code(codes, &tables[MATCH_LENGTH], encoder->match_state, match_code);
	encoder->literal_state = put_code(codes, &tables[LITERAL_LENGTH], encoder->literal_state, literal_code);
	if (!is_short) {
		flush_bits(&encoder->writer);
		put_extra(&encoder->writer, &tables[LITERAL_LENGTH], literals, literal_code);
	}
	put_extra(&encoder->writer, &tables[MATCH_LENGTH], match, match_code);
	put_bits(&encoder->writer, low_bits(offset, offset_code), offset_code);
	flush_bits(&encoder->writer);
}

/* A reader takes the bits from the end, so the last sequence goes first. */
static ALWAYS_INLINE uint8_t *put_sequences(struct block_coder *coder, const struct block *block, uint8_t *out)
{
	const struct sequence *const first = block->sequences, *sequence = first + block->sequence_count - 1;
	struct bit_writer tables = { 0 };

	tables.next = out;
	put_bytes(&tables, coder->has_tables ? 0xfc : 0xa8, 8); /* all three are repeated, or follow */
	if (!coder->has_tables) {
		make_table(coder, block, LITERAL_LENGTH, &tables);
		make_table(coder, block, OFFSET, &tables);
		make_table(coder, block, MATCH_LENGTH, &tables);
	}
	coder->has_tables = true;

	struct encoder encoder = { { .next = tables.next },
				   1U << fields[LITERAL_LENGTH].log,
				   1U << fields[OFFSET].log,
				   1U << fields[MATCH_LENGTH].log };
	struct bit_writer *writer = &encoder.writer;

	put_sequence(coder, &encoder, sequence, false, &(struct bit_writer){ 0 });
	while (sequence != first) {
		sequence--;
		if (UNLIKELY(!is_short(sequence)))
			put_sequence(coder, &encoder, sequence, false, writer);
		else
			put_sequence(coder, &encoder, sequence, true, writer);
	}
	put_bits(writer, low_bits(encoder.match_state, fields[MATCH_LENGTH].log), fields[MATCH_LENGTH].log);
	put_bits(writer, low_bits(encoder.offset_state, fields[OFFSET].log), fields[OFFSET].log);
	put_bits(writer, low_bits(encoder.literal_state, fields[LITERAL_LENGTH].log), fields[LITERAL_LENGTH].log);
	put_bytes(writer, 1, 1); /* marks the end */
	return writer->next;
}

WIDE_VECTORS static uint8_t *put_sequences_wide(struct block_coder *coder, const struct block *block, uint8_t *out)
{
	return put_sequences(coder, block, out);
}

size_t block_write(struct block_coder *coder, const struct block *block, uint8_t *out, size_t room)
{
	const size_t count = block->sequence_count;
	struct bit_writer writer = { .next = out + 3 };

	if (room < MOST_HEADER_BYTES + block->literal_bytes + MOST_SEQUENCE_BYTES * count)
		return 0;
	put_bytes(&writer, block->literal_bytes << 4 | 0xc, 24); /* raw, with 20 bits for their size */
	writer.next = mempcpy(writer.next, block->literals, block->literal_bytes);
	if (count >= 0x80)
		put_bytes(&writer, 0x80 | count >> 8, 8);
	put_bytes(&writer, count & 0xff, 8);
	if (count && block->wide)
		writer.next = put_sequences_wide(coder, block, writer.next);
	else if (count)
		writer.next = put_sequences(coder, block, writer.next);

	const size_t size = (size_t)(writer.next - out);
	const uint32_t header = htole32((uint32_t)(size - 3) << 3 | 2 << 1 | block->is_last); /* type 2: compressed */
	memcpy(out, &header, 3);
	return size;
}
