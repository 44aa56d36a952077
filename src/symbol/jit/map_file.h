/*
 * map_file.h - opens a perf map or a jitdump, and judges whether it can be a given process's.
 *
 * Anybody can write to /tmp, and a process can shape its own. So no link is followed, nothing but a regular file is
 * opened, and owner and age must fit. A call takes as long as the file system does.
 */
#ifndef FASTREC_SYMBOL_JIT_MAP_FILE_H
#define FASTREC_SYMBOL_JIT_MAP_FILE_H

#include "symbol/jit/problem.h"
#include "symbol/jit/process.h"

/* Files are stamped by a coarse clock, and /proc counts in ticks. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

/* Its times are times of day. */
struct map_status {
	uint64_t device, inode, size;
	uint64_t created_ns; /* 0 if the file system does not say */
	uint64_t changed_ns;
	uint64_t latest_ns; /* the change was not after this time */
	uint32_t uid, links;
	bool is_public;
};

struct map_owner {
	uint32_t uids[PROCESS_UIDS];
	uint64_t born_ns, gone_ns; /* times of day; TIME_NEVER while it lives */
};

/* Returns an O_PATH descriptor of /tmp under a thread's root or, with tid 0, our own; or a negative errno. */
int map_file_open_tmp(uint32_t tid);

/* Opens perf-PID.map in that folder. *fd is -1 unless it returns JIT_FINE. */
enum jit_problem map_file_open(int tmp_fd, uint32_t inner_pid, int *fd);

bool map_file_status(int fd, struct map_status *out);

enum jit_problem map_file_judge(const struct map_status *status, const struct map_owner *owner);

#endif
