/*
 * jitdump.h - turns a jitdump, piece by piece, into the text of perf_map.h. It leaves out all but names and times.
 */
#ifndef FASTREC_SYMBOL_JIT_JITDUMP_H
#define FASTREC_SYMBOL_JIT_JITDUMP_H

#include "symbol/jit/perf_map.h"

#define JITDUMP_PIECE_BYTES (2 * PERF_MAP_LINE_BYTES) /* always enough to get further */

/*
 * A dump does not say which clock it has. Its first record decides: the first shift that puts it between earliest_ns
 * and latest_ns counts. If none does, its header is taken to be from mapped_ns; and failing that, it has no times.
 */
struct dump_clock {
	uint64_t shifts_ns[2]; /* to add to its times, modulo 2^64, to get the recording's */
	uint32_t shift_count;
	uint64_t earliest_ns, latest_ns;
	uint64_t mapped_ns; /* when the process mapped it; 0 if unknown */
};

/* Zeroed memory is the start of a dump. */
struct jitdump {
	uint64_t offset; /* of the next byte that it needs */
	uint64_t header_ns, shift_ns;
	uint32_t choice; /* of a shift, which may drift; shift_count stands for the header */
	bool swapped, counts_cycles, has_chosen_clock, has_times;
	bool is_damaged; /* at `offset` */
};

/* Takes the bytes from dump->offset on, as far as they hold whole names, and moves that on, perhaps beyond them. */
void jitdump_parse(struct jitdump *dump, const struct dump_clock *clock, const uint8_t *bytes, size_t size,
		   struct buf *out);

#endif
