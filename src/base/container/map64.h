/*
 * map64.h - a hash map from 64-bit keys to a number or a pointer. Zeroed memory is an empty map.
 *
 * No choice of keys makes it slow, and nothing that a caller sees depends on chance.
 *
 * Threads: one at a time, or any number that only look up.
 */
#ifndef FASTREC_BASE_CONTAINER_MAP64_H
#define FASTREC_BASE_CONTAINER_MAP64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map64_slot {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	uint32_t next; /* in its bucket */
};

struct map64 {
	struct map64_slot *slots;
	uint32_t *buckets; /* in the same allocation */
	uint64_t multiplier;
	size_t capacity; /* 0 or a power of two */
	size_t count;
	uint8_t shift;
	bool has_drawn; /* a multiplier, at this capacity */
};

/* Frees the slots, not what they point to, and leaves an empty map. */
void map64_free(struct map64 *map);

/* The key's slot, or NULL. A slot is valid until the next insert or remove. */
struct map64_slot *map64_find(const struct map64 *map, uint64_t key);

/* The key's slot, with a zero value if it is new. NULL if out of memory. */
struct map64_slot *map64_insert(struct map64 *map, uint64_t key);

void map64_remove(struct map64 *map, uint64_t key);

/*
 * Visits every slot: start with *cursor = 0 and stop at NULL. The map must not gain or lose keys meanwhile. The order
 * is that of insertion, except that a removal moves the last key to the place of the removed one.
 */
struct map64_slot *map64_next(const struct map64 *map, size_t *cursor);

#endif
