#include "task/proc/thread_state.h"

#include "task/proc/task_file.h"

static enum scanned_state state_of(const struct proc_stat *stat)
{
	if (stat->is_dead || stat->is_exiting)
		return SCANNED_EXITING;
	if (stat->state == 'R')
		return SCANNED_RUNNABLE;
	return stat->state == 'D' ? SCANNED_UNINTERRUPTIBLE : SCANNED_ASLEEP;
}

int thread_state_emit(const struct proc_stat *stat, const struct scan_options *options, struct buf *scratch,
		      const struct record_sink *sink)
{
	const uint32_t pid = sink->trailer.pid, tid = sink->trailer.tid;
	const struct map64_slot *member = options->members ? map64_find(options->members, tid) : NULL;
	struct record_thread_state record = { .header.type = RECORD_THREAD_STATE,
					      .state = (uint16_t)state_of(stat),
					      .cgroup = member ? (uint16_t)member->number : 0,
					      .cpu = stat->cpu };
	const bool seems_to_wait = record.state == SCANNED_ASLEEP || record.state == SCANNED_UNINTERRUPTIBLE;

	if (options->members && !member)
		return 0;
	/* A thread that polls with waitpid() is often S while it runs. This file tells, to those who may read it. */
	if (seems_to_wait && !stat->is_kernel_thread && task_file_read(pid, tid, "syscall", scratch) == 0 &&
	    !proc_parse_syscall(buf_text(scratch), &record.user_ip))
		record.state = SCANNED_RUNNABLE;
	return record_emit(sink, &record.header, sizeof(record), NULL);
}
