#include "io/write/machine/survey.h"

#include <limits.h>
#include <stdlib.h>

#define SYSFS_PMUS "sys/bus/event_source/devices"
#define UNIFORM_CORE "cpu" /* the cores' PMU on an x86 machine that is not hybrid */

/* An entry of a folder: a PMU, or one of its capabilities. */
struct entry {
	char name[NAME_MAX + 1];
	bool is_core;
};

/* perf takes the first PMUs to be those of the cores. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;

	return a->is_core != b->is_core ? b->is_core - a->is_core : strcmp(a->name, b->name);
}

static void sort_entries(struct buf *entries)
{
	if (entries->size)
		qsort(entries->data, entries->size / sizeof(struct entry), sizeof(struct entry), compare_entries);
}

/* Fills an empty buffer and closes the folder, which may be NULL. Returns the number of entries. */
static size_t list_entries(struct survey *survey, DIR *folder, struct buf *entries)
{
	if (!folder)
		return 0;
	for (const struct dirent *found; (found = readdir(folder));) {
		struct entry *entry = found->d_name[0] == '.' ? NULL : buf_extend(entries, sizeof(*entry));

		if (entry)
			memcpy(entry->name, found->d_name, strnlen(found->d_name, NAME_MAX));
	}
	closedir(folder);
	survey->out_of_memory |= entries->failed;
	return entries->size / sizeof(struct entry);
}

/* Appends a count, and the name and value of each. If there is none it appends nothing, and returns false. */
static bool append_capabilities(struct survey *survey, const char *pmu, struct buf *body)
{
	struct buf entries = { 0 };
	const size_t count = list_entries(survey, survey_folder(survey, SYSFS_PMUS "/%s/caps", pmu), &entries);
	const struct entry *capabilities = (const void *)entries.data;
	const size_t start = body->size;

	sort_entries(&entries);
	for (size_t i = 0; i < count; i++) {
		const char *value = survey_text(survey, SYSFS_PMUS "/%s/caps/%s", pmu, capabilities[i].name);

		if (!value)
			continue;
		if (body->size == start)
			buf_append_u32(body, 0);
		feature_append_string(body, capabilities[i].name);
		feature_append_string(body, value);
		feature_count_entry(body, start);
	}
	buf_free(&entries);
	return body->size > start;
}

static void add_mappings(struct survey *survey, const struct entry *pmus, size_t count, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_PMU_MAPPINGS);

	buf_append_u32(body, 0);
	for (size_t i = 0; i < count; i++) {
		const char *type = survey_text(survey, SYSFS_PMUS "/%s/type", pmus[i].name);

		if (!type)
			continue;
		buf_append_u32(body, (uint32_t)survey_number(type));
		feature_append_string(body, pmus[i].name);
		feature_count_entry(body, 0);
	}
}

static void add_capabilities(struct survey *survey, const struct entry *pmus, size_t count, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_CPU_PMU_CAPS);

	if (!pmus[0].is_core || !append_capabilities(survey, pmus[0].name, body))
		features_remove(features, FEATURE_CPU_PMU_CAPS);

	body = features_begin(features, FEATURE_PMU_CAPS);
	buf_append_u32(body, 0);
	for (size_t i = 0; i < count; i++) {
		if (strcmp(pmus[i].name, UNIFORM_CORE) == 0 || !append_capabilities(survey, pmus[i].name, body))
			continue;
		feature_append_string(body, pmus[i].name);
		feature_count_entry(body, 0);
	}
	if (body->size <= sizeof(uint32_t))
		features_remove(features, FEATURE_PMU_CAPS);
}

static void add_hybrid_topology(struct survey *survey, const struct entry *pmus, size_t count,
				struct features *features)
{
	if (count < 2 || !pmus[1].is_core)
		return;

	struct buf *body = features_begin(features, FEATURE_HYBRID_TOPOLOGY);
	buf_append_u32(body, 0);
	for (size_t i = 0; i < count && pmus[i].is_core; i++) {
		const char *cpus = survey_text(survey, SYSFS_PMUS "/%s/cpus", pmus[i].name);

		if (!cpus)
			continue;
		feature_append_string(body, pmus[i].name);
		feature_append_string(body, cpus);
		feature_count_entry(body, 0);
	}
}

void add_pmus(struct survey *survey, struct features *features)
{
	struct buf entries = { 0 };
	const size_t count = list_entries(survey, survey_folder(survey, SYSFS_PMUS), &entries);
	struct entry *pmus = (void *)entries.data;

	for (size_t i = 0; i < count; i++)
		pmus[i].is_core = strcmp(pmus[i].name, UNIFORM_CORE) == 0 ||
				  survey_text(survey, SYSFS_PMUS "/%s/cpus", pmus[i].name);
	sort_entries(&entries);
	if (count) {
		add_mappings(survey, pmus, count, features);
		add_capabilities(survey, pmus, count, features);
		add_hybrid_topology(survey, pmus, count, features);
	}
	buf_free(&entries);
}
