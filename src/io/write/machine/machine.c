#include "io/write/machine/machine.h"

#include "io/write/machine/survey.h"

#include <unistd.h>

static uint32_t highest_plus_one(const struct cpu_set *set)
{
	uint32_t count = CPU_LIMIT;

	while (count && !cpu_set_has(set, count - 1))
		count--;
	return count;
}

/* Returns whether sysfs lists the CPUs. */
static bool add_cpu_counts(struct survey *survey, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_NRCPUS);
	struct cpu_set present;
	const bool listed = survey_list(survey_text(survey, SYSFS_CPUS "/online"), &survey->online) &&
			    survey_list(survey_text(survey, SYSFS_CPUS "/present"), &present);

	if (listed)
		survey->cpu_count = (uint32_t)max_u64(highest_plus_one(&present), highest_plus_one(&survey->online));
	buf_append_u32(body, listed ? survey->cpu_count : (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
	buf_append_u32(body, listed ? cpu_set_count(&survey->online) : (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	return listed;
}

void machine_add_features(const struct machine_options *options, struct features *features)
{
	struct survey survey = { .root = options->root, .arch = options->arch };

	if (add_cpu_counts(&survey, features)) {
		add_cpu_topology(&survey, features);
		add_numa_topology(&survey, features);
	}
	if (options->memory_profile) {
		add_caches(&survey, features);
		add_memory_topology(&survey, features);
	}
	add_processor(&survey, features);
	add_pmus(&survey, features);
	features->bodies[FEATURE_NRCPUS].failed |= survey.out_of_memory;
	buf_free(&survey.text);
}
