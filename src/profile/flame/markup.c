#include "profile/flame/markup.h"

#include "base/text/escape.h"

/* U+FFFE and U+FFFF are well-formed UTF-8, but XML forbids them. */
static bool is_forbidden(const char *text, size_t size)
{
	return size >= 3 && (memcmp(text, "\xef\xbf\xbe", 3) == 0 || memcmp(text, "\xef\xbf\xbf", 3) == 0);
}

void markup_append(struct buf *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (is_forbidden(text + i, size - i)) {
			i += 2;
			buf_printf(out, "\\xef\\xbf\\x%02x", (uint8_t)text[i]);
		} else if (text[i] == '<' || text[i] == '>' || text[i] == '&') {
			buf_printf(out, "&%s;", text[i] == '<' ? "lt" : text[i] == '>' ? "gt" : "amp");
		} else {
			buf_append(out, text + i, 1);
		}
	}
}

void markup_escape(struct buf *out, const char *text)
{
	struct buf printable = { 0 };

	escape_terminal(&printable, text);
	markup_append(out, buf_text(&printable), printable.size);
	out->failed |= printable.failed;
	buf_free(&printable);
}
