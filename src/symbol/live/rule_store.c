#include "symbol/live/rule_store.h"

#include <stdlib.h>
#include <xxhash.h>

struct shared_rules {
	union mapped_file_id id;
	struct unwind_rules *rules;
	size_t users;
};

static uint64_t key_of(const struct binary_id *id)
{
	return XXH3_64bits(&id->file, sizeof(id->file));
}

void rule_store_free(struct rule_store *store)
{
	map64_free(&store->by_id);
}

struct unwind_rules *rule_store_share(struct rule_store *store, const struct binary_id *id, struct unwind_rules *fresh)
{
	struct map64_slot *slot = map64_find(&store->by_id, key_of(id));
	struct shared_rules *shared = slot ? slot->pointer : NULL;

	if (!shared && fresh && (shared = malloc(sizeof(*shared)))) {
		slot = map64_insert(&store->by_id, key_of(id));
		if (slot) {
			*shared = (struct shared_rules){ id->file, fresh, 1 };
			slot->pointer = shared;
			store->bytes += unwind_rules_bytes(fresh);
			return fresh;
		}
		free(shared);
		shared = NULL;
	}
	unwind_rules_destroy(fresh);
	if (!shared || memcmp(&shared->id, &id->file, sizeof(id->file)) != 0)
		return NULL;
	shared->users++;
	return shared->rules;
}

void rule_store_release(struct rule_store *store, const struct binary_id *id)
{
	struct shared_rules *shared = map64_find(&store->by_id, key_of(id))->pointer;

	if (--shared->users)
		return;
	map64_remove(&store->by_id, key_of(id));
	store->bytes -= unwind_rules_bytes(shared->rules);
	unwind_rules_destroy(shared->rules);
	free(shared);
}
