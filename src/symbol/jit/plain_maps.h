/*
 * plain_maps.h - gathers the names that JIT code was given, as a perf map for each pid. Zeroed memory has none.
 *
 * Such a map has no times. So code that overlaps code of another name is left out, as perf would take one for the
 * other.
 */
#ifndef FASTREC_SYMBOL_JIT_PLAIN_MAPS_H
#define FASTREC_SYMBOL_JIT_PLAIN_MAPS_H

#include "base/container/dictionary.h"
#include "symbol/jit/code_map.h"
#include "symbol/jit/names.h"

struct plain_maps {
	struct dictionary codes;
	struct buf key; /* scratch */
};

void plain_maps_free(struct plain_maps *maps);

void plain_maps_add(struct plain_maps *maps, uint32_t pid, const struct code *code, const char *name);

/* Visits each map, with the name "perf-PID.map". Returns 0, -ENOMEM, or what the visitor did. */
int plain_maps_list(struct plain_maps *maps, jit_item_visitor *visit, void *context);

#endif
