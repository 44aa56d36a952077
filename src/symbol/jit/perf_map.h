/*
 * perf_map.h - parses the text of a perf map, piece by piece, with the times that a stored copy adds to it.
 *
 *   START SIZE NAME      in hexadecimal; it replaces what it overlaps
 *   #time SINCE SEEN     in decimal: the lines that follow were written between these times
 *   #move OLD NEW SIZE   in hexadecimal: the code at OLD is now at NEW
 */
#ifndef FASTREC_SYMBOL_JIT_PERF_MAP_H
#define FASTREC_SYMBOL_JIT_PERF_MAP_H

#include "symbol/jit/code_map.h"

#define PERF_MAP_MAX_BYTES (512 * MIB)
#define PERF_MAP_LINE_BYTES (64 * KIB) /* a longer line is cut */

/* Zeroed memory is an empty one. */
struct perf_map {
	struct code_map codes;
	struct buf line; /* the start of one that is not whole yet */
	uint64_t since_ns, seen_ns;
	uint64_t first_seen_ns;
	bool has_times;
};

void perf_map_free(struct perf_map *map);

/* A line counts once its newline has come. */
void perf_map_feed(struct perf_map *map, const char *text, size_t size);

/* Whether a line without its newline is START SIZE NAME. */
bool perf_map_is_code(const char *line);

/* Each appends a line. */
void perf_map_print_code(struct buf *out, uint64_t start, uint64_t size, const char *name, size_t length);
void perf_map_print_time(struct buf *out, uint64_t since_ns, uint64_t seen_ns);
void perf_map_print_move(struct buf *out, uint64_t old_start, uint64_t start, uint64_t size);

#endif
