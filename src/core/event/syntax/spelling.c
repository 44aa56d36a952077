#include "core/event/syntax/spelling.h"

#include "base/util.h"

#include <ctype.h>

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many insertions, deletions, replacements and swaps of neighbours turn a into b. Case is ignored. */
static uint64_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t rows[3][SPELLING_LIMIT] = { 0 };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = (uint8_t)j;
	for (size_t i = 1; i <= a_length; i++) {
		uint8_t *row = rows[i % 3];
		const uint8_t *last = rows[(i + 2) % 3];
		const uint8_t *before_last = rows[(i + 1) % 3];

		row[0] = (uint8_t)i;
		for (size_t j = 1; j <= b_length; j++) {
			uint64_t cost = min_u64(row[j - 1], last[j]) + 1;

			cost = min_u64(cost, last[j - 1] + (alike(a[i - 1], b[j - 1]) ? 0U : 1U));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
				cost = min_u64(cost, before_last[j - 2] + 1U);
			row[j] = (uint8_t)cost;
		}
	}
	return rows[a_length % 3][b_length];
}

/* A tracepoint is often typed without its system. */
static uint64_t distance_to_name(const char *word, size_t word_length, const char *name, size_t length)
{
	const uint64_t whole = distance(word, word_length, name, length);
	const char *colon = memchr(name, ':', length);

	if (!colon || strchr(word, ':'))
		return whole;
	return min_u64(whole, 1 + distance(word, word_length, colon + 1, length - (size_t)(colon + 1 - name)));
}

bool spelling_nearest(const char *word, const char *lines, char nearest[static SPELLING_LIMIT])
{
	const size_t word_length = strlen(word);
	uint64_t too_far = min_u64(word_length / 3 + 1, 5) + (word_length > 2);
	bool found = false;

	if (word_length >= SPELLING_LIMIT)
		return false;
	for (const char *line = lines; *line; line += strspn(line, "\n")) {
		const size_t length = strcspn(line, "\n");
		const uint64_t cost =
			length < SPELLING_LIMIT ? distance_to_name(word, word_length, line, length) : too_far;

		if (cost < too_far) {
			too_far = cost;
			found = true;
			memcpy(nearest, line, length);
			nearest[length] = '\0';
		}
		line += length;
	}
	return found;
}
