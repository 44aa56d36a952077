#include "core/mailbox.h"

#include "base/system/file.h"
#include "base/time/clock.h"

int mailbox_open(struct mailbox *mailbox, struct error *err)
{
	*mailbox = (struct mailbox){ .waker = waker_create(err) };
	pthread_mutex_init(&mailbox->lock, NULL);
	return mailbox->waker < 0 ? err->code : 0;
}

void mailbox_close(struct mailbox *mailbox)
{
	file_close(&mailbox->waker);
	buf_free(&mailbox->files);
	pthread_mutex_destroy(&mailbox->lock);
}

static void unlock_and_wake(struct mailbox *mailbox)
{
	pthread_mutex_unlock(&mailbox->lock);
	waker_signal(mailbox->waker);
}

void mailbox_post(struct mailbox *mailbox, enum recorder_event_kind kind)
{
	pthread_mutex_lock(&mailbox->lock);
	mailbox->posted |= 1U << kind;
	unlock_and_wake(mailbox);
}

static void post_begun(void *context)
{
	struct mailbox *mailbox = context;

	pthread_mutex_lock(&mailbox->lock);
	mailbox->begun = true;
	unlock_and_wake(mailbox);
}

static void post_failure(void *context, const struct error *error)
{
	struct mailbox *mailbox = context;

	pthread_mutex_lock(&mailbox->lock);
	if (!mailbox->error.code)
		mailbox->error = *error;
	mailbox->posted |= 1U << RECORDER_FAILED;
	unlock_and_wake(mailbox);
}

/* With the lock held. */
static void free_writer(struct mailbox *mailbox)
{
	if (mailbox->writer_held)
		doorbell_ring(&mailbox->writer_bell);
	mailbox->writer_held = false;
}

void mailbox_hold_writer(struct mailbox *mailbox, bool hold)
{
	pthread_mutex_lock(&mailbox->lock);
	mailbox->holds_writer = hold;
	if (!hold)
		free_writer(mailbox);
	pthread_mutex_unlock(&mailbox->lock);
}

static void wait_while_held(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);
	while (mailbox->writer_held) {
		const uint32_t ticket = doorbell_ticket(&mailbox->writer_bell);

		pthread_mutex_unlock(&mailbox->lock);
		doorbell_wait(&mailbox->writer_bell, ticket, TIME_NEVER);
		pthread_mutex_lock(&mailbox->lock);
	}
	pthread_mutex_unlock(&mailbox->lock);
}

static void post_file(void *context, const struct file_report *report)
{
	struct mailbox *mailbox = context;
	struct error err;

	pthread_mutex_lock(&mailbox->lock);
	buf_append(&mailbox->files, report, sizeof(*report));
	const bool failed = mailbox->files.failed;
	mailbox->writer_held = mailbox->holds_writer;
	unlock_and_wake(mailbox);
	wait_while_held(mailbox);
	if (failed) {
		error_no_memory(&err);
		post_failure(mailbox, &err);
	}
}

static void post_size_limit(void *context)
{
	mailbox_post(context, RECORDER_SIZE_LIMIT);
}

static void post_finished(void *context)
{
	mailbox_post(context, RECORDER_FINISHED);
}

struct output_listener mailbox_listener(struct mailbox *mailbox)
{
	return (struct output_listener){ .on_begun = post_begun,
					 .on_file = post_file,
					 .on_size_limit = post_size_limit,
					 .on_failure = post_failure,
					 .on_finished = post_finished,
					 .context = mailbox };
}

int mailbox_await_begun(struct mailbox *mailbox, struct error *err)
{
	pthread_mutex_lock(&mailbox->lock);
	while (!mailbox->begun && !mailbox->error.code) {
		pthread_mutex_unlock(&mailbox->lock);
		waker_wait(mailbox->waker, -1, TIME_NEVER);
		pthread_mutex_lock(&mailbox->lock);
	}

	const int rc = mailbox->begun ? 0 : mailbox->error.code;
	if (rc < 0) {
		*err = mailbox->error;
		mailbox->taken |= 1U << RECORDER_FAILED;
	}
	unlock_and_wake(mailbox); /* for any other event that the wait has cleared */
	return rc;
}

bool mailbox_take(struct mailbox *mailbox, struct recorder_event *event)
{
	waker_clear(mailbox->waker);
	pthread_mutex_lock(&mailbox->lock);

	const uint32_t untaken = mailbox->posted & ~mailbox->taken;
	const bool has_file = mailbox->files.size;
	if (!has_file)
		free_writer(mailbox);
	if (has_file) {
		event->kind = RECORDER_FILE;
		memcpy(&event->file, mailbox->files.data + mailbox->files_taken++ * sizeof(event->file),
		       sizeof(event->file));
		if (mailbox->files_taken * sizeof(event->file) == mailbox->files.size) {
			buf_truncate(&mailbox->files, 0);
			mailbox->files_taken = 0;
		}
	} else if (untaken) {
		event->kind = (enum recorder_event_kind)__builtin_ctz(untaken);
		event->error = mailbox->error;
		mailbox->taken |= 1U << event->kind;
	}
	pthread_mutex_unlock(&mailbox->lock);
	return has_file || untaken;
}
