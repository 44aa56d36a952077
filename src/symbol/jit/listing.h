/*
 * listing.h - all the names that one process has for its own code, between two execs.
 */
#ifndef FASTREC_SYMBOL_JIT_LISTING_H
#define FASTREC_SYMBOL_JIT_LISTING_H

#include "symbol/jit/map_search.h"
#include "symbol/jit/source.h"

/* What all listings of a reader share. */
struct jit_context {
	struct jit_sources sources;
	struct origin origin;
	struct exits exits;
	const char *symfs;
	uint64_t start_ns; /* of the first of the consecutive files that are being read; 0 if not known yet */
	bool is_live;
};

struct listing {
	/* It holds between these times. The edition is for the caller. */
	uint64_t first_ns, last_ns, edition;

	/* A parent's listing holds for the time of the fork. */
	struct listing *parent;
	uint32_t parent_pid; /* or 0 */
	uint64_t fork_ns;

	struct jit_context *context;
	struct life life; /* a copy */
	uint64_t time_ns, begin_ns, exec_ns, end_ns;
	struct buf series[INDEX_SERIES_COUNT]; /* each has its generations, oldest first */
	struct jit_source *found[2];	       /* outside the stores: the jitdump and the perf map */
	size_t first_kept[INDEX_SERIES_COUNT]; /* earlier generations have been released */
	bool has_ended, has_stored, has_searched;
	enum jit_problem problem;
};

struct match {
	struct code *code; /* or NULL */
	const char *name;  /* NULL also where code has moved away */
};

/* Reads the index. The life must outlive the listing. NULL if out of memory. */
struct listing *listing_create(struct jit_context *context, const struct life *life, uint64_t time_ns);
void listing_destroy(struct listing *listing); /* with its parents. NULL is fine. */

/*
 * Finds what the address held at that time. If that is unknown, *later is the first that a map came to say of it, if
 * anything. Lowers *last_ns to the time up to which both hold.
 */
struct match listing_find(struct listing *listing, uint64_t address, uint64_t time_ns, struct match *later,
			  uint64_t *last_ns);

/* The listing of the process whose code it had at first, or NULL. Ask after listing_find(). */
struct listing *listing_parent(struct listing *listing);

/* JIT_FINE if it has a map or a dump that is sound. Ask after listing_find(). */
enum jit_problem listing_problem(const struct listing *listing);

#endif
