#include "fastread/select/filter.h"

#include "fastread/input/thread_names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define UNKNOWN_CGROUP "[unknown]"

void filter_init(struct filter *filter, const struct selection *selection, bool names_cgroups,
		 struct failures *failures)
{
	const struct words words[FILTER_KINDS] = {
		[FILTER_PID] = selection->pids,	  [FILTER_TID] = selection->tids,
		[FILTER_CPU] = selection->cpus,	  [FILTER_CGROUP] = selection->cgroups,
		[FILTER_COMM] = selection->comms, [FILTER_EVENT] = selection->events,
	};
	struct error err;

	*filter = (struct filter){ .no_idle = selection->no_idle,
				   .is_set = selection->no_idle,
				   .follows_names = selection->comms.count,
				   .follows_cgroups = names_cgroups || selection->cgroups.count,
				   .failures = failures };
	for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
		if (filter_list_parse(&filter->lists[kind], kind, words[kind], &err) < 0)
			failures_add_fatal(failures, &err);
		filter->is_set |= filter->lists[kind].is_set;
	}
	if (filter->follows_names && tasks_init(&filter->tasks, (struct notifier){ 0 }) < 0)
		failures_no_memory(failures);
}

void filter_free(struct filter *filter)
{
	for (size_t kind = 0; kind < FILTER_KINDS; kind++)
		filter_list_free(&filter->lists[kind]);
	tasks_free(&filter->tasks);
	cgroups_free(&filter->cgroups);
}

void filter_learn(struct filter *filter, const struct recording *recording, const struct data_record *record)
{
	if (filter->follows_cgroups)
		filter->cgroup = cgroups_take(&filter->cgroups, recording->info, record);
	if (filter->cgroups.failed ||
	    (filter->follows_names && thread_names_learn(&filter->tasks, recording, record) < 0))
		failures_no_memory(filter->failures);
}

static bool takes(struct filter *filter, enum filter_kind kind, const void *value, size_t size, bool counts)
{
	struct filter_list *list = &filter->lists[kind];
	const bool is_taken = filter_list_takes(list, value, size, counts);

	if (UNLIKELY(list->values.failed))
		failures_no_memory(filter->failures);
	return is_taken;
}

static bool takes_number(struct filter *filter, enum filter_kind kind, uint32_t value, bool counts)
{
	return !filter->lists[kind].is_set || takes(filter, kind, &value, sizeof(value), counts);
}

static bool takes_text(struct filter *filter, enum filter_kind kind, const char *value, bool counts)
{
	return !filter->lists[kind].is_set || takes(filter, kind, value, strlen(value), counts);
}

/* A thread without a name is ":TID", as in a report. */
static bool takes_name(struct filter *filter, const struct sample *sample, bool counts)
{
	const char *name = task_table_name(filter->tasks.table, sample->pid, sample->tid);
	char unknown[16];

	if (!name)
		snprintf(unknown, sizeof(unknown), ":%" PRId32, (int32_t)sample->tid);
	return takes_text(filter, FILTER_COMM, name ? name : unknown, counts);
}

/* A task outside the recorder's pid namespace has pid 0 too, but the idle task never runs in user space. */
static bool is_idle(const struct data_record *record)
{
	return !record->sample.pid && (record->event->attr.sample_type & PERF_SAMPLE_TID) &&
	       (record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
}

bool filter_takes_task(struct filter *filter, const struct data_record *record, bool counts)
{
	const struct sample *sample = &record->sample;
	bool is_taken = !filter->no_idle || !is_idle(record);

	/* Each list sees the record, so that it can say afterwards what there was. */
	is_taken &= takes_number(filter, FILTER_PID, sample->pid, counts);
	is_taken &= takes_number(filter, FILTER_TID, sample->tid, counts);
	is_taken &= takes_number(filter, FILTER_CPU, sample->cpu, counts);
	is_taken &= !filter->follows_names || takes_name(filter, sample, counts);
	is_taken &= takes_text(filter, FILTER_CGROUP, filter->cgroup ? filter->cgroup : UNKNOWN_CGROUP, counts);
	return is_taken;
}

bool filter_takes_event(struct filter *filter, const struct stream_event *event)
{
	return takes_text(filter, FILTER_EVENT, event->name, false);
}

bool filter_check_fields(struct filter *filter, const struct recording *recording, const struct perf_event_attr *attr)
{
	const struct filter_list *lists = filter->lists;
	const bool needs_thread = lists[FILTER_PID].is_set || lists[FILTER_TID].is_set || filter->follows_names;
	const char *lack = NULL;
	struct error err;

	if (lists[FILTER_CPU].is_set && !(attr->sample_type & PERF_SAMPLE_CPU))
		lack = "CPU, which --cpu needs; record with --sample-cpu or -a";
	else if (lists[FILTER_CGROUP].is_set && !cgroups_are_sampled(attr))
		lack = "cgroup, which --cgroup needs; record with --all-cgroups";
	else if (needs_thread && !(attr->sample_type & PERF_SAMPLE_TID))
		lack = "thread; leave out --pid, --tid and --comm";
	if (!lack)
		return true;
	error_set(&err, -EINVAL, "the samples in %s do not name their %s", recording->name, lack);
	failures_add_fatal(filter->failures, &err);
	return false;
}

void filter_check_events(struct filter *filter, const struct stream_events *events)
{
	struct buf text = { 0 };
	struct error err;
	bool has_any = false;

	for (uint32_t i = 0; i < events->count; i++)
		has_any |= takes_text(filter, FILTER_EVENT, events->all[i]->name, !events->all[i]->is_dummy);
	if (!filter_list_describe_misses(&filter->lists[FILTER_EVENT], &text))
		return;
	error_set(&err, -EINVAL, "%s", buf_text(&text));
	if (has_any)
		printer_warn(filter->failures->printer, "%s", err.text);
	else
		failures_add_fatal(filter->failures, &err);
	buf_free(&text);
}

bool filter_explain(struct filter *filter)
{
	bool has_warned = false;

	for (size_t kind = 0; kind < FILTER_EVENT; kind++) {
		struct buf text = { 0 };

		if (filter_list_describe_misses(&filter->lists[kind], &text)) {
			printer_warn(filter->failures->printer, "%s", buf_text(&text));
			has_warned = true;
		}
		buf_free(&text);
	}
	return has_warned;
}
