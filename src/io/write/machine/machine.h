/*
 * machine.h - the features that describe the recording machine: its processors, memory and PMUs.
 *
 * Like perf record, it leaves out a feature that the machine does not show.
 */
#ifndef FASTREC_IO_WRITE_MACHINE_MACHINE_H
#define FASTREC_IO_WRITE_MACHINE_MACHINE_H

#include "io/format/features.h"

struct machine_options {
	const char *root;    /* the folder that holds sys and proc; "" for the real ones */
	const char *arch;    /* as uname -m prints it */
	bool memory_profile; /* adds CACHE and MEM_TOPOLOGY, which take thousands of reads on a large host */
};

/* A want of memory shows in features_failed(). */
void machine_add_features(const struct machine_options *options, struct features *features);

#endif
