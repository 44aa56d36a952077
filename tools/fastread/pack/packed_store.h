/*
 * packed_store.h - writes the files that a resolver has used into a pack, as a store that perf can use too.
 */
#ifndef FASTREAD_PACK_PACKED_STORE_H
#define FASTREAD_PACK_PACKED_STORE_H

#include "fastread/pack/tar_writer.h"
#include "symbol/resolver.h"

/* For a resolver that remembers its use. A failure is the writer's. */
void packed_store_write(struct tar_writer *writer, struct resolver *resolver, bool with_dwarf,
			const struct notifier *notifier);

#endif
