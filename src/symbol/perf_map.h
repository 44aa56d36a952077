/*
 * perf_map.h - takes the symbols of JIT code from /tmp/perf-PID.map.
 */
#ifndef FASTREC_SYMBOL_PERF_MAP_H
#define FASTREC_SYMBOL_PERF_MAP_H

#include "symbol/dso.h"

bool perf_map_exists(uint32_t pid);

/* Replaces the DSO's symbols, unless the map's size is the same as last time. Returns NULL, or why it cannot. */
const char *perf_map_load(struct dso *dso);

#endif
