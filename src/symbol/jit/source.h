/*
 * source.h - one parsed copy of each perf map or jitdump, however many processes and files need it.
 *
 * Getting a source again reads only what has been added.
 */
#ifndef FASTREC_SYMBOL_JIT_SOURCE_H
#define FASTREC_SYMBOL_JIT_SOURCE_H

#include "io/read/pack.h"
#include "symbol/jit/follower.h"
#include "symbol/jit/used.h"

#define SOURCES_MAX_BYTES (4 * GIB)

struct jit_source {
	struct perf_map map;
	enum jit_problem problem; /* at a limit, the map is empty */
	uint32_t references;
	uint64_t key, text_bytes;
	struct follower follower; /* of one that is not in a store */
};

/* Zeroed memory is an empty set. */
struct jit_sources {
	struct buf stores;	  /* their paths, each with its NUL */
	const struct pack *packs; /* while a recording in one is read: they take the place of the stores */
	struct map64 by_key;
	uint64_t bytes;
	struct used used;
	bool failed;
};

void sources_free(struct jit_sources *sources);

/* Frees those that nothing refers to. */
void sources_sweep(struct jit_sources *sources);

/* Appends the whole lines of the pid's index from every store. */
void sources_read_index(struct jit_sources *sources, uint64_t run_id, uint32_t pid, struct buf *out);

/* Both add a reference. They return NULL if no store has the item, or if memory ran out. */
struct jit_source *sources_get_stored(struct jit_sources *sources, uint64_t run_id, const char *name);
struct jit_source *sources_get_found(struct jit_sources *sources, uint64_t run_id, const char *name, int fd,
				     const struct map_status *status,
				     const struct dump_clock *clock /* NULL for a map */);

static inline void source_release(struct jit_source **source)
{
	if (*source)
		(*source)->references--;
	*source = NULL;
}

#endif
