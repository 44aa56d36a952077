#include "fastread/input/reorder.h"

#include <errno.h>
#include <unistd.h>

int reorder_init(struct reorder *reorder)
{
	const uint64_t half_of_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 * (uint64_t)sysconf(_SC_PAGESIZE);

	*reorder = (struct reorder){ 0 };
	return sorter_create(&reorder->sorter, half_of_memory);
}

void reorder_free(struct reorder *reorder)
{
	sorter_destroy(reorder->sorter);
	reorder->sorter = NULL;
}

int reorder_add(struct reorder *reorder, const struct data_record *record)
{
	if (!record->event)
		return record->header->type == RECORD_FINISHED_ROUND ? sorter_end_round(reorder->sorter) : 0;

	const int rc = (record->event->attr.write_backward ? sorter_add_backward : sorter_add)(
		reorder->sorter, record->header, record->sample.time_ns, record->event->index);
	reorder->is_holding = rc == -ENOSPC;
	if (!reorder->is_holding)
		return rc;
	reorder->held = *record;
	reorder->has_overflowed = true;
	return sorter_release_all(reorder->sorter);
}

int reorder_add_held(struct reorder *reorder)
{
	const struct data_record record = reorder->held;

	return reorder_add(reorder, &record);
}

int reorder_flush(struct reorder *reorder)
{
	return sorter_release_all(reorder->sorter);
}

bool reorder_take(struct reorder *reorder, const struct data_info *info, struct data_record *out)
{
	const struct lane_entry *entry = sorter_take(reorder->sorter);

	if (!entry)
		return false;
	out->header = lane_entry_data(entry);
	out->stored = NULL;
	out->event = info->events[entry->tag];
	out->offset = 0;
	return data_record_parse(out);
}
