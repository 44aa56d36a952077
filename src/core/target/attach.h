/*
 * attach.h - opens the events on the threads of running processes, missing none that is born meanwhile.
 *
 * Threads are listed again until no new one shows. Events are opened enabled, because enabling them later can miss a
 * thread that is being born; the merger drops what they write before the start.
 */
#ifndef FASTREC_CORE_TARGET_ATTACH_H
#define FASTREC_CORE_TARGET_ATTACH_H

#include "core/target/event_fds.h"

/* Lists of uint32_t. Zeroed memory is empty. */
struct attachment {
	struct buf tids;     /* the attached threads */
	struct buf pids;     /* their processes */
	struct buf suspects; /* threads found late, which may have inherited an event and been given it as well */
};

/* attachment_free() is due whatever it returns. With `delayed`, sampling events are opened disabled. */
int attach(struct attachment *out, struct event_fds *fds, struct event_list *events,
	   const struct target_settings *target, bool delayed, const struct notifier *notifier, struct error *err);
void attachment_free(struct attachment *attachment);

#endif
