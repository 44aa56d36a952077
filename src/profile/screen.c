#include "profile/screen.h"

#include "base/text/units.h"

#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#define GAP "..."
#define GAP_WIDTH (sizeof(GAP) - 1)
#define CONTINUED "\n#     "
#define CONTINUED_WIDTH (sizeof(CONTINUED) - 2)
#define SPARE_LINES 2 /* for the command, and the next prompt */
#define MARK_WIDTH 4  /* of "[k] " */
#define LONGEST_HEADING 78
#define WRAPPED_HEADINGS 2
#define MIN_ROWS 3
#define FIRST_WIDE_CHARACTER 0x1100

size_t screen_rows(const struct screen *screen, const struct buf *before, size_t tables, size_t other_lines)
{
	size_t used = SPARE_LINES;

	if (screen->has_limit || !screen->lines)
		return screen->has_limit ? screen->limit : NO_LIMIT;
	other_lines += screen->columns < LONGEST_HEADING ? WRAPPED_HEADINGS : 0;
	for (size_t i = 0; i < before->size; i++)
		used += before->data[i] == '\n';
	return max_u64(sub_or_zero(sub_or_zero(screen->lines, used) / max_u64(tables, 1), other_lines), MIN_ROWS);
}

/* wcwidth() knows only ASCII in the C locale. Without one for UTF-8, too much room is better than too little. */
static size_t width_beyond_ascii(uint32_t character)
{
	static locale_t utf8;
	static bool has_sought;

	if (!has_sought)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	has_sought = true;
	if (!utf8)
		return character < FIRST_WIDE_CHARACTER ? 1 : 2;

	locale_t usual = uselocale(utf8);
	const int width = wcwidth((wchar_t)character);
	uselocale(usual);
	return width < 0 ? 2 : (size_t)width;
}

/* Returns the width of the character at *at, and moves past it. */
static size_t take_character(const struct buf *text, size_t *at)
{
	uint32_t character = text->data[(*at)++];

	if (character < 0x80)
		return 1;
	character &= character < 0xe0 ? 0x1f : character < 0xf0 ? 0x0f : 0x07;
	while (*at < text->size && (text->data[*at] & 0xc0) == 0x80)
		character = character << 6 | (text->data[(*at)++] & 0x3f);
	return width_beyond_ascii(character);
}

size_t screen_width(const struct buf *text, size_t start)
{
	size_t width = 0;

	while (start < text->size)
		width += take_character(text, &start);
	return width;
}

/* The offset after as many characters as fit the width. It stops at the end of a line. */
static size_t skip_width(const struct buf *text, size_t at, size_t width)
{
	for (size_t next = at, used = 0; at < text->size && text->data[at] != '\n'; at = next) {
		used += take_character(text, &next);
		if (used > width)
			break;
	}
	return at;
}

/* Only a '<' after a word opens a list. One that is never closed, as in operator<, is left alone with all after it. */
static void shorten_templates(struct buf *text, size_t start)
{
	size_t to = start, opened = 0, depth = 0;

	for (size_t from = start; from < text->size; from++) {
		const uint8_t byte = text->data[from];

		if (byte == '<' && (depth || (to > start && text->data[to - 1] != ' ')) && !depth++)
			opened = to + 1;
		if (byte == '>' && depth && !--depth && to > opened + GAP_WIDTH) {
			memcpy(text->data + opened, GAP, GAP_WIDTH);
			to = opened + GAP_WIDTH;
		}
		text->data[to++] = byte;
	}
	buf_truncate(text, to);
}

/* The end of a name or a path says most, so that gets two thirds of the room. */
void screen_shorten(struct buf *text, size_t start, size_t width)
{
	if (screen_width(text, start) <= width)
		return;
	shorten_templates(text, start);

	size_t left = screen_width(text, start);
	if (left <= width)
		return;

	const size_t room = sub_or_zero(width, GAP_WIDTH),
		     head = max_u64((room + 2) / 3, min_u64(room / 2, MARK_WIDTH));
	const size_t head_end = skip_width(text, start, head);
	size_t tail = start;
	while (tail < text->size && left > room - head)
		left -= take_character(text, &tail);

	struct buf rest = { 0 };
	buf_append(&rest, GAP, min_u64(GAP_WIDTH, width));
	buf_append(&rest, text->data + tail, text->size - tail);
	buf_truncate(text, head_end);
	buf_append(text, buf_text(&rest), rest.size);
	text->failed |= rest.failed;
	buf_free(&rest);
}

void screen_wrap(const struct screen *screen, struct buf *text, size_t start)
{
	struct buf lines = { 0 };

	if (screen->columns < 2 * CONTINUED_WIDTH)
		return;
	for (size_t at = start, width = screen->columns; at < text->size;) {
		const size_t end = skip_width(text, at, width);
		const bool fits = end == text->size || text->data[end] == '\n';
		size_t blank = end;

		while (!fits && blank > at + CONTINUED_WIDTH && text->data[blank] != ' ')
			blank--;

		const size_t stop = fits ? min_u64(end + 1, text->size) : blank > at + CONTINUED_WIDTH ? blank : end;
		buf_append(&lines, text->data + at, stop - at);
		buf_printf(&lines, "%s", fits ? "" : CONTINUED);
		at = stop + (!fits && text->data[stop] == ' ');
		width = screen->columns - (fits ? 0 : CONTINUED_WIDTH);
	}
	buf_truncate(text, start);
	buf_append(text, buf_text(&lines), lines.size);
	text->failed |= lines.failed;
	buf_free(&lines);
}

void screen_write_rest(const struct screen *screen, size_t rows, struct buf *out)
{
	const size_t start = out->size;

	if (rows)
		buf_printf(out, "# %zu more row%s; --limit 0 prints all\n", rows, plural(rows));
	screen_wrap(screen, out, start);
}

/* Each unit is a thousand times the one before. */
static struct amount amount_in(double value, const char *const *units, size_t count)
{
	struct amount amount;
	size_t unit = 0;

	for (; unit + 1 < count && value >= 999.95; unit++)
		value /= 1000;

	const bool is_whole = !unit && value <= (double)(uint64_t)value;
	const int decimals = is_whole || value >= 999.95 ? 0 : value >= 99.995 ? 1 : value >= 9.9995 ? 2 : 3;
	snprintf(amount.text, sizeof(amount.text), "%.*f%s", decimals, value, value > 0 ? units[unit] : "");
	return amount;
}

struct amount amount_of_time(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };

	return amount_in(ns, units, ARRAY_SIZE(units));
}

struct amount amount_of_count(double count)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P" };

	return amount_in(count, units, ARRAY_SIZE(units));
}
