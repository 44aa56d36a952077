#include "go/go_table.h"

#include "io/read/cursor.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define MAX_TEXT_BYTES (64 * KIB)
#define MAX_VALUE_STEPS (1U << 20) /* in one function */

/* The 32-bit fields of a function's record that follow its start. */
enum field {
	FIELD_NAME = 0,
	FIELD_FILES = 4,
	FIELD_LINES = 5,
	FIELD_UNIT = 7,
	FIELD_BYTES = 8, /* four of them, of which the second has the flags; a start line comes before it */
};

static struct data_cursor cursor_at(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct data_cursor cursor = { .at = table->bytes, .left = table->size, .swapped = table->swapped };

	cursor_bytes(&cursor, part);
	cursor_bytes(&cursor, offset);
	return cursor;
}

static uint64_t take_number(struct data_cursor *cursor, size_t bytes)
{
	return bytes == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static size_t address_bytes(const struct go_table *table)
{
	return table->is_relative ? 4 : table->word_bytes;
}

static bool is_magic(uint32_t value)
{
	return value == MAGIC_1_16 || value == MAGIC_1_18 || value == MAGIC_1_20;
}

bool go_table_open(struct go_table *table, const void *bytes, size_t size)
{
	*table = (struct go_table){ .bytes = bytes, .size = size, .swapped = size >= 4 && !is_magic(load_u32(bytes)) };

	struct data_cursor cursor = cursor_at(table, 0, 0);
	const uint32_t magic = cursor_u32(&cursor);
	const uint8_t *sizes = cursor_bytes(&cursor, 4);
	if (!sizes || !is_magic(magic) || sizes[0] || sizes[1] || !sizes[2] || (sizes[3] != 4 && sizes[3] != 8))
		return false;
	table->instruction_bytes = sizes[2];
	table->word_bytes = sizes[3];
	table->is_relative = magic != MAGIC_1_16;
	table->has_start_lines = magic == MAGIC_1_20;
	table->function_count = take_number(&cursor, table->word_bytes);
	take_number(&cursor, table->word_bytes); /* the number of files */
	table->text_field = size - cursor.left;
	table->text = table->is_relative ? take_number(&cursor, table->word_bytes) : 0;

	uint64_t *const parts[] = { &table->names, &table->units, &table->files, &table->values, &table->functions };
	uint64_t last = 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		*parts[i] = take_number(&cursor, table->word_bytes);
		if (*parts[i] <= last || *parts[i] > size)
			return false;
		last = *parts[i];
	}
	return table->function_count && table->function_count <= (size - last) / (2 * address_bytes(table));
}

/* NULL if it does not end in time. */
static const char *text_at(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct data_cursor cursor = cursor_at(table, part, offset);
	const char *text = cursor_padded_text(&cursor, min_u64(cursor.left, MAX_TEXT_BYTES));

	return cursor.overrun ? NULL : text;
}

/* The list has a start and the offset of a record for each function, and then the end of the last. */
static uint64_t listed(const struct go_table *table, uint64_t index, bool wants_record)
{
	struct data_cursor cursor =
		cursor_at(table, table->functions, (2 * index + wants_record) * address_bytes(table));

	return take_number(&cursor, address_bytes(table)) + (wants_record ? 0 : table->text);
}

static struct data_cursor cursor_at_field(const struct go_table *table, uint64_t index, size_t field)
{
	struct data_cursor cursor = cursor_at(table, table->functions, listed(table, index, true));

	cursor_bytes(&cursor, address_bytes(table) + sizeof(uint32_t) * field);
	return cursor;
}

/* UINT32_MAX if it is outside the table. */
static uint32_t field_of(const struct go_table *table, uint64_t index, enum field field)
{
	struct data_cursor cursor = cursor_at_field(table, index, field);
	const uint32_t value = cursor_u32(&cursor);

	return cursor.overrun ? UINT32_MAX : value;
}

bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *out)
{
	if (index >= table->function_count)
		return false;
	*out = (struct go_function){ listed(table, index, false), listed(table, index + 1, false),
				     text_at(table, table->names, field_of(table, index, FIELD_NAME)) };
	return out->name && out->start <= out->end;
}

uint32_t go_table_flags(const struct go_table *table, uint64_t index)
{
	struct data_cursor cursor = cursor_at_field(table, index, (size_t)FIELD_BYTES + table->has_start_lines);
	const uint8_t *bytes = cursor_bytes(&cursor, sizeof(uint32_t));

	return bytes ? bytes[1] & (GO_IS_TOP_FRAME | GO_WRITES_SP) : 0;
}

static uint32_t take_varint(struct data_cursor *cursor)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; shift < 32; shift += 7) {
		const uint8_t *byte = cursor_bytes(cursor, 1);

		value |= byte ? (uint32_t)(*byte & 0x7f) << shift : 0;
		if (!byte || *byte < 0x80)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

/* A list of values is pairs of a zigzag-coded change and a number of instructions. Returns UINT32_MAX for none. */
static uint32_t value_at(const struct go_table *table, uint32_t list, uint64_t offset_in_function)
{
	struct data_cursor cursor = cursor_at(table, table->values, list);
	uint32_t value = UINT32_MAX;
	uint64_t end = 0;

	for (uint32_t step = 0; list && step < MAX_VALUE_STEPS; step++) {
		const uint32_t change = take_varint(&cursor);

		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)take_varint(&cursor) * table->instruction_bytes;
		if (cursor.overrun || (step && !change))
			break;
		if (offset_in_function < end)
			return value;
	}
	return UINT32_MAX;
}

bool go_table_line(const struct go_table *table, uint64_t address, const char **file, uint32_t *line)
{
	uint64_t index = 0;
	struct go_function function;

	for (uint64_t high = table->function_count; high - index > 1;) {
		const uint64_t middle = (index + high) / 2;

		if (listed(table, middle, false) <= address)
			index = middle;
		else
			high = middle;
	}
	if (!go_table_function(table, index, &function) || address < function.start || address >= function.end)
		return false;

	const uint64_t number = value_at(table, field_of(table, index, FIELD_FILES), address - function.start);
	struct data_cursor cursor = cursor_at(table, table->units, 4 * (field_of(table, index, FIELD_UNIT) + number));
	const uint32_t name = cursor_u32(&cursor);
	*file = cursor.overrun ? NULL : text_at(table, table->files, name);
	*line = value_at(table, field_of(table, index, FIELD_LINES), address - function.start);
	return *file && *line != UINT32_MAX;
}
