/*
 * dictionary.h - keeps one copy of each run of bytes, with room for a value. Zeroed memory is an empty dictionary.
 *
 * A failed allocation sticks in `failed`, so that a caller may go on and check once.
 */
#ifndef FASTREC_BASE_CONTAINER_DICTIONARY_H
#define FASTREC_BASE_CONTAINER_DICTIONARY_H

#include "base/container/map64.h"

/* An entry never moves. Its value starts as zeros. */
struct dictionary_entry {
	struct dictionary_entry *same_hash;
	union {
		void *pointer;
		struct {
			uint64_t samples, period;
		};
	};
	size_t size;
	_Alignas(8) char key[]; /* followed by a NUL */
};

struct dictionary {
	uint64_t seed; /* the process's own, so that no recording can hold names that were made to collide */
	struct map64 by_hash;
	size_t count;
	bool failed;
};

/* Frees the entries, not what they point to. */
void dictionary_free(struct dictionary *dictionary);

/* The same, after a call for each entry's `pointer` that is not NULL. */
void dictionary_free_with_values(struct dictionary *dictionary, void (*free_value)(void *pointer));

/* The key's entry, or NULL if there is none. */
struct dictionary_entry *dictionary_find(const struct dictionary *dictionary, const void *key, size_t size);

/* The key's entry, which may be new. NULL if out of memory. */
struct dictionary_entry *dictionary_add(struct dictionary *dictionary, const void *key, size_t size);

/* The one copy of the text, so that equal texts have equal addresses, which are multiples of 8. "" if out of memory. */
const char *dictionary_text(struct dictionary *dictionary, const char *text);

struct dictionary_walk {
	size_t cursor;
	struct dictionary_entry *next;
};

/* Visits every entry: start with a zeroed walk and stop at NULL. */
struct dictionary_entry *dictionary_next(const struct dictionary *dictionary, struct dictionary_walk *walk);

/* An array of all `count` entries for the caller to free, sorted by qsort(). NULL if out of memory. */
struct dictionary_entry **dictionary_sorted(struct dictionary *dictionary, int (*compare)(const void *, const void *));

#endif
