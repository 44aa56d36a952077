/*
 * map_set.h - the mappings of one address space, sorted and disjoint, shared between processes until one changes it.
 *
 * NULL is the empty set. A function that changes a set takes the address of the caller's reference, and may replace it.
 * Sharing takes O(1) and a change O(log n), and no change shows through another reference.
 *
 * Threads: one at a time for the sets of a pool, sharing and releasing included. But while a reference is held, any
 *          thread may use it in the calls that take a const set.
 */
#ifndef FASTREC_TASK_STATE_MAP_SET_H
#define FASTREC_TASK_STATE_MAP_SET_H

#include "task/map_description.h"
#include "task/state/map_tree.h"
#include "task/task_mapping.h"

/* What all the sets of one table have in common. Free its store after them. */
struct map_pool {
	struct map_store store;
	size_t set_limit;   /* mappings in one set; 8 at least */
	uint64_t forgotten; /* mappings dropped to stay within set_limit */
	uint64_t serial;    /* counts the times that a mapping has been ranked */
	uint64_t now_ns;    /* the time that a new mapping is marked with */
	void *attachment;   /* and what is attached to it, or NULL */
};

/* What becomes of an older mapping that a new one overlaps. */
enum map_overlap {
	MAP_KEEP_BOTH_ENDS,
	MAP_KEEP_START, /* for the kernel, where a piece that has lost its start would name the wrong symbols */
};

struct map_set;

/* Returns another reference to the set. */
struct map_set *map_set_share(struct map_set *set);

/* Gives up the reference and leaves *set empty. */
void map_set_release(struct map_pool *pool, struct map_set **set);

/*
 * Both return 0, or -ENOMEM with the set as it was. No record tells of munmap, so a full set makes room by a guess: it
 * drops data first, and last what has samples or is recent. The removal drops a whole mapping.
 */
int map_set_add(struct map_pool *pool, struct map_set **set, const struct map_description *map,
		enum map_overlap overlap);
int map_set_remove_at(struct map_pool *pool, struct map_set **set, uint64_t address);

bool map_set_find(const struct map_set *set, uint64_t address, struct task_mapping *out);

/* The nearest code of a file above the address, or else below it. It passes only a few data mappings on the way. */
bool map_set_find_code_beside(const struct map_set *set, uint64_t address, bool above, struct task_mapping *out);

/* Visits the mappings that have an attachment, until a call does not return 0. */
int map_set_visit_attached(const struct map_set *set, int (*visit)(void *context, const struct task_mapping *mapping),
			   void *context);

/* Whether a mapping that was added after time_ns lies in the range that `map` describes. */
bool map_set_has_newer(const struct map_set *set, const struct map_description *map, uint64_t time_ns);

/* Emits anonymous data mappings over what `old` maps of files, wherever `current` maps nothing. */
int map_set_emit_covers(const struct map_set *old, const struct map_set *current, uint32_t pid,
			const struct record_sink *sink);

/* Emits each mapping as the type of record that it came from, after the file's code that it covers. */
int map_set_emit(const struct map_set *set, uint32_t pid, uint32_t tid, const struct record_sink *sink);

#endif
