/*
 * cgroups.h - which cgroup a record is of, by its id and the CGROUP records before it. Zeroed memory knows of none.
 */
#ifndef FASTREAD_SELECT_CGROUPS_H
#define FASTREAD_SELECT_CGROUPS_H

#include "io/read/data_reader.h"

struct cgroups {
	struct dictionary paths;
	struct map64 by_id, by_tid; /* each points to a key of `paths` */
	bool failed;		    /* memory ran out */
};

void cgroups_free(struct cgroups *cgroups);

/* Forgets ids and threads, which mean something else after a boot. The paths stay valid. */
void cgroups_restart(struct cgroups *cgroups);

/* Whether the event's samples say which cgroup they are of. */
bool cgroups_are_sampled(const struct perf_event_attr *attr);

/*
 * Takes each kernel record, and returns the path of its cgroup or NULL. One that has no id, such as a switch, is of the
 * cgroup of its thread's last sample.
 */
const char *cgroups_take(struct cgroups *cgroups, const struct data_info *info, const struct data_record *record);

#endif
