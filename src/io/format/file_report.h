/*
 * file_report.h - what the writer says about a file that it has finished.
 */
#ifndef FASTREC_IO_FORMAT_FILE_REPORT_H
#define FASTREC_IO_FORMAT_FILE_REPORT_H

#include "io/format/layout.h"

#include <limits.h>

struct file_report {
	char path[PATH_MAX];
	uint64_t stamp;		/* the one in its name, or 0 */
	uint64_t device, inode; /* to tell it from a file that takes its name later; 0 for a pipe */
	uint64_t bytes;
	bool followed; /* by another file of this run */
	bool restored; /* from its descriptor, as somebody had deleted it while it was live */
	struct file_note note;
};

#endif
