/*
 * check.h - reads a run's files back, and compares them with what the producers wrote.
 */
#ifndef FASTREC_BENCH_STRESS_CHECK_H
#define FASTREC_BENCH_STRESS_CHECK_H

#include "base/container/buf.h"
#include "stress/producers.h"

struct findings {
	uint64_t records, record_bytes; /* samples read */
	uint64_t missing, extra;	/* by each ring's count */
	uint64_t altered;		/* not the sample that was next in its ring, byte for byte */
	uint64_t retimed_rings;		/* rings whose times are not those written */
	uint64_t out_of_order;		/* older than a sample before it, in this file or an earlier one */
	uint64_t zstd_ns;		/* with COMPARE_ZSTD: what level 1 alone takes for the samples */
};

/* `paths` holds the files' names in order, each with its NUL. Fails only if they cannot be read. */
int check_files(const struct options *options, const struct account *written, const struct buf *paths,
		struct findings *out, struct error *err);

static inline bool findings_are_clean(const struct findings *findings)
{
	return !findings->missing && !findings->extra && !findings->altered && !findings->retimed_rings &&
	       !findings->out_of_order;
}

#endif
