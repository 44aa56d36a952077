#include "unwind/rule_cache.h"

#define BLOCK_BYTES (UINT64_C(1) << RULE_CACHE_BLOCK_SHIFT)
#define FILLED_BYTES (4 * KIB) /* how far ahead of an address its rule is noted */

void rule_cache_free_rules(struct rule_cache *cache)
{
	for (size_t i = 0; i < cache->count; i++)
		if (cache->rules[i].kind == RULE_GENERAL)
			rule_free(&cache->rules[i]);
}

static uint16_t keep_rule(struct rule_cache *cache, const struct rule *rule)
{
	const uint64_t content = (uint32_t)rule->cfa_offset + ((uint64_t)rule->saved.mask << 32) + rule->kind;
	uint16_t *equal = &cache->by_content[(content * GOLDEN_RATIO + rule->cfa_register) * GOLDEN_RATIO >>
					     (64 - RULE_CACHE_RULE_BITS)];

	if (*equal < cache->count && rule_equals(&cache->rules[*equal], rule))
		return *equal;
	if (cache->count == ARRAY_SIZE(cache->rules)) {
		rule_cache_free_rules(cache);
		memset(cache, 0, sizeof(*cache));
	}
	cache->rules[cache->count] = *rule;
	return *equal = cache->count++;
}

static uint64_t bytes_covered(const struct rule_slot *slot, uint32_t serial, uint64_t block)
{
	const uint64_t start = max_u64(slot->file_offset, block * BLOCK_BYTES);
	const uint64_t end = min_u64(slot->file_offset + slot->bytes, (block + 1) * BLOCK_BYTES);

	return slot->serial == serial ? sub_or_zero(end, start) : 0;
}

const struct rule *rule_cache_add(struct rule_cache *cache, uint32_t serial, uint64_t file_offset, uint64_t bytes,
				  struct rule rule)
{
	const struct rule_slot added = { file_offset, serial, (uint16_t)min_u64(bytes, FILLED_BYTES),
					 keep_rule(cache, &rule) };
	const uint64_t first = file_offset / BLOCK_BYTES;

	for (uint64_t block = first; block <= (file_offset + added.bytes - 1) / BLOCK_BYTES; block++) {
		struct rule_slot *slot = rule_cache_block_slot(cache, serial, block);

		if (bytes_covered(&added, serial, block) > bytes_covered(slot, serial, block))
			*slot = added;
	}
	if (!rule_slot_covers(rule_cache_block_slot(cache, serial, first), serial, file_offset))
		*rule_cache_exact_slot(cache, serial, file_offset) = added;
	return &cache->rules[added.rule];
}
