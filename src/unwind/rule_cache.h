/*
 * rule_cache.h - the rules that were last looked up, by binary and address.
 *
 * Each block of code has a slot for the rule that covers most of it. Neighbouring blocks have neighbouring slots, so
 * hot code takes few cache lines. The other rules, such as those of a prologue, have slots by their exact address.
 * Few rules differ, so slots share them. Zeroed memory is an empty cache.
 * Threads: one at a time.
 */
#ifndef FASTREC_UNWIND_RULE_CACHE_H
#define FASTREC_UNWIND_RULE_CACHE_H

#include "unwind/rule.h"

#define RULE_CACHE_BLOCK_SHIFT 7
#define RULE_CACHE_BLOCK_BITS 16
#define RULE_CACHE_EXACT_BITS 14
#define RULE_CACHE_RULE_BITS 12

struct rule_slot {
	uint64_t file_offset;
	uint32_t serial; /* its low bits. A slot does not last for four billion binaries */
	uint16_t bytes, rule;
};

struct rule_cache {
	struct rule_slot by_block[1 << RULE_CACHE_BLOCK_BITS], by_address[1 << RULE_CACHE_EXACT_BITS];
	struct rule rules[1 << RULE_CACHE_RULE_BITS];
	uint16_t by_content[1 << RULE_CACHE_RULE_BITS]; /* where an equal rule may be */
	uint16_t count;
};

static ALWAYS_INLINE struct rule_slot *rule_cache_block_slot(struct rule_cache *cache, uint32_t serial, uint64_t block)
{
	return &cache->by_block[(block + (serial * GOLDEN_RATIO >> (64 - RULE_CACHE_BLOCK_BITS))) %
				ARRAY_SIZE(cache->by_block)];
}

static ALWAYS_INLINE struct rule_slot *rule_cache_exact_slot(struct rule_cache *cache, uint32_t serial,
							     uint64_t file_offset)
{
	return &cache->by_address[(file_offset + ((uint64_t)serial << 32)) * GOLDEN_RATIO >>
				  (64 - RULE_CACHE_EXACT_BITS)];
}

static ALWAYS_INLINE bool rule_slot_covers(const struct rule_slot *slot, uint32_t serial, uint64_t file_offset)
{
	return file_offset - slot->file_offset < slot->bytes && slot->serial == serial;
}

/* Returns NULL if the rule is not there. A rule is valid until the next is added. */
static ALWAYS_INLINE const struct rule *rule_cache_find(struct rule_cache *cache, uint32_t serial, uint64_t file_offset)
{
	const struct rule_slot *slot = rule_cache_block_slot(cache, serial, file_offset >> RULE_CACHE_BLOCK_SHIFT);

	if (LIKELY(rule_slot_covers(slot, serial, file_offset)))
		return &cache->rules[slot->rule];
	slot = rule_cache_exact_slot(cache, serial, file_offset);
	return rule_slot_covers(slot, serial, file_offset) ? &cache->rules[slot->rule] : NULL;
}

/* Takes over a rule that holds for so many bytes from file_offset on, and returns it as kept. */
const struct rule *rule_cache_add(struct rule_cache *cache, uint32_t serial, uint64_t file_offset, uint64_t bytes,
				  struct rule rule);

/* Before the cache's memory goes. */
void rule_cache_free_rules(struct rule_cache *cache);

#endif
