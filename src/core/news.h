/*
 * news.h - what a recorder tells its caller.
 */
#ifndef FASTREC_CORE_NEWS_H
#define FASTREC_CORE_NEWS_H

#include "base/error.h"
#include "io/write/report.h"

enum news_kind {
	NEWS_FILE,	   /* a file is finished and has its final name */
	NEWS_TARGETS_GONE, /* every task of -p, -t or -u has exited; the caller should stop */
	NEWS_SIZE_LIMIT,   /* output.max_bytes is reached and nothing more is written; the caller should stop */
	NEWS_FAILED,	   /* sent once at most; nothing more is written, and the caller should stop */
	NEWS_FINISHED,	   /* the last news, after recorder_stop() */
};

struct news {
	enum news_kind kind;
	struct file_report file; /* with NEWS_FILE */
	struct error error;	 /* with NEWS_FAILED */
};

#endif
