/*
 * rule_store.h - the unwind rules of mapped binaries, once for all copies of a build, within a limit on their memory.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_SYMBOL_LIVE_RULE_STORE_H
#define FASTREC_SYMBOL_LIVE_RULE_STORE_H

#include "base/container/map64.h"
#include "task/binary_id.h"
#include "unwind/rules.h"

/* Zeroed memory with a limit is an empty one. */
struct rule_store {
	size_t bytes, limit_bytes;
	struct map64 by_id;
};

void rule_store_free(struct rule_store *store); /* All rules have been released. */

static inline bool rule_store_is_full(const struct rule_store *store)
{
	return store->bytes >= store->limit_bytes;
}

/*
 * Returns the binary's rules, which the caller must release; or NULL. `fresh`, which may be NULL, is used if there are
 * none yet, and is otherwise destroyed.
 */
struct unwind_rules *rule_store_share(struct rule_store *store, const struct binary_id *id, struct unwind_rules *fresh);
void rule_store_release(struct rule_store *store, const struct binary_id *id);

#endif
