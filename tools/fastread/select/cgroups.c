#include "fastread/select/cgroups.h"

void cgroups_restart(struct cgroups *cgroups)
{
	map64_free(&cgroups->by_id);
	map64_free(&cgroups->by_tid);
}

void cgroups_free(struct cgroups *cgroups)
{
	cgroups_restart(cgroups);
	dictionary_free(&cgroups->paths);
}

/* The id is found from the end of a sample, which a field of hardware trace would move. */
bool cgroups_are_sampled(const struct perf_event_attr *attr)
{
	return (attr->sample_type & (PERF_SAMPLE_CGROUP | PERF_SAMPLE_AUX)) == PERF_SAMPLE_CGROUP;
}

/* 0 if it has none. */
static uint64_t id_in(const struct data_record *record, bool swapped)
{
	const uint64_t later =
		record->event->attr.sample_type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE);
	const size_t from_end = 8 * (1 + (size_t)__builtin_popcountll(later));

	if (record->header->type != PERF_RECORD_SAMPLE || !cgroups_are_sampled(&record->event->attr) ||
	    record->header->size < sizeof(*record->header) + from_end)
		return 0;

	/* The reader leaves the fields after the stack in the writer's byte order. */
	const uint64_t id = load_u64((const uint8_t *)record->header + record->header->size - from_end);
	return swapped ? __builtin_bswap64(id) : id;
}

static const char *find(const struct map64 *map, uint64_t key)
{
	const struct map64_slot *slot = map64_find(map, key);

	return slot ? slot->pointer : NULL;
}

static void remember(struct cgroups *cgroups, struct map64 *map, uint64_t key, const char *path)
{
	struct map64_slot *slot = map64_insert(map, key);

	if (slot)
		slot->pointer = (void *)path;
	cgroups->failed |= !slot || cgroups->paths.failed;
}

const char *cgroups_take(struct cgroups *cgroups, const struct data_info *info, const struct data_record *record)
{
	const struct record_cgroup *named = (const void *)record->header;
	const uint64_t id = id_in(record, info->swapped);

	if (record->header->type == PERF_RECORD_CGROUP)
		remember(cgroups, &cgroups->by_id, named->id, dictionary_text(&cgroups->paths, named->path));
	else if (record->header->type == PERF_RECORD_FORK)
		map64_remove(&cgroups->by_tid, ((const struct record_task *)record->header)->tid);
	if (!id)
		return find(&cgroups->by_tid, record->sample.tid);

	const char *path = find(&cgroups->by_id, id);
	remember(cgroups, &cgroups->by_tid, record->sample.tid, path);
	return path;
}
