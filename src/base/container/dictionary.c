#include "base/container/dictionary.h"

#include "base/container/intern.h"

#include <stdlib.h>

static uint64_t hash_of(const struct dictionary *dictionary, const void *key, size_t size)
{
	return XXH3_64bits_withSeed(key, size, dictionary->seed);
}

static struct dictionary_entry *find(const struct dictionary *dictionary, uint64_t hash, const void *key, size_t size)
{
	const struct map64_slot *slot = map64_find(&dictionary->by_hash, hash);
	struct dictionary_entry *entry = slot ? slot->pointer : NULL;

	while (entry && (entry->size != size || memcmp(entry->key, key, size) != 0))
		entry = entry->same_hash;
	return entry;
}

struct dictionary_entry *dictionary_find(const struct dictionary *dictionary, const void *key, size_t size)
{
	return find(dictionary, hash_of(dictionary, key, size), key, size);
}

struct dictionary_entry *dictionary_add(struct dictionary *dictionary, const void *key, size_t size)
{
	if (!dictionary->count)
		dictionary->seed = intern_seed();

	const uint64_t hash = hash_of(dictionary, key, size);
	struct dictionary_entry *entry = find(dictionary, hash, key, size);

	if (entry)
		return entry;
	entry = calloc(1, sizeof(*entry) + size + 1);

	struct map64_slot *slot = entry ? map64_insert(&dictionary->by_hash, hash) : NULL;
	if (!slot) {
		free(entry);
		dictionary->failed = true;
		return NULL;
	}
	entry->same_hash = slot->pointer;
	entry->size = size;
	memcpy(entry->key, key, size);
	slot->pointer = entry;
	dictionary->count++;
	return entry;
}

const char *dictionary_text(struct dictionary *dictionary, const char *text)
{
	static _Alignas(8) const char nothing[] = "";
	const struct dictionary_entry *entry = dictionary_add(dictionary, text, strlen(text));

	return entry ? entry->key : nothing;
}

struct dictionary_entry *dictionary_next(const struct dictionary *dictionary, struct dictionary_walk *walk)
{
	struct dictionary_entry *entry = walk->next;

	if (!entry) {
		const struct map64_slot *slot = map64_next(&dictionary->by_hash, &walk->cursor);

		entry = slot ? slot->pointer : NULL;
	}
	walk->next = entry ? entry->same_hash : NULL;
	return entry;
}

struct dictionary_entry **dictionary_sorted(struct dictionary *dictionary, int (*compare)(const void *, const void *))
{
	struct dictionary_entry **entries = calloc(dictionary->count + 1, sizeof(struct dictionary_entry *));
	struct dictionary_walk walk = { 0 };

	if (!entries) {
		dictionary->failed = true;
		return NULL;
	}
	for (size_t i = 0; i < dictionary->count; i++)
		entries[i] = dictionary_next(dictionary, &walk);
	qsort(entries, dictionary->count, sizeof(struct dictionary_entry *), compare);
	return entries;
}

void dictionary_free(struct dictionary *dictionary)
{
	struct dictionary_walk walk = { 0 };

	for (struct dictionary_entry *entry; (entry = dictionary_next(dictionary, &walk));)
		free(entry);
	map64_free(&dictionary->by_hash);
	*dictionary = (struct dictionary){ 0 };
}

void dictionary_free_with_values(struct dictionary *dictionary, void (*free_value)(void *pointer))
{
	struct dictionary_walk walk = { 0 };

	for (const struct dictionary_entry *entry; (entry = dictionary_next(dictionary, &walk));) {
		if (entry->pointer)
			free_value(entry->pointer);
	}
	dictionary_free(dictionary);
}
