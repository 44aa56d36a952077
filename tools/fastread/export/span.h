/*
 * span.h - a part of a text that a person typed or saved. Case never matters in a comparison.
 */
#ifndef FASTREAD_EXPORT_SPAN_H
#define FASTREAD_EXPORT_SPAN_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct span {
	const char *text;
	size_t length;
};

static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static inline bool span_is(struct span span, const char *text)
{
	return span.length == strlen(text) && strncasecmp(span.text, text, span.length) == 0;
}

/* Each shortens the span if it returns true. */

static inline bool span_take_prefix(struct span *span, const char *prefix)
{
	const size_t length = strlen(prefix);

	if (span->length < length || strncasecmp(span->text, prefix, length) != 0)
		return false;
	*span = (struct span){ span->text + length, span->length - length };
	return true;
}

static inline bool span_take_suffix(struct span *span, const char *suffix)
{
	const size_t length = strlen(suffix);

	if (span->length < length || strncasecmp(span->text + span->length - length, suffix, length) != 0)
		return false;
	span->length -= length;
	return true;
}

/* Parts the span at the first separator. Without one, it returns false, and all of it is *before. */
static inline bool span_split(struct span span, char separator, struct span *before, struct span *after)
{
	const char *at = memchr(span.text, separator, span.length);

	*before = (struct span){ span.text, at ? (size_t)(at - span.text) : span.length };
	*after = at ? (struct span){ at + 1, span.length - before->length - 1 } : span_of("");
	return at;
}

static inline struct span span_trim(struct span span)
{
	while (span.length && isspace((unsigned char)span.text[span.length - 1]))
		span.length--;
	while (span.length && isspace((unsigned char)span.text[0]))
		span = (struct span){ span.text + 1, span.length - 1 };
	return span;
}

/* Without the blanks around it, and then without one pair of quotes. */
static inline struct span span_unquote(struct span span)
{
	span = span_trim(span);
	if (span.length >= 2 && (span.text[0] == '"' || span.text[0] == '\'') &&
	    span.text[span.length - 1] == span.text[0])
		return (struct span){ span.text + 1, span.length - 2 };
	return span;
}

#endif
