/*
 * task_file.h - reads the files that /proc has for each thread.
 */
#ifndef FASTREC_TASK_PROC_TASK_FILE_H
#define FASTREC_TASK_PROC_TASK_FILE_H

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "task/proc/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Replaces the text. Returns 0, a shortage, or -ESRCH if the file cannot be read for any other reason. */
static inline int task_file_read(uint32_t pid, uint32_t tid, const char *name, struct buf *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid, name);
	buf_truncate(text, 0);

	const int rc = file_read(path, text);
	if (rc == 0)
		return 0;
	buf_truncate(text, 0);
	return resource_error_or(rc, -ESRCH);
}

/* The same, with the text as scratch space. */
static inline int task_file_read_stat(uint32_t pid, uint32_t tid, struct buf *text, struct proc_stat *out)
{
	const int rc = task_file_read(pid, tid, "stat", text);

	if (rc < 0)
		return rc;
	return proc_parse_stat(buf_text(text), out) ? 0 : -ESRCH;
}

#endif
