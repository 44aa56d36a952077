/* Each socket, die and core is read once, through the first of its CPUs. */
#include "io/write/machine/survey.h"

#include <stdlib.h>

/* perf tells which parts the body has from its size, which it works out as if every string were padded to this. */
#define STRING_UNIT 64
#define NO_ID (-1)

/* The sockets, the dies or the cores. */
struct level {
	const char *list_file, *id_file;
	struct buf lists; /* a count, and the CPUs of each as a string */
	int32_t *ids;	  /* by CPU; NO_ID if it is offline */
};

/* Returns how many there are. */
static uint32_t read_level(struct survey *survey, struct level *level)
{
	struct cpu_set left = survey->online, members;
	uint32_t count = 0;

	buf_append_u32(&level->lists, 0);
	for (uint32_t cpu = 0; cpu < survey->cpu_count; cpu++)
		level->ids[cpu] = NO_ID;
	for (uint32_t cpu = cpu_set_next(&left, 0); cpu < CPU_LIMIT; cpu = cpu_set_next(&left, cpu + 1)) {
		const int32_t id =
			survey_number(survey_text(survey, SYSFS_CPUS "/cpu%u/topology/%s", cpu, level->id_file));
		const char *list = survey_text(survey, SYSFS_CPUS "/cpu%u/topology/%s", cpu, level->list_file);

		if (!survey_list(list, &members))
			continue;
		buf_append_u32(&level->lists, (uint32_t)align_up(strlen(list) + 1, STRING_UNIT));
		feature_append_padded(&level->lists, list, STRING_UNIT);
		feature_count_entry(&level->lists, 0);
		count++;
		for (uint32_t at = cpu; at < survey->cpu_count; at = cpu_set_next(&members, at + 1)) {
			level->ids[at] = id;
			cpu_set_remove(&left, at);
		}
	}
	return count;
}

/*
 * perf 6.1 stops reading features at a socket id above the number of CPUs, except in a file from arm64. Some
 * hypervisors hand out such ids, and then the sockets are numbered from 0 instead.
 */
static void limit_socket_ids(const struct survey *survey, int32_t *ids)
{
	struct cpu_set done = { 0 };
	bool too_high = false;
	int32_t next = 0;

	for (uint32_t cpu = 0; cpu < survey->cpu_count; cpu++)
		too_high |= ids[cpu] > (int32_t)survey->cpu_count;
	if (!too_high || strcmp(survey->arch, "aarch64") == 0)
		return;
	for (uint32_t first = 0; first < survey->cpu_count; first++) {
		const int32_t id = ids[first];

		if (id == NO_ID || cpu_set_has(&done, first))
			continue;
		for (uint32_t cpu = first; cpu < survey->cpu_count; cpu++) {
			if (ids[cpu] == id && !cpu_set_has(&done, cpu)) {
				ids[cpu] = next;
				cpu_set_add(&done, cpu);
			}
		}
		next++;
	}
}

/* The dies' part is there even if it lists none: perf would take a pipe's padding for the start of it. */
static void append_dies(struct survey *survey, struct level *dies, struct buf *body)
{
	const uint32_t first_cpu = cpu_set_next(&survey->online, 0);

	if (survey_number(survey_text(survey, SYSFS_CPUS "/cpu%u/topology/%s", first_cpu, dies->id_file)) == NO_ID)
		buf_append_u32(&dies->lists, 0);
	else
		read_level(survey, dies);
	buf_append(body, dies->lists.data, dies->lists.size);
	buf_append(body, dies->ids, survey->cpu_count * sizeof(*dies->ids));
}

void add_cpu_topology(struct survey *survey, struct features *features)
{
	const size_t count = survey->cpu_count;
	int32_t *ids = calloc(3 * count + 1, sizeof(*ids));

	if (!ids) {
		survey->out_of_memory = true;
		return;
	}

	struct level sockets = { .list_file = "core_siblings_list", .id_file = "physical_package_id", .ids = ids };
	struct level cores = { .list_file = "thread_siblings_list", .id_file = "core_id", .ids = ids + count };
	struct level dies = { .list_file = "die_cpus_list", .id_file = "die_id", .ids = ids + 2 * count };

	if (read_level(survey, &sockets) && read_level(survey, &cores)) {
		struct buf *body = features_begin(features, FEATURE_CPU_TOPOLOGY);

		limit_socket_ids(survey, sockets.ids);
		buf_append(body, sockets.lists.data, sockets.lists.size);
		buf_append(body, cores.lists.data, cores.lists.size);
		for (size_t cpu = 0; cpu < count; cpu++) {
			buf_append_u32(body, (uint32_t)cores.ids[cpu]);
			buf_append_u32(body, (uint32_t)sockets.ids[cpu]);
		}
		append_dies(survey, &dies, body);
	}
	survey->out_of_memory |= sockets.lists.failed || cores.lists.failed || dies.lists.failed;
	buf_free(&sockets.lists);
	buf_free(&cores.lists);
	buf_free(&dies.lists);
	free(ids);
}
