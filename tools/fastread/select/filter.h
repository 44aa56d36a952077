/*
 * filter.h - --pid, --tid, --cpu, --comm, --cgroup, --event and --no-idle. A record must pass all that are given.
 */
#ifndef FASTREAD_SELECT_FILTER_H
#define FASTREAD_SELECT_FILTER_H

#include "fastread/input/events.h"
#include "fastread/input/failures.h"
#include "fastread/select/cgroups.h"
#include "fastread/select/filter_list.h"
#include "symbol/tasks.h"

struct filter {
	struct filter_list lists[FILTER_KINDS];
	bool no_idle;
	bool is_set;
	bool follows_names, follows_cgroups; /* so it needs the records in time order */
	struct tasks tasks;
	struct cgroups cgroups;
	const char *cgroup; /* of the record that it learnt from last */
	struct failures *failures;
};

/* Errors go to the failures, as fatal ones. Either way, filter_free() must follow. */
void filter_init(struct filter *filter, const struct selection *selection, bool names_cgroups,
		 struct failures *failures);
void filter_free(struct filter *filter); /* Zeroed memory is fine. */

/* Takes each kernel record, before it is asked about. */
void filter_learn(struct filter *filter, const struct recording *recording, const struct data_record *record);

/* With `counts`, the record's values are among those that filter_explain() knows of. */
bool filter_takes_task(struct filter *filter, const struct data_record *record, bool counts);
bool filter_takes_event(struct filter *filter, const struct stream_event *event);

/* Returns false, with a fatal failure, if the event's samples lack a field that a filter needs. */
bool filter_check_fields(struct filter *filter, const struct recording *recording, const struct perf_event_attr *attr);

/* Once all events are known. It is a fatal failure if --event names none of them. */
void filter_check_events(struct filter *filter, const struct stream_events *events);

/* At the end: warns of the values that no counted sample had. Returns whether there were any. */
bool filter_explain(struct filter *filter);

#endif
