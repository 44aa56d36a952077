/* Each cache is read once, through the first of the CPUs that share it. */
#include "io/write/machine/survey.h"

#define CACHE_FILE SYSFS_CPUS "/cpu%u/cache/index%u/%s"
#define CACHES_PER_CPU 4 /* perf looks at no more */
#define LEVEL_LIMIT 4
#define VERSION 1

/* Appends a cache's entry to the list for its level, and gives its CPUs. Returns false if it is not fully described. */
static bool read_cache(struct survey *survey, uint32_t cpu, uint32_t index, struct buf *lists, struct cpu_set *sharers)
{
	static const char *const numbers[] = { "coherency_line_size", "number_of_sets", "ways_of_associativity" };
	static const char *const strings[] = { "type", "size", "shared_cpu_list" };
	const int32_t level = survey_number(survey_text(survey, CACHE_FILE, cpu, index, "level"));
	const char *text = "";

	if (level < 1 || level > LEVEL_LIMIT)
		return false;

	struct buf *list = &lists[level - 1];
	const size_t start = list->size;

	buf_append_u32(list, (uint32_t)level);
	for (size_t i = 0; text && i < ARRAY_SIZE(numbers); i++) {
		text = survey_text(survey, CACHE_FILE, cpu, index, numbers[i]);
		buf_append_u32(list, (uint32_t)survey_number(text));
	}
	for (size_t i = 0; text && i < ARRAY_SIZE(strings); i++) {
		text = survey_text(survey, CACHE_FILE, cpu, index, strings[i]);
		feature_append_string(list, text ? text : "");
	}
	if (survey_list(text, sharers))
		return true;
	buf_truncate(list, start);
	return false;
}

void add_caches(struct survey *survey, struct features *features)
{
	struct cpu_set seen[CACHES_PER_CPU] = { 0 }, sharers;
	struct buf lists[LEVEL_LIMIT] = { 0 };
	uint32_t count = 0;

	for (uint32_t cpu = 0; cpu < survey->cpu_count; cpu++) {
		for (uint32_t index = 0; index < CACHES_PER_CPU && cpu_set_has(&survey->online, cpu); index++) {
			if (cpu_set_has(&seen[index], cpu) || !read_cache(survey, cpu, index, lists, &sharers))
				continue;
			count++;
			for (uint32_t at = cpu; at < CPU_LIMIT; at = cpu_set_next(&sharers, at + 1))
				cpu_set_add(&seen[index], at);
		}
	}

	struct buf *body = features_begin(features, FEATURE_CACHE);
	buf_append_u32(body, VERSION);
	buf_append_u32(body, count);
	for (size_t i = 0; i < LEVEL_LIMIT; i++) {
		if (lists[i].size)
			buf_append(body, lists[i].data, lists[i].size);
		survey->out_of_memory |= lists[i].failed;
		buf_free(&lists[i]);
	}
	if (!count)
		features_remove(features, FEATURE_CACHE);
}
