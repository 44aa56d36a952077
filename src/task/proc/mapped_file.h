/*
 * mapped_file.h - finds the very file that a process has mapped, whatever its path has come to mean.
 *
 * It opens nothing but regular files, follows no link that a process could have made, and takes as long as the file
 * system does. Each function returns a descriptor, a shortage, or -ENOENT if the file is not to be had that way.
 */
#ifndef FASTREC_TASK_PROC_MAPPED_FILE_H
#define FASTREC_TASK_PROC_MAPPED_FILE_H

#include "task/binary_id.h"
#include "task/mapping_path.h"

#define MAPPED_FILE_ANCESTORS 6

/* Where a file is mapped. */
struct mapped_place {
	uint32_t tid;
	uint32_t ancestors[MAPPED_FILE_ANCESTORS]; /* whose roots may do if the process has gone; 0 if unknown */
	uint64_t start, end;
};

/* Tries the mapping itself, which needs privilege; the path under each process's root; and the path as it is. */
int mapped_file_open(const struct binary_id *id, const char *path, const struct mapped_place *place);

/* Opens whatever is at the path, under a process's root or, with tid 0, our own. */
int mapped_file_open_path(uint32_t tid, const char *path);

#endif
