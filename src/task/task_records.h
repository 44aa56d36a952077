/*
 * task_records.h - the conventions of made-up records, which the scan and the task table share.
 */
#ifndef FASTREC_TASK_TASK_RECORDS_H
#define FASTREC_TASK_TASK_RECORDS_H

#include "io/format/record.h"

#define TASK_NAME_BYTES 16 /* the NUL included */
#define KERNEL_PID UINT32_MAX
#define KERNEL_TEXT_NAME "[kernel.kallsyms]" /* an MMAP appends the symbol that its file offset is the address of */

/* Marks a CGROUP that was found by a scan. The kernel's have a misc of 0, and other readers do not look. */
#define CGROUP_MISC_SCANNED PERF_RECORD_MISC_USER

/* Marks a leader's EXIT that stands for those of its threads too, which were lost. */
#define EXIT_MISC_WHOLE_PROCESS PERF_RECORD_MISC_FORK_EXEC

static inline bool is_kernel_text(const char *path)
{
	return strncmp(path, KERNEL_TEXT_NAME, sizeof(KERNEL_TEXT_NAME) - 1) == 0;
}

static inline bool is_kernel_record(const struct perf_event_header *record)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* A copy of the sink whose trailers name the thread. The next three take one. */
static inline struct record_sink sink_for_task(const struct record_sink *sink, uint32_t pid, uint32_t tid)
{
	struct record_sink copy = *sink;

	copy.trailer.pid = pid;
	copy.trailer.tid = tid;
	return copy;
}

static inline int emit_task_change(const struct record_sink *sink, uint32_t type, uint16_t misc, uint32_t parent_pid)
{
	const struct record_task task = {
		.header = { .type = type, .misc = misc },
		.pid = sink->trailer.pid,
		.parent_pid = parent_pid,
		.tid = sink->trailer.tid,
		.parent_tid = parent_pid,
		.time_ns = sink->trailer.time_ns,
	};

	return record_emit(sink, &task.header, sizeof(task), NULL);
}

/* A FORK that starts afresh: a reader copies no mappings from the parent. */
static inline int emit_fork(const struct record_sink *sink, uint32_t parent_pid)
{
	return emit_task_change(sink, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, parent_pid);
}

static inline int emit_comm(const struct record_sink *sink, uint16_t misc, const char *name)
{
	const struct record_comm comm = { .header = { .type = PERF_RECORD_COMM, .misc = misc },
					  .pid = sink->trailer.pid,
					  .tid = sink->trailer.tid };

	return record_emit(sink, &comm.header, sizeof(comm), name);
}

static inline int emit_cgroup(const struct record_sink *sink, uint64_t id, uint16_t misc, const char *path)
{
	const struct record_cgroup cgroup = { .header = { .type = PERF_RECORD_CGROUP, .misc = misc }, .id = id };

	return record_emit(sink, &cgroup.header, sizeof(cgroup), path);
}

#endif
