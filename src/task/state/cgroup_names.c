#include "task/state/cgroup_names.h"

#include "task/task_records.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

struct cgroup_name {
	struct list_link link;
	uint64_t id;
	bool scanned;
	char path[];
};

static struct list *list_of(struct cgroup_names *names, const struct cgroup_name *name)
{
	return name->scanned ? &names->scanned : &names->reported;
}

void cgroup_names_free(struct cgroup_names *names)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&names->by_id, &cursor));)
		free(slot->pointer);
	map64_free(&names->by_id);
}

static void forget_oldest(struct cgroup_names *names)
{
	struct list *list = names->reported.count > names->limit / 4 ? &names->reported : &names->scanned;
	struct cgroup_name *name = LIST_MEMBER(list->first, struct cgroup_name, link);

	list_remove(list, &name->link);
	map64_remove(&names->by_id, name->id);
	free(name);
	names->forgotten++;
}

int cgroup_names_apply(struct cgroup_names *names, const struct perf_event_header *record)
{
	const struct record_cgroup *cgroup = (const void *)record;
	const char *path = record_string(record, sizeof(*cgroup));

	if (!path)
		return 0;

	const size_t length = strnlen(path, PATH_MAX - 1);
	struct cgroup_name *name = calloc(1, sizeof(*name) + length + 1);
	struct map64_slot *slot = name ? map64_insert(&names->by_id, cgroup->id) : NULL;
	if (!slot) {
		free(name);
		return -ENOMEM;
	}
	name->id = cgroup->id;
	name->scanned = record->misc == CGROUP_MISC_SCANNED;
	memcpy(name->path, path, length);

	struct cgroup_name *old = slot->pointer;
	if (old)
		list_remove(list_of(names, old), &old->link);
	free(old);
	slot->pointer = name;
	list_append(list_of(names, name), &name->link);
	if (names->by_id.count > names->limit)
		forget_oldest(names);
	return 0;
}

static int emit_list(const struct list *list, const struct record_sink *sink)
{
	int rc = 0;

	for (struct list_link *link = list->first; link && rc == 0; link = link->next) {
		const struct cgroup_name *name = LIST_MEMBER(link, struct cgroup_name, link);

		rc = emit_cgroup(sink, name->id, name->scanned ? CGROUP_MISC_SCANNED : 0, name->path);
	}
	return rc;
}

int cgroup_names_emit(const struct cgroup_names *names, const struct record_sink *sink)
{
	const int rc = emit_list(&names->scanned, sink);

	return rc ? rc : emit_list(&names->reported, sink);
}
