#include "io/write/machine/survey.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#define LINE_BYTES 256

enum field {
	FIELD_VENDOR,
	FIELD_FAMILY,
	FIELD_MODEL,
	FIELD_STEPPING,
	FIELD_NAME,
	FIELD_COUNT,
};

/* The values of one CPU's entry in /proc/cpuinfo; empty where it has none. */
struct cpuinfo {
	char values[FIELD_COUNT][LINE_BYTES];
};

/* Copies the words, with one space between each two. */
static void copy_words(char *to, const char *from)
{
	for (const char *start = to; *from; from++) {
		if (!isspace((uint8_t)*from))
			*to++ = *from;
		else if (to > start && from[1] && !isspace((uint8_t)from[1]))
			*to++ = ' ';
	}
	*to = 0;
}

static void take_line(char *line, struct cpuinfo *info)
{
	static const char *const keys[FIELD_COUNT] = { "vendor_id", "cpu family", "model", "stepping", "model name" };
	char *colon = strchr(line, ':');
	char key[LINE_BYTES];

	if (!colon)
		return;
	*colon = 0;
	copy_words(key, line);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (strcmp(key, keys[i]) == 0)
			copy_words(info->values[i], colon + 1);
}

/* Reads only the first CPU's entry: on a large host the whole file takes long to produce. */
static void read_cpuinfo(const char *root, struct cpuinfo *info)
{
	char path[PATH_MAX], line[LINE_BYTES];

	snprintf(path, sizeof(path), "%s/proc/cpuinfo", root);

	FILE *file = fopen(path, "re");
	if (!file)
		return;
	while (fgets(line, sizeof(line), file) && line[0] != '\n')
		take_line(line, info);
	fclose(file);
}

static void add_x86_id(const struct cpuinfo *info, struct features *features)
{
	char id[2 * LINE_BYTES];

	if (!*info->values[FIELD_VENDOR] || !*info->values[FIELD_FAMILY])
		return;
	snprintf(id, sizeof(id), "%s,%d,%d,%d", info->values[FIELD_VENDOR], survey_number(info->values[FIELD_FAMILY]),
		 survey_number(info->values[FIELD_MODEL]), survey_number(info->values[FIELD_STEPPING]));
	feature_append_string(features_begin(features, FEATURE_CPUID), id);
}

static void add_arm64_id(struct survey *survey, struct features *features)
{
	const char *id =
		survey_text(survey, SYSFS_CPUS "/cpu%u/regs/identification/midr_el1", cpu_set_next(&survey->online, 0));

	if (id)
		feature_append_string(features_begin(features, FEATURE_CPUID), id);
}

void add_processor(struct survey *survey, struct features *features)
{
	struct cpuinfo info = { 0 };

	read_cpuinfo(survey->root, &info);
	/* arm64 has no such line, so perf record writes no description there either. */
	if (*info.values[FIELD_NAME])
		feature_append_string(features_begin(features, FEATURE_CPUDESC), info.values[FIELD_NAME]);
	if (strcmp(survey->arch, "aarch64") == 0)
		add_arm64_id(survey, features);
	else
		add_x86_id(&info, features);
}
