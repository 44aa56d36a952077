/*
 * mailbox.h - carries the pipeline's events from its threads to the recorder's caller.
 */
#ifndef FASTREC_CORE_MAILBOX_H
#define FASTREC_CORE_MAILBOX_H

#include "base/threads/doorbell.h"
#include "core/recorder_event.h"
#include "io/write/writer.h"

struct mailbox {
	int waker; /* readable while there may be an event */
	struct doorbell writer_bell;

	pthread_mutex_t lock; /* guards the rest */
	struct buf files;     /* of struct file_report */
	size_t files_taken;
	bool holds_writer; /* after each file, until the caller asks for the event after it */
	bool writer_held;
	bool begun;
	uint32_t posted, taken; /* a bit for each other kind of event, as each comes only once */
	struct error error;
};

/* mailbox_close() is due whatever it returns. */
int mailbox_open(struct mailbox *mailbox, struct error *err);
void mailbox_close(struct mailbox *mailbox);

struct output_listener mailbox_listener(struct mailbox *mailbox);

/* Whether the writer waits after each file, as rotation_settings.awaits_caller says. Turning that off frees it. */
void mailbox_hold_writer(struct mailbox *mailbox, bool hold);

/* For any kind but RECORDER_FILE and RECORDER_FAILED. */
void mailbox_post(struct mailbox *mailbox, enum recorder_event_kind kind);

/* Waits until the first file has its name. Returns the failure instead, which then is not posted. */
int mailbox_await_begun(struct mailbox *mailbox, struct error *err);

/* Files come first, and RECORDER_FINISHED last. */
bool mailbox_take(struct mailbox *mailbox, struct recorder_event *event);

#endif
