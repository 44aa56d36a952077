/*
 * disk.h - takes the real sink's plain writes, and is slow, writes short, fails or hangs as the scenario says.
 *
 * Files are real ones in the current folder. It reads the live file back after writes, as a kill would leave it.
 */
#ifndef FASTREC_SIM_WORLD_DISK_H
#define FASTREC_SIM_WORLD_DISK_H

#include <stdbool.h>
#include <stdint.h>

#define SIM_OUTPUT "perf.data"
#define SIM_PIPE_COPY "pipe.data" /* what went down the pipe */

struct disk_state {
	uint32_t finished_files; /* the caller counts them */
	bool failed, hanging;
};

extern struct disk_state disk;

/* When a reader could first see the record at that offset of that file. */
uint64_t disk_visible_ns(uint32_t file, uint64_t offset);

#endif
