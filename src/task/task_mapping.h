/*
 * task_mapping.h - what a lookup of an address in the task table finds.
 */
#ifndef FASTREC_TASK_TASK_MAPPING_H
#define FASTREC_TASK_TASK_MAPPING_H

#include "io/format/record.h"

/* How a task table holds what its user attaches to mappings. */
struct attachment_hooks {
	void (*retain)(void *context, void *attachment);
	void (*release)(void *context, void *attachment);
	void *context;
};

/* A mapped file, the kernel, a module or a BPF program. */
struct task_mapping {
	uint64_t start, end, file_offset;
	const char *path; /* for a BPF program or other KSYMBOL, its name */
	union mapped_file_id file;
	void *attachment;   /* or NULL */
	uint64_t mapped_ns; /* the time of its record; 0 for one that opens a file */
	bool has_build_id;  /* says which half of `file` holds */
	bool executable;
	bool is_symbol; /* it came from a KSYMBOL record */
};

#endif
