#include "go/go_table.h"

#include "base/container/buf.h"

#include <criterion/criterion.h>

#define TEXT 0x401000

struct layout {
	uint32_t magic;
	uint8_t word_bytes;
	bool swapped;
};

static void add(struct buf *out, const struct layout *layout, size_t bytes, uint64_t value)
{
	if (bytes == 8)
		buf_append_u64(out, layout->swapped ? __builtin_bswap64(value) : value);
	else
		buf_append_u32(out, layout->swapped ? __builtin_bswap32((uint32_t)value) : (uint32_t)value);
}

/* Two functions of 32 bytes. Each has 8 of line 200 in b.go, and then 24 of line 197 in a.go. */
static void make_table(struct buf *out, const struct layout *layout)
{
	static const char names[] = "main.one\0main.T[...].two", files[] = "a.go\0b.go";
	static const uint8_t values[] = { 0, 4, 2, 1, 6, 0, 0x92, 3, 2, 5, 6, 0 };
	const bool is_relative = layout->magic != 0xfffffffa, has_start_lines = layout->magic == 0xfffffff1;
	const size_t word = layout->word_bytes, address = is_relative ? 4 : word;
	const size_t sizes[] = { 8 + (7 + (size_t)is_relative) * word, sizeof(names), 12, sizeof(files),
				 sizeof(values) };
	const uint64_t first = is_relative ? 0 : TEXT;

	add(out, layout, 4, layout->magic);
	buf_append(out, (uint8_t[]){ 0, 0, 4, layout->word_bytes }, 4);
	add(out, layout, word, 2);
	add(out, layout, word, 2);
	if (is_relative)
		add(out, layout, word, TEXT);
	for (size_t i = 0, offset = 0; i < ARRAY_SIZE(sizes); i++)
		add(out, layout, word, offset += sizes[i]);
	buf_append(out, names, sizeof(names));
	for (size_t i = 0; i < 3; i++)
		add(out, layout, 4, i == 2 ? 5 : 0);
	buf_append(out, files, sizeof(files));
	buf_append(out, values, sizeof(values));
	for (size_t i = 0; i < 3; i++) {
		add(out, layout, address, first + 32 * i);
		add(out, layout, address, 6 * address + i * (address + (has_start_lines ? 40 : 36)));
	}
	for (size_t i = 0; i < 2; i++) {
		const uint64_t fields[] = { 9 * i, 0, 0, 0, 1, 6, 0, 1 };

		add(out, layout, address, first + 32 * i);
		for (size_t j = 0; j < ARRAY_SIZE(fields); j++)
			add(out, layout, 4, fields[j]);
		if (has_start_lines)
			add(out, layout, 4, 0x01010101);
		buf_append(out, (uint8_t[]){ 3, i ? 6 : 1, 0, 3 }, 4);
	}
}

static void check_layout(const struct layout *layout)
{
	struct go_function function;
	struct buf bytes = { 0 };
	struct go_table table;
	const char *file;
	uint32_t line;

	make_table(&bytes, layout);
	cr_assert(go_table_open(&table, bytes.data, bytes.size));
	cr_assert(go_table_function(&table, 1, &function));
	cr_expect(function.start == TEXT + 32 && function.end == TEXT + 64);
	cr_expect_str_eq(function.name, "main.T[...].two");
	cr_expect(go_table_flags(&table, 0) == GO_IS_TOP_FRAME && go_table_flags(&table, 1) == GO_WRITES_SP);
	cr_expect_not(go_table_function(&table, 2, &function));
	cr_expect(go_table_line(&table, TEXT + 39, &file, &line) && line == 200 && strcmp(file, "b.go") == 0);
	cr_expect(go_table_line(&table, TEXT + 40, &file, &line) && line == 197 && strcmp(file, "a.go") == 0);
	cr_expect_not(go_table_line(&table, TEXT - 1, &file, &line) || go_table_line(&table, TEXT + 64, &file, &line));
	buf_free(&bytes);
}

Test(go_table, every_layout_gives_the_same_functions_flags_and_lines)
{
	static const uint32_t magics[] = { 0xfffffffa, 0xfffffff0, 0xfffffff1 };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(magics); i++)
		check_layout(&(struct layout){ magics[i / 4], i & 1 ? 8 : 4, i & 2 });
}
