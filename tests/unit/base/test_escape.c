#include "base/text/escape.h"

#include <criterion/criterion.h>

static void expect(void (*escape)(struct buf *, const char *), const char *text, const char *escaped)
{
	struct buf out = { 0 };

	escape(&out, text);
	cr_expect_str_eq(buf_text(&out), escaped);
	buf_free(&out);
}

Test(escape, printable_text_is_copied)
{
	expect(escape_terminal, "", "");
	expect(escape_terminal, "a; \"b\" \xc3\xa9\xe6\x97\xa5\xf0\x9f\x99\x82",
	       "a; \"b\" \xc3\xa9\xe6\x97\xa5\xf0\x9f\x99\x82");
}

Test(escape, controls_do_not_reach_a_terminal)
{
	expect(escape_terminal, "\033[2J\n\r\t\\\x7f", "\\x1b[2J\\n\\r\\t\\\\\\x7f");
	expect(escape_terminal, "\xc2\x9b", "\\xc2\\x9b");
	expect(escape_terminal, "\xe2\x80\x8f", "\\xe2\\x80\\x8f");
}

Test(escape, ill_formed_bytes_are_shown_one_by_one)
{
	expect(escape_terminal, "\xff\x80", "\\xff\\x80");
	expect(escape_terminal, "cut \xe6\x97", "cut \\xe6\\x97");
	expect(escape_terminal, "\xc0\xaf", "\\xc0\\xaf");		     /* too long a form */
	expect(escape_terminal, "\xed\xa0\x80", "\\xed\\xa0\\x80");	     /* a surrogate */
	expect(escape_terminal, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past the last code point */
	expect(escape_terminal, "\xe6x", "\\xe6x");
}

Test(escape, bytes_may_hold_nul)
{
	struct buf out = { 0 };

	escape_terminal_bytes(&out, "a\0\xc3\xa9", 3);
	cr_expect_str_eq(buf_text(&out), "a\\x00\\xc3");
	buf_free(&out);
}

Test(escape, a_folded_frame_has_no_separator)
{
	expect(escape_folded, "a;b c\n", "a\\x3bb c\\n");
}

Test(escape, json_is_quoted_and_well_formed)
{
	expect(escape_json, "", "\"\"");
	expect(escape_json, "\"\\\n\033;\xc3\xa9", "\"\\\"\\\\\\n\\u001b;\xc3\xa9\"");
	expect(escape_json, "\xe2\x80\xa8\xe6\x97", "\"\\u2028\\ufffd\\ufffd\"");
}
