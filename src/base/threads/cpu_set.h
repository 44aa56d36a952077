/*
 * cpu_set.h - a set of CPU numbers. Zeroed memory is the empty set; it is copied by assignment.
 */
#ifndef FASTREC_BASE_THREADS_CPU_SET_H
#define FASTREC_BASE_THREADS_CPU_SET_H

#include "base/container/buf.h"
#include "base/error.h"

#define CPU_LIMIT 8192 /* the most that Linux can be built for */

struct cpu_set {
	uint64_t words[CPU_LIMIT / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, uint32_t cpu)
{
	return cpu < CPU_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* cpu is below CPU_LIMIT. */
static inline void cpu_set_add(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline void cpu_set_remove(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

uint32_t cpu_set_count(const struct cpu_set *set);

/* The lowest member that is at least from, or CPU_LIMIT. */
uint32_t cpu_set_next(const struct cpu_set *set, uint32_t from);

/* Replaces *set by a list such as "0, 2-3". Blank text is the empty set. */
int cpu_set_parse(struct cpu_set *set, const char *text, struct error *err);

/* Replaces *set by the list in a sysfs file. */
int cpu_set_read(struct cpu_set *set, const char *path, struct error *err);

/* Appends the set in the form that cpu_set_parse() reads. */
void cpu_set_format(const struct cpu_set *set, struct buf *out);

#endif
