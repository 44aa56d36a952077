/*
 * spelling.h - finds what a mistyped name was meant to be.
 */
#ifndef FASTREC_CORE_EVENT_SYNTAX_SPELLING_H
#define FASTREC_CORE_EVENT_SYNTAX_SPELLING_H

#include <stdbool.h>

#define SPELLING_LIMIT 128 /* longer names are neither corrected nor suggested */

/* Copies the line of `lines` that is nearest to word, and returns true, if one is near enough to be a typing slip. */
bool spelling_nearest(const char *word, const char *lines, char nearest[static SPELLING_LIMIT]);

#endif
