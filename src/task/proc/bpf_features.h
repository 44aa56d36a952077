/*
 * bpf_features.h - the machine code, line numbers and BTF of the loaded BPF programs, which perf annotate shows.
 */
#ifndef FASTREC_TASK_PROC_BPF_FEATURES_H
#define FASTREC_TASK_PROC_BPF_FEATURES_H

#include "io/format/features.h"

/*
 * Sets BPF_PROG_INFO and BPF_BTF to what is loaded now; either is absent if it would be empty. A program that cannot be
 * read is left out. A want of memory shows in features_failed().
 */
void bpf_features_add(struct features *features);

#endif
