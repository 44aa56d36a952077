/*
 * race.h - the merge alone against one binary heap that holds every record, on one thread.
 *
 * Both get the same rounds in the same lanes: 96-byte records, each in another lane than the one before, chosen at
 * random. A round is what the readers deliver at one wake-up each, and the heap holds no more than a round. It keeps
 * the times beside its pointers and allocates nothing. Neither copies a record, and filling the lanes is not timed.
 */
#ifndef FASTREC_BENCH_STRESS_RACE_H
#define FASTREC_BENCH_STRESS_RACE_H

#include "stress/options.h"

struct race_result {
	uint64_t merge_ns, heap_ns; /* CPU time */
	bool verified;		    /* both gave every record, in order */
};

int race_run(const struct options *options, struct race_result *out, struct error *err);

#endif
