/*
 * pmu.h - the performance monitoring units that sysfs describes.
 */
#ifndef FASTREC_CORE_EVENT_SOURCE_PMU_H
#define FASTREC_CORE_EVENT_SOURCE_PMU_H

#include "core/event/source/source.h"

#include <limits.h>

/* A generic hardware event names its PMU in the upper half of its config. */
#define GENERIC_PMU_SHIFT 32

struct pmu {
	const struct event_host *host;
	char name[NAME_MAX + 1];
	uint32_t type;
	bool is_core;  /* it is a processor's own, so it knows the generic hardware events */
	bool has_cpus; /* it counts on these only */
	struct cpu_set cpus;
};

/* These three return 0, -ENOENT if there is no such thing, or another negative errno with *err set. */
int pmu_load(const struct event_host *host, const char *name, struct pmu *pmu, struct error *err);
int pmu_read(const struct pmu *pmu, const char *folder, const char *file, struct buf *out, struct error *err);
int pmu_set_field(const struct pmu *pmu, const struct event_term *term, struct perf_event_attr *attr,
		  struct error *err);

bool pmu_has_alias(const struct pmu *pmu, const char *name);

/* Each appends names in alphabetical order, one a line: of all PMUs, or of what is in a folder of one. */
int pmu_list(const struct event_host *host, struct buf *out, struct error *err);
int pmu_list_folder(const struct pmu *pmu, const char *folder, struct buf *out, struct error *err);

/* Visits the PMUs in alphabetical order until a visit returns other than 0, and returns that. */
typedef int pmu_visitor(const struct pmu *pmu, void *context, struct error *err);
int pmu_for_each(const struct event_host *host, pmu_visitor *visit, void *context, struct error *err);

/* Finds the kinds of core of a hybrid CPU, in the order of their first CPUs. Any other CPU has none. */
int pmu_load_cores(struct event_list *list, struct error *err);
const struct pmu *pmu_core(const struct event_list *list, size_t index); /* index is below core_count */

/* Gives the kind of core that the lookup is for, and marks it as per_core; or NULL if the CPU is not hybrid. */
int pmu_core_for(struct lookup *lookup, const struct pmu **core, struct error *err);

/* Turns a generic hardware, cache or raw event into this PMU's. */
void pmu_claim_generic(const struct pmu *pmu, struct perf_event_attr *attr);

#endif
