/*
 * code_map.h - which of the entries that cover an address was the latest at a given time.
 *
 * Entries are only added, and any time may be asked about. Both take O(log n), however the entries overlap.
 * Zeroed memory is an empty map.
 */
#ifndef FASTREC_SYMBOL_JIT_CODE_MAP_H
#define FASTREC_SYMBOL_JIT_CODE_MAP_H

#include "base/container/buf.h"
#include "base/container/map64.h"

#define CODE_MAP_MAX_BYTES GIB
#define CODE_NO_NAME UINT32_MAX

struct code {
	uint64_t start, last;
	uint64_t since_ns, seen_ns; /* it came to be there between these times */
	const char *shown;	    /* for the caller; NULL at first */
	uint32_t name;		    /* from code_map_add_name(), or CODE_NO_NAME where code has moved away */
};

struct code_map {
	struct buf nodes, names;
	struct map64 newest; /* by pivot: the number of a node */
	uint64_t pivot_bits; /* the lowest set bit of each pivot */
	bool is_too_large;   /* CODE_MAP_MAX_BYTES was reached, and further entries are ignored */
	bool failed;	     /* the same, for want of memory */
};

void code_map_free(struct code_map *map);
size_t code_map_bytes(const struct code_map *map);

uint32_t code_map_add_name(struct code_map *map, const char *name, size_t length);

/* An entry that starts at address 0 is ignored. */
void code_map_add(struct code_map *map, struct code code);

/*
 * Of the entries that cover the address, returns the last with since_ns <= time_ns, or NULL; it is valid until the next
 * is added. Sets *next_ns to the lowest since_ns of the later ones, or to TIME_NEVER.
 */
struct code *code_map_find(const struct code_map *map, uint64_t address, uint64_t time_ns, uint64_t *next_ns);

static inline const char *code_name(const struct code_map *map, const struct code *code)
{
	return code->name == CODE_NO_NAME ? NULL : buf_text(&map->names) + code->name;
}

#endif
