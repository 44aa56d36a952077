/*
 * task_mapping.h - what a lookup of an address in the task table finds.
 */
#ifndef FASTREC_TASK_TASK_MAPPING_H
#define FASTREC_TASK_TASK_MAPPING_H

#include "io/format/record.h"

#include <stdatomic.h>

/* How a task table holds what its user attaches to mappings. */
struct attachment_hooks {
	void (*retain)(void *context, void *attachment);
	void (*release)(void *context, void *attachment);
	void *context;
};

enum map_use {
	MAP_UNSAMPLED,
	MAP_SAMPLED_EARLIER, /* than when its set last ranked it */
	MAP_SAMPLED,
};

struct map_set;

/* A mapped file, the kernel, a module or a BPF program. */
struct task_mapping {
	uint64_t start, end, file_offset;
	const char *path; /* for a BPF program or other KSYMBOL, its name */
	/*
	 * Or NULL. The anonymous memory that `path` names lies where this file's code was, and the range, the offset,
	 * `file` and `attachment` are the file's. The code may have moved there, or the file may have been unmapped.
	 */
	const char *covered_path;
	union mapped_file_id file;
	const struct map_set *set; /* that it was found in */
	_Atomic uint8_t *use;	   /* an enum map_use */
	void *attachment;	   /* or NULL */
	uint64_t mapped_ns;	   /* the time of its record; 0 for one that opens a file */
	bool has_build_id;	   /* says which half of `file` holds */
	bool executable;
	bool is_symbol; /* it came from a KSYMBOL record */
};

/* A sample or a frame lies in the mapping, so a full set drops others first. Any thread may call it. */
static inline void task_mapping_note_sample(const struct task_mapping *mapping)
{
	/* Relaxed, as is its partner rank_if_sampled() in map_set.c: it guards no data. */
	if (atomic_load_explicit(mapping->use, memory_order_relaxed) != MAP_SAMPLED)
		atomic_store_explicit(mapping->use, MAP_SAMPLED, memory_order_relaxed);
}

#endif
