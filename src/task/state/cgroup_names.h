/*
 * cgroup_names.h - the paths of cgroups, by id.
 *
 * No record tells of a cgroup's removal. Past the limit the oldest go, and those that a scan found go last.
 */
#ifndef FASTREC_TASK_STATE_CGROUP_NAMES_H
#define FASTREC_TASK_STATE_CGROUP_NAMES_H

#include "base/container/map64.h"
#include "io/format/record.h"
#include "task/state/list.h"

/* Zeroed memory with the limit filled in is empty. */
struct cgroup_names {
	struct map64 by_id;
	struct list scanned, reported;
	size_t limit;
	uint64_t forgotten;
};

void cgroup_names_free(struct cgroup_names *names);

/* Takes a CGROUP. Returns 0 or -ENOMEM. */
int cgroup_names_apply(struct cgroup_names *names, const struct perf_event_header *record);

int cgroup_names_emit(const struct cgroup_names *names, const struct record_sink *sink);

#endif
