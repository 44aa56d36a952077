#include "io/compress/block.h"

#include "base/arch.h"

#include <zstd.h>

#define TABLE_LOG 8
#define TABLE_SIZE (1U << TABLE_LOG)
#define MAX_CODES 53
#define MOST_HEADER_BYTES 256 /* of the block, its literals and its sequences with their three tables */
#define MOST_SEQUENCE_BYTES 10

/* In the order of their tables in a block. */
enum field {
	LITERAL_LENGTH,
	OFFSET,
	MATCH_LENGTH,
	FIELD_COUNT
};

/* How many extra bits follow each code. A code stands for the next 2^bits lengths after those of the code before. */
static const uint8_t literal_length_bits[] = {
	[16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
};
static const uint8_t match_length_bits[] = {
	[32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
};

/* A state runs from TABLE_SIZE to twice that. To add a code, it sheds low bits until the rest is below 2 * share. */
struct fse_table {
	struct {
		uint32_t shed; /* (state + shed) >> 16 is the number of those bits */
		int32_t first; /* that rest, plus this, is the new state's place in states[] */
	} codes[MAX_CODES];
	uint16_t states[TABLE_SIZE];
};

struct bit_writer {
	uint8_t *next;
	uint64_t bits;
	uint32_t count;
};

static ALWAYS_INLINE uint32_t highest_bit(uint32_t value)
{
	return 31 ^ (uint32_t)__builtin_clz(value);
}

static ALWAYS_INLINE uint64_t low_bits(uint64_t value, uint32_t count)
{
	return value & ((UINT64_C(1) << count) - 1);
}

/* At most 56 bits may be put between two flushes. */
static ALWAYS_INLINE void put_bits(struct bit_writer *writer, uint64_t bits, uint32_t count)
{
	writer->bits |= bits << writer->count;
	writer->count += count;
}

static ALWAYS_INLINE void flush_bits(struct bit_writer *writer)
{
	store_u64(writer->next, htole64(writer->bits));
	writer->next += writer->count / 8;
	writer->bits >>= writer->count & ~7U;
	writer->count %= 8;
}

/* Pads to a whole byte with zeros. */
static ALWAYS_INLINE void put_bytes(struct bit_writer *writer, uint64_t bits, uint32_t count)
{
	put_bits(writer, bits, count);
	writer->count = (uint32_t)align_up(writer->count, 8);
	flush_bits(writer);
}

static void list_length_codes(uint8_t codes[BLOCK_CODED_LENGTHS], const uint8_t *bits)
{
	for (size_t length = 0, code = 0; length < BLOCK_CODED_LENGTHS; length += 1U << bits[code++])
		memset(codes + length, (int)code, 1U << bits[code]);
}

void block_coder_init(struct block_coder *coder)
{
	list_length_codes(coder->length_codes[0], literal_length_bits);
	list_length_codes(coder->length_codes[1], match_length_bits);
}

size_t block_begin_frame(struct block_coder *coder, size_t content_bytes, uint8_t *out, size_t room)
{
	struct bit_writer writer = { .next = out };

	if (room < MOST_HEADER_BYTES)
		return 0;
	memcpy(coder->recent_offsets, (const uint32_t[]){ 1, 4, 8 }, sizeof(coder->recent_offsets));
	put_bytes(&writer, ZSTD_MAGICNUMBER, 32);
	put_bytes(&writer, 0x80, 8); /* a window's size follows, and the content's in four bytes */
	put_bytes(&writer, (highest_bit(BLOCK_MAX_OFFSET) - 10) << 3, 8);
	put_bytes(&writer, content_bytes, 32);
	return (size_t)(writer.next - out);
}

/* From BLOCK_CODED_LENGTHS on, each code stands for one power of two, and the last for 2^16. */
static ALWAYS_INLINE uint32_t length_code(const uint8_t *codes, size_t code_count, uint32_t length)
{
	return LIKELY(length < BLOCK_CODED_LENGTHS) ? codes[length] : (uint32_t)code_count - 17 + highest_bit(length);
}

/*
 * Values 1 to 3 name a recent offset; after no literals they name the second and the third, and never the first. This
 * is written without branches, as it is a matter of chance which CPU's record comes next.
 */
static ALWAYS_INLINE uint32_t offset_value(uint32_t recent[3], uint32_t offset, bool has_literals)
{
	const uint32_t is_first = -(uint32_t)((offset == recent[0]) & has_literals);
	const uint32_t is_second = -(uint32_t)(offset == recent[1]) & ~is_first;
	const uint32_t keeps_third = is_first | is_second;
	const uint32_t is_third = -(uint32_t)(offset == recent[2]) & ~keeps_third;
	const uint32_t is_new = ~(keeps_third | is_third);

	recent[2] = (recent[2] & keeps_third) | (recent[1] & ~keeps_third);
	recent[1] = (recent[1] & is_first) | (recent[0] & ~is_first);
	recent[0] = offset;
	return (is_new & (offset + 3)) | (~is_new & ((is_second & 1) + (is_third & 2) + has_literals));
}

static ALWAYS_INLINE void code_sequences(struct block_coder *coder, const struct block *block,
					 uint32_t counts[FIELD_COUNT][MAX_CODES])
{
	uint32_t recent[3] = { coder->recent_offsets[0], coder->recent_offsets[1], coder->recent_offsets[2] };
	const union sequence *end = block->sequences + block->sequence_count;

	for (union sequence *sequence = block->sequences; sequence < end; sequence++) {
		const uint32_t literals = sequence->literal_bytes,
			       match = sequence->match_bytes - BLOCK_MIN_MATCH_BYTES;
		const uint32_t offset = offset_value(recent, sequence->offset, literals);
		const uint32_t literal_code =
			length_code(coder->length_codes[0], sizeof(literal_length_bits), literals);
		const uint32_t match_code = length_code(coder->length_codes[1], sizeof(match_length_bits), match);
		const uint32_t offset_code = highest_bit(offset);
		const uint32_t literal_bits = literal_length_bits[literal_code],
			       match_bits = match_length_bits[match_code];

		sequence->coded.extra = (low_bits(offset, offset_code) << match_bits | low_bits(match, match_bits))
						<< literal_bits |
					low_bits(literals, literal_bits);
		sequence->coded.extra_bits = (uint8_t)(offset_code + match_bits + literal_bits);
		counts[LITERAL_LENGTH][sequence->coded.codes[LITERAL_LENGTH] = (uint8_t)literal_code]++;
		counts[OFFSET][sequence->coded.codes[OFFSET] = (uint8_t)offset_code]++;
		counts[MATCH_LENGTH][sequence->coded.codes[MATCH_LENGTH] = (uint8_t)match_code]++;
	}
	memcpy(coder->recent_offsets, recent, sizeof(recent));
}

/* Turns counts into shares of TABLE_SIZE: at least one for each code that occurs, and the rest in proportion. */
static void share_out(uint32_t counts[MAX_CODES])
{
	uint32_t total = 0, spare = TABLE_SIZE, left = TABLE_SIZE, commonest = 0;

	/* A table must have two codes. */
	counts[0] += !counts[0];
	counts[1] += !counts[1];
	for (uint32_t code = 0; code < MAX_CODES; code++) {
		total += counts[code];
		spare -= counts[code] > 0;
		commonest = counts[code] > counts[commonest] ? code : commonest;
	}
	for (uint32_t code = 0; code < MAX_CODES; code++) {
		counts[code] = counts[code] ? 1 + counts[code] * spare / total : 0;
		left -= counts[code];
	}
	counts[commonest] += left;
}

/* Each share takes just the bits that what is left of the table calls for, and small values take one less. */
static void describe_table(struct bit_writer *writer, const uint32_t shares[MAX_CODES])
{
	put_bits(writer, TABLE_LOG - 5, 4);
	for (uint32_t code = 0, left = TABLE_SIZE; left; left -= shares[code++]) {
		const uint32_t value = shares[code] + 1, bits = highest_bit(left + 1);
		const uint32_t short_values = (2U << bits) - (left + 2);
		uint32_t more_zeros = 0;

		put_bits(writer, value + (value >> bits ? short_values : 0), bits + (value >= short_values));
		if (!shares[code]) {
			for (; !shares[code + 1]; code++)
				more_zeros++;
			put_bits(writer, low_bits(UINT64_MAX, more_zeros / 3 * 2), more_zeros / 3 * 2);
			put_bits(writer, more_zeros % 3, 2);
		}
		flush_bits(writer);
	}
	put_bytes(writer, 0, 0);
}

static void build_table(struct fse_table *table, const uint32_t shares[MAX_CODES])
{
	uint8_t code_of_state[TABLE_SIZE];
	uint32_t places[MAX_CODES];

	for (uint32_t code = 0, place = 0; place < TABLE_SIZE; code++) {
		const uint32_t share = shares[code], most_bits = TABLE_LOG - (share > 1 ? highest_bit(share - 1) : 0);

		table->codes[code].shed = (most_bits << 16) - (share << most_bits);
		table->codes[code].first = (int32_t)place - (int32_t)share;
		for (places[code] = place; place < places[code] + share; place++)
			code_of_state[place * (TABLE_SIZE / 2 + TABLE_SIZE / 8 + 3) % TABLE_SIZE] = (uint8_t)code;
	}
	for (uint32_t state = 0; state < TABLE_SIZE; state++)
		table->states[places[code_of_state[state]]++] = (uint16_t)(TABLE_SIZE + state);
}

static ALWAYS_INLINE uint32_t put_code(struct bit_writer *writer, const struct fse_table *table, uint32_t state,
				       uint32_t code)
{
	const uint32_t bits = (state + table->codes[code].shed) >> 16;

	put_bits(writer, low_bits(state, bits), bits);
	return table->states[(int32_t)(state >> bits) + table->codes[code].first];
}

/* A reader takes the bits from the end, so the last sequence goes first. Its codes only choose the first states. */
static ALWAYS_INLINE uint8_t *put_sequences(const struct block *block, const struct fse_table *tables, uint8_t *out)
{
	const union sequence *const first = block->sequences, *sequence = first + block->sequence_count - 1;
	struct bit_writer writer = { .next = out }, unused = { 0 };
	uint32_t literals =
		put_code(&unused, &tables[LITERAL_LENGTH], TABLE_SIZE, sequence->coded.codes[LITERAL_LENGTH]);
	uint32_t offset = put_code(&unused, &tables[OFFSET], TABLE_SIZE, sequence->coded.codes[OFFSET]);
	uint32_t match = put_code(&unused, &tables[MATCH_LENGTH], TABLE_SIZE, sequence->coded.codes[MATCH_LENGTH]);

	for (;;) {
		if (UNLIKELY(sequence->coded.extra_bits > 56 - FIELD_COUNT * TABLE_LOG))
			flush_bits(&writer);
		put_bits(&writer, sequence->coded.extra, sequence->coded.extra_bits);
		flush_bits(&writer);
		if (sequence == first)
			break;
		sequence--;
		offset = put_code(&writer, &tables[OFFSET], offset, sequence->coded.codes[OFFSET]);
		match = put_code(&writer, &tables[MATCH_LENGTH], match, sequence->coded.codes[MATCH_LENGTH]);
		literals = put_code(&writer, &tables[LITERAL_LENGTH], literals, sequence->coded.codes[LITERAL_LENGTH]);
	}
	put_bits(&writer, match - TABLE_SIZE, TABLE_LOG);
	put_bits(&writer, offset - TABLE_SIZE, TABLE_LOG);
	put_bits(&writer, literals - TABLE_SIZE, TABLE_LOG);
	put_bytes(&writer, 1, 1); /* marks the end */
	return writer.next;
}

static uint8_t *write_sequences(struct block_coder *coder, const struct block *block, struct bit_writer *writer)
{
	uint32_t counts[FIELD_COUNT][MAX_CODES] = { 0 };
	struct fse_table tables[FIELD_COUNT];

	code_sequences(coder, block, counts);
	put_bytes(writer, 0xa8, 8); /* each field has a table here */
	for (size_t field = 0; field < FIELD_COUNT; field++) {
		share_out(counts[field]);
		describe_table(writer, counts[field]);
		build_table(&tables[field], counts[field]);
	}
	return put_sequences(block, tables, writer->next);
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

	const size_t size = (size_t)((count ? write_sequences(coder, block, &writer) : writer.next) - out);
	const uint32_t header = htole32((uint32_t)(size - 3) << 3 | 2 << 1 | block->is_last); /* type 2: compressed */
	memcpy(out, &header, 3);
	return size;
}
