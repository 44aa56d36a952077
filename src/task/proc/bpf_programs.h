/*
 * bpf_programs.h - describes the BPF programs that are loaded already.
 */
#ifndef FASTREC_TASK_PROC_BPF_PROGRAMS_H
#define FASTREC_TASK_PROC_BPF_PROGRAMS_H

#include "io/format/record.h"

/*
 * Emits a KSYMBOL for each compiled function and a BPF_EVENT for each program; none without CAP_SYS_ADMIN.
 * Returns 0, a shortage or the sink's error.
 */
int bpf_programs_emit(const struct record_sink *sink);

#endif
