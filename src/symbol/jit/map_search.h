/*
 * map_search.h - looks on this machine for the perf map and the jitdump of a recorded process.
 */
#ifndef FASTREC_SYMBOL_JIT_MAP_SEARCH_H
#define FASTREC_SYMBOL_JIT_MAP_SEARCH_H

#include "symbol/jit/exits.h"
#include "symbol/jit/jitdump.h"
#include "symbol/jit/life.h"
#include "symbol/jit/map_file.h"

struct map_search {
	const struct origin *origin;
	struct exits *exits;
	const char *symfs; /* or NULL */
	bool only_symfs;
	const struct life *life;
	uint64_t time_ns; /* a time at which it lived */

	/* Set by map_search_start(). */
	bool is_alive;
	struct process_facts facts; /* if it is */
	uint64_t successor_ns;	    /* the time of day at which a later process of that pid started, or TIME_NEVER */
};

void map_search_start(struct map_search *search);

/* *fd is -1 unless it returns JIT_FINE. */
enum jit_problem map_search_open(const struct map_search *search, bool wants_dump, int *fd, struct map_status *status);

struct dump_clock map_search_dump_clock(const struct map_search *search, const struct map_status *status);

/* The live process that it was forked from, with the time of that; or 0. */
uint32_t map_search_parent(const struct map_search *search, uint64_t *fork_ns);

#endif
