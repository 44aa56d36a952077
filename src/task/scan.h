/*
 * scan.h - describes what already exists, from /proc and /sys, as the records that the kernel would have sent.
 *
 * What cannot be read, because it has gone or is not ours to see, is left out and is no error. Each function returns
 * 0, a shortage (see resource_error.h) or what the sink returned. After -EMFILE or -ENFILE, what was emitted or listed
 * is true but incomplete. Lists are runs of uint32_t. Threads: any number at once.
 */
#ifndef FASTREC_TASK_SCAN_H
#define FASTREC_TASK_SCAN_H

#include "base/container/buf.h"
#include "base/container/map64.h"
#include "base/error.h"
#include "base/system/resource_error.h"
#include "io/format/record.h"

#include <sys/types.h>

struct scan_options {
	bool tasks;		     /* FORK and COMM */
	bool maps;		     /* MMAP2 of executable mappings */
	bool data_maps;		     /* and of the others */
	bool namespaces;	     /* NAMESPACES */
	bool cgroups;		     /* CGROUP */
	bool bpf_programs;	     /* KSYMBOL */
	bool states;		     /* RECORD_THREAD_STATE */
	const struct map64 *members; /* the only threads whose states are wanted, each with its `cgroup`; or NULL */
};

/* No kernel sends this record, and it belongs in no file. Its trailer names the thread. */
#define RECORD_THREAD_STATE (RECORD_USER_TYPE_START - 1)

enum scanned_state {
	SCANNED_RUNNABLE, /* on a CPU, or waiting for one */
	SCANNED_ASLEEP,
	SCANNED_UNINTERRUPTIBLE,
	SCANNED_EXITING,
};

struct record_thread_state {
	struct perf_event_header header;
	uint16_t state, cgroup;
	uint32_t cpu;	  /* on which it last ran */
	uint64_t user_ip; /* at which it waits; 0 if that is not known */
};

/* Whether the pids in /proc are those that the kernel's records will hold: it may belong to another namespace. */
bool scan_proc_is_ours(void);

/* These append to out. scan_list_threads() returns -ESRCH if the process does not exist. */
int scan_list_processes(struct buf *out);
int scan_list_threads(uint32_t pid, struct buf *out);
int scan_list_user_processes(uid_t uid, struct buf *out);

/* Adds the threads of the cgroup in that folder, and of those below it, to the map: each tid with that number. */
int scan_list_cgroup_threads(const char *folder, uint64_t number, struct map64 *out);

/* Adds to a list of pids every live descendant of its members. */
int scan_add_descendants(struct buf *pids);

/* The process that a thread belongs to. Returns 0, -ESRCH or a shortage. */
int scan_process_of(uint32_t tid, uint32_t *pid);

/*
 * Emits one process, leader first. To a task table or to perf, the records replace what it knew of the process, but
 * for its mappings if none can be read. A leader that is a zombie ends with an EXIT.
 */
int scan_process(uint32_t pid, const struct scan_options *options, const struct record_sink *sink);

/* Emits an EXIT for each listed process that no longer exists. To a task table it ends all the process's threads. */
int scan_report_gone(const struct buf *pids, const struct record_sink *sink);

/* Emits the kernel's text and its modules, and BPF programs and cgroups if asked. Warns if addresses are hidden. */
int scan_kernel(const struct scan_options *options, const struct record_sink *sink, const struct notifier *notifier);

#endif
