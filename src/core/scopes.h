/*
 * scopes.h - works out from the target and the events which tasks to read from /proc, and whose waits to record.
 */
#ifndef FASTREC_CORE_SCOPES_H
#define FASTREC_CORE_SCOPES_H

#include "core/housekeeping/scan_job.h"
#include "core/merge/waits/waits.h"
#include "core/recorder.h"
#include "core/target/attach.h"

struct scopes {
	struct scan_scope scan;
	struct wait_scope waits; /* set only with --off-cpu */
};

/* The events are open. The scopes point into the attachment. scopes_free() is due whatever it returns. */
int scopes_plan(struct scopes *scopes, const struct recorder_config *config, const struct event *tracker,
		const struct attachment *attachment, struct error *err);
void scopes_free(struct scopes *scopes);

#endif
