/*
 * survey.h - private to this folder: reads the machine's files, and declares the makers of its features.
 */
#ifndef FASTREC_IO_WRITE_MACHINE_SURVEY_H
#define FASTREC_IO_WRITE_MACHINE_SURVEY_H

#include "base/threads/cpu_set.h"
#include "io/format/features.h"

#include <dirent.h>

#define SYSFS_CPUS "sys/devices/system/cpu"

struct survey {
	const char *root, *arch; /* as in struct machine_options */
	struct cpu_set online;
	uint32_t cpu_count; /* one above the highest CPU that is present, online or not */
	struct buf text;    /* of the last file read */
	bool out_of_memory;
};

/* Paths are below the root. A text has no trailing white space and lasts until the next read; NULL if unreadable. */
const char *survey_text(struct survey *survey, const char *format, ...) PRINTF_LIKE(2, 3);
DIR *survey_folder(struct survey *survey, const char *format, ...) PRINTF_LIKE(2, 3);

/* These take what survey_text() returned. Without a text, the number is -1 and the result is false. */
int32_t survey_number(const char *text);
bool survey_list(const char *text, struct cpu_set *set);

void add_processor(struct survey *survey, struct features *features);	    /* CPUDESC, CPUID */
void add_cpu_topology(struct survey *survey, struct features *features);    /* CPU_TOPOLOGY */
void add_caches(struct survey *survey, struct features *features);	    /* CACHE */
void add_numa_topology(struct survey *survey, struct features *features);   /* NUMA_TOPOLOGY */
void add_memory_topology(struct survey *survey, struct features *features); /* MEM_TOPOLOGY */
void add_pmus(struct survey *survey, struct features *features); /* PMU_MAPPINGS, the capabilities, HYBRID_TOPOLOGY */

#endif
