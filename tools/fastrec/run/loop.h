/*
 * loop.h - waits for signals, recorder events, commands and timers, and leads a started recording to its end. Idle, it
 * never wakes.
 */
#ifndef FASTREC_TOOL_LOOP_H
#define FASTREC_TOOL_LOOP_H

#include "fastrec/process/service.h"
#include "fastrec/process/workload.h"
#include "fastrec/run/outcome.h"
#include "fastrec/run/progress.h"
#include "fastrec/run/requests.h"
#include "fastrec/run/storing.h"

/* All of it stays the caller's, but for the recorder, which the loop closes. */
struct loop_config {
	const struct options *options;
	struct console *console;
	int signal_fd;
	struct recorder *recorder;
	struct workload *workload; /* not released yet */
	const struct service *service;
	struct requests *requests;
	struct files *files;
	struct storing *storing;
	struct progress *progress;
};

/* Returns once the command, the store and the hooks are over, and standard error has been flushed. */
struct outcome loop_run(const struct loop_config *config);

#endif
