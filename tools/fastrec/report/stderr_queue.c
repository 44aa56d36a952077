#include "fastrec/report/stderr_queue.h"

#include "base/threads/doorbell.h"
#include "base/threads/lock.h"
#include "base/time/clock.h"
#include "fastrec/process/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define RESERVED_BYTES (64 * KIB)
#define STATUS_BYTES 1024
#define STALL_NS (2 * NS_PER_S)
#define LOOK_NS (5 * NS_PER_MS)

static struct {
	struct thread thread;
	struct doorbell work_bell, idle_bell;
	bool given_up; /* the last flush did; for the main thread alone */

	pthread_mutex_t lock; /* guards what follows, and is never held during a write */
	size_t first, size;   /* of the messages in `bytes`, a ring. Each ends with a NUL */
	uint64_t queued;      /* messages that are not written in full */
	uint64_t dropped, unreported;
	uint64_t writes;	   /* that have returned */
	uint64_t writing_since_ns; /* 0 between writes */
	bool reserve_open;
	bool status_changed, status_shown;
	char status[STATUS_BYTES];
	char bytes[STDERR_QUEUE_BYTES];
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* What one write is given. A pipe keeps up to PIPE_BUF bytes together. */
struct piece {
	char bytes[PIPE_BUF];
	size_t size;
	bool ends_message;
};

static uint64_t now_ns(void)
{
	return clock_now_ns(CLOCK_MONOTONIC);
}

/* With the lock held. */
static bool append(const char *const *parts, size_t limit)
{
	size_t size = 1;

	for (const char *const *part = parts; *part; part++)
		size += strlen(*part);
	if (queue.size + size > limit)
		return false;
	for (const char *const *part = parts; *part; part++)
		for (const char *at = *part; *at; at++)
			queue.bytes[(queue.first + queue.size++) % STDERR_QUEUE_BYTES] = *at;
	queue.bytes[(queue.first + queue.size++) % STDERR_QUEUE_BYTES] = '\0';
	queue.queued++;
	return true;
}

/* With the lock held. Returns false if there is no room to. */
static bool report_drops(size_t limit)
{
	char text[160];

	if (!queue.unreported)
		return true;
	snprintf(text, sizeof(text),
		 "fastrec: warning: %" PRIu64
		 " messages were dropped while standard error took nothing; keep its reader "
		 "running, or add -q\n",
		 queue.unreported);
	if (!append((const char *const[]){ text, NULL }, limit))
		return false;
	queue.unreported = 0;
	return true;
}

/* With the lock held. */
static void take_message(struct piece *piece)
{
	if (queue.status_shown)
		piece->size = (size_t)snprintf(piece->bytes, sizeof(piece->bytes), ERASE_LINE);
	queue.status_shown = false;
	while (piece->size < sizeof(piece->bytes) && !piece->ends_message) {
		const char byte = queue.bytes[queue.first];

		queue.first = --queue.size ? (queue.first + 1) % STDERR_QUEUE_BYTES : 0;
		piece->ends_message = !byte;
		if (byte)
			piece->bytes[piece->size++] = byte;
	}
}

/* With the lock held. The cursor goes back to the margin, so that the command's own output starts there. */
static void take_status(struct piece *piece)
{
	if (*queue.status || queue.status_shown)
		piece->size = (size_t)snprintf(piece->bytes, sizeof(piece->bytes), ERASE_LINE "%s\r", queue.status);
	queue.status_shown = *queue.status;
	queue.status_changed = false;
}

static bool becomes_writable(int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, timeout_ms) != 0;
}

/* Whoever shares the descriptor may have made it non-blocking. */
static bool write_piece(const struct piece *piece)
{
	for (size_t done = 0; done < piece->size;) {
		const ssize_t written = write(STDERR_FILENO, piece->bytes + done, piece->size - done);

		if (written > 0)
			done += (size_t)written;
		else if (written < 0 && errno == EAGAIN)
			becomes_writable(-1);
		else if (written == 0 || errno != EINTR)
			return false;
	}
	return true;
}

/* With the lock held. */
static bool has_work(void)
{
	return queue.size || queue.unreported || queue.status_changed;
}

/* Returns false if there was nothing to write, or another caller is writing. */
static bool write_next(void)
{
	struct piece piece = { .size = 0 };

	pthread_mutex_lock(&queue.lock);
	if (!has_work() || queue.writing_since_ns) {
		pthread_mutex_unlock(&queue.lock);
		return false;
	}
	if (!queue.size)
		report_drops(STDERR_QUEUE_BYTES);
	if (queue.size)
		take_message(&piece);
	else
		take_status(&piece);
	queue.writing_since_ns = now_ns();
	pthread_mutex_unlock(&queue.lock);

	const bool written = write_piece(&piece);

	pthread_mutex_lock(&queue.lock);
	queue.writing_since_ns = 0;
	queue.writes++;
	queue.queued -= piece.ends_message;
	queue.dropped += piece.ends_message && !written;
	pthread_mutex_unlock(&queue.lock);
	return true;
}

_Noreturn static void run_writer(void *unused)
{
	(void)unused;
	for (;;) {
		const uint32_t ticket = doorbell_ticket(&queue.work_bell);

		if (write_next())
			continue;
		doorbell_ring(&queue.idle_bell);
		doorbell_wait(&queue.work_bell, ticket, TIME_NEVER);
	}
}

/* The thread is never joined: a write that is stuck ends with the process. */
void stderr_queue_start(void)
{
	struct error err;

	if (queue.thread.started)
		return;
	lock_init_inheriting(&queue.lock);
	thread_start(&queue.thread, "fastrec-stderr", (struct thread_priority){ 0 }, run_writer, NULL, &err);
}

static void send_off(void)
{
	if (queue.thread.started)
		doorbell_ring(&queue.work_bell);
	else
		while (becomes_writable(0) && write_next())
			continue;
}

void stderr_queue_put(const char *const *parts, bool important)
{
	pthread_mutex_lock(&queue.lock);

	const bool uses_reserve = important || queue.reserve_open;
	const size_t limit = STDERR_QUEUE_BYTES - (uses_reserve ? 0 : RESERVED_BYTES);
	/* Once one is dropped, so are others until half of the queue is free, so that a gap is reported once. */
	if (!report_drops(uses_reserve ? limit : limit / 2) || !append(parts, limit)) {
		queue.dropped++;
		queue.unreported++;
	}
	pthread_mutex_unlock(&queue.lock);
	send_off();
}

void stderr_queue_open_reserve(void)
{
	pthread_mutex_lock(&queue.lock);
	queue.reserve_open = true;
	pthread_mutex_unlock(&queue.lock);
}

void stderr_queue_forget_status(void)
{
	pthread_mutex_lock(&queue.lock);
	queue.status_changed = queue.status_shown = false;
	pthread_mutex_unlock(&queue.lock);
}

void stderr_queue_set_status(const char *text)
{
	pthread_mutex_lock(&queue.lock);
	snprintf(queue.status, sizeof(queue.status), "%s", text);
	queue.status_changed = *text || queue.status_shown;
	pthread_mutex_unlock(&queue.lock);
	send_off();
}

bool stderr_queue_is_blocked(void)
{
	pthread_mutex_lock(&queue.lock);
	const uint64_t since_ns = queue.writing_since_ns;
	pthread_mutex_unlock(&queue.lock);

	/* A regular file always polls as writable, even on a server that is down. */
	return !becomes_writable(0) || (since_ns && now_ns() - since_ns > STALL_NS);
}

/* Returns whether all is written. If not, it has waited a moment. */
static bool await_idle(void)
{
	const uint32_t ticket = doorbell_ticket(&queue.idle_bell);

	pthread_mutex_lock(&queue.lock);
	const bool idle = !has_work() && !queue.writing_since_ns;
	pthread_mutex_unlock(&queue.lock);
	if (!idle) {
		send_off();
		doorbell_wait(&queue.idle_bell, ticket, LOOK_NS);
	}
	return idle;
}

void stderr_queue_settle(void)
{
	const uint64_t deadline_ns = now_ns() + STALL_NS;

	while (!stderr_queue_is_blocked() && !await_idle() && now_ns() < deadline_ns)
		continue;
}

/* A number that changes when the reader takes anything, even too little to let a write return. */
static uint64_t reader_progress(void)
{
	struct stat status;
	int unread = 0;

	if (fstat(STDERR_FILENO, &status) == 0)
		ioctl(STDERR_FILENO, S_ISFIFO(status.st_mode) ? FIONREAD : TIOCOUTQ, &unread);
	pthread_mutex_lock(&queue.lock);
	const uint64_t writes = queue.writes;
	pthread_mutex_unlock(&queue.lock);
	return writes << 32 | (uint32_t)unread;
}

void stderr_queue_flush(void)
{
	uint64_t progress = 0, progress_ns = now_ns();

	while (!queue.given_up && !await_idle()) {
		const uint64_t latest = reader_progress();

		if (latest != progress)
			progress_ns = now_ns();
		progress = latest;
		queue.given_up =
			stderr_queue_is_blocked() && (now_ns() - progress_ns > STALL_NS || signals_pending_stop());
	}
}

uint64_t stderr_queue_dropped(void)
{
	pthread_mutex_lock(&queue.lock);
	const uint64_t dropped = queue.dropped + (queue.given_up ? queue.queued : 0);
	pthread_mutex_unlock(&queue.lock);
	return dropped;
}
