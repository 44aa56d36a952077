/*
 * options.h - ringstress's command line.
 */
#ifndef FASTREC_BENCH_STRESS_OPTIONS_H
#define FASTREC_BENCH_STRESS_OPTIONS_H

#include "stress/mix.h"

#define MAX_RINGS 1024
#define MAX_PRODUCERS 64

enum comparison {
	COMPARE_NOTHING,
	COMPARE_ZSTD,
	COMPARE_HEAP,
	COMPARE_IDLE,
};

/* What to do wrong with the last record, to see the check fail. */
enum fault {
	FAULT_NONE,
	FAULT_MISSING,
	FAULT_DOUBLED,
	FAULT_ALTERED,
	FAULT_LATE,
};

struct options {
	uint64_t rings;
	uint64_t idle_rings; /* the last ones */
	uint64_t producers;
	uint64_t ring_bytes;
	uint64_t records;
	uint64_t rate_hz; /* over all rings; 0 is flat out */
	uint64_t hot_percent;
	uint64_t skew_ns;
	uint64_t rotation_ns, rotation_bytes;
	uint64_t level; /* 0 is no compression */
	struct mix mix;
	enum comparison comparison;
	enum fault fault;
	const char *output; /* NULL for a temporary file */
	bool json, help;
};

int options_parse(struct options *out, int argc, char **argv, struct error *err);
void options_print_help(void);

static inline uint64_t options_busy_rings(const struct options *options)
{
	return options->rings - options->idle_rings;
}

#endif
