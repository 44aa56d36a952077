#include "base/text/escape.h"

#define ILL_FORMED UINT32_MAX

struct character {
	uint32_t code; /* or ILL_FORMED */
	size_t size;
};

static struct character decode(const uint8_t *bytes, size_t left)
{
	static const uint32_t lowest_code[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const struct character ill_formed = { ILL_FORMED, 1 };

	if (bytes[0] < 0x80)
		return (struct character){ bytes[0], 1 };
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return ill_formed;

	const size_t size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
	if (size > left)
		return ill_formed;

	uint32_t code = bytes[0] & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return ill_formed;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < lowest_code[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return ill_formed;
	return (struct character){ code, size };
}

static bool is_printable(uint32_t code)
{
	if (code < 0xa0)
		return code >= 0x20 && code < 0x7f;

	const bool moves_text = code == 0x61c || code == 0x200e || code == 0x200f ||
				(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return !moves_text && code != ILL_FORMED;
}

/* How many bytes from the start need no escape. `reserved` is an ASCII character that does, as a backslash does. */
static size_t plain_run(const uint8_t *bytes, size_t size, uint32_t reserved)
{
	size_t run = 0;

	while (run < size) {
		const struct character next = decode(bytes + run, size - run);

		if (!is_printable(next.code) || next.code == '\\' || next.code == reserved)
			break;
		run += next.size;
	}
	return run;
}

/* Returns false if the character has none. */
static bool append_short_form(struct buf *out, uint32_t code)
{
	static const char forms[][4] = { "\n\\n", "\r\\r", "\t\\t", "\\\\\\", "\"\\\"" };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (code == (uint32_t)forms[i][0]) {
			buf_append(out, &forms[i][1], 2);
			return true;
		}
	}
	return false;
}

static void escape(struct buf *out, const uint8_t *bytes, size_t size, uint32_t reserved, bool as_json)
{
	for (size_t done = 0; done < size;) {
		const size_t run = plain_run(bytes + done, size - done, reserved);

		buf_append(out, bytes + done, run);
		done += run;
		if (done == size)
			break;

		const struct character next = decode(bytes + done, size - done);
		if (append_short_form(out, next.code)) {
			done++;
		} else if (as_json) {
			buf_printf(out, "\\u%04x", next.code == ILL_FORMED ? 0xfffdU : next.code);
			done += next.size;
		} else {
			buf_printf(out, "\\x%02x", bytes[done++]);
		}
	}
}

void escape_terminal(struct buf *out, const char *text)
{
	escape_terminal_bytes(out, text, strlen(text));
}

void escape_terminal_bytes(struct buf *out, const void *bytes, size_t size)
{
	escape(out, bytes, size, '\\', false);
}

void escape_folded(struct buf *out, const char *text)
{
	escape(out, (const uint8_t *)text, strlen(text), ';', false);
}

void escape_json(struct buf *out, const char *text)
{
	buf_append(out, "\"", 1);
	escape(out, (const uint8_t *)text, strlen(text), '"', true);
	buf_append(out, "\"", 1);
}
