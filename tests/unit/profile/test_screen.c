#include "profile/screen.h"

#include <criterion/criterion.h>

static struct buf text;

static void free_text(void)
{
	buf_free(&text);
}

static const char *shortened(const char *name, size_t width)
{
	buf_truncate(&text, 0);
	buf_printf(&text, "> %s", name);
	screen_shorten(&text, 2, width);
	cr_expect_leq(screen_width(&text, 2), width, "%s", buf_text(&text));
	return buf_text(&text) + 2;
}

Test(screen, template_arguments_go_first_and_then_the_middle, .fini = free_text)
{
	const char *name = "std::map<int, std::pair<int, long> >::find<int>";

	cr_expect_str_eq(shortened(name, 47), name);
	cr_expect_str_eq(shortened(name, 46), "std::map<...>::find<int>");
	cr_expect_str_eq(shortened(name, 18), "std::...:find<int>");
	cr_expect_str_eq(shortened("<some::Type as Trait>::call", 18), "<some...ait>::call");
}

Test(screen, no_character_is_split_at_any_width, .fini = free_text)
{
	for (size_t width = 0; width < 30; width++) {
		const char *name = shortened("漢字é漢字a漢字<漢字>漢字", width);
		size_t bytes = 0;

		for (const char *at = name; *at; at++)
			bytes += (*at & 0xf0) == 0xe0 ? 3 : (*at & 0xe0) == 0xc0 ? 2 : (*at & 0x80) == 0;
		cr_expect_eq(bytes, strlen(name));
	}
	cr_expect_eq(screen_width(&text, 2), 24);
}

Test(screen, lines_are_broken_between_words_or_else_within_them, .fini = free_text)
{
	buf_printf(&text, "# short\n\n# one two three four five\n# 0123456789012345678901\n");
	screen_wrap(&(struct screen){ .columns = 16 }, &text, 0);
	cr_expect_str_eq(buf_text(&text),
			 "# short\n\n# one two three\n#     four five\n# 01234567890123\n#     45678901\n");
}

Test(screen, amounts_have_four_digits)
{
	cr_expect_str_eq(amount_of_time(0).text, "0");
	cr_expect_str_eq(amount_of_time(999).text, "999ns");
	cr_expect_str_eq(amount_of_time(999999).text, "1.000ms");
	cr_expect_str_eq(amount_of_time(25e7).text, "250.0ms");
	cr_expect_str_eq(amount_of_time(864e11).text, "86400s");
	cr_expect_str_eq(amount_of_count(7).text, "7");
	cr_expect_str_eq(amount_of_count(0.5).text, "0.500");
	cr_expect_str_eq(amount_of_count(12500).text, "12.50k");
}
