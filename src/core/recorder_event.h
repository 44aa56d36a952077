/*
 * recorder_event.h - what a recorder tells its caller.
 */
#ifndef FASTREC_CORE_RECORDER_EVENT_H
#define FASTREC_CORE_RECORDER_EVENT_H

#include "base/error.h"
#include "io/format/file_report.h"

enum recorder_event_kind {
	RECORDER_FILE,	       /* a file is finished and has its final name */
	RECORDER_TARGETS_GONE, /* every task of -p, -t or -u has exited; the caller should stop */
	RECORDER_SIZE_LIMIT,   /* output.max_bytes is reached and nothing more is written; the caller should stop */
	RECORDER_FAILED,       /* sent once at most; nothing more is written, and the caller should stop */
	RECORDER_FINISHED,     /* the last one, after recorder_stop() */
};

struct recorder_event {
	enum recorder_event_kind kind;
	struct file_report file; /* with RECORDER_FILE */
	struct error error;	 /* with RECORDER_FAILED */
};

#endif
