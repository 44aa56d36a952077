#include "symbol/jit/keep/outbox.h"

#include "base/container/map64.h"
#include "base/threads/lock.h"
#include "base/threads/thread.h"
#include "base/time/clock.h"
#include "symbol/jit/index.h"
#include "symbol/threads/condition.h"
#include "task/state/list.h"

#include <stdio.h>
#include <stdlib.h>

#define FULL_BYTES (8 * MIB)
#define MAX_BYTES (4 * FULL_BYTES) /* which only a store that hangs lets it reach */

enum job_kind {
	JOB_APPEND,
	JOB_TELL_GAP,
	JOB_NEED,
	JOB_END_FILE,
	JOB_FORGET
};

struct job {
	struct list_link link;
	enum job_kind kind;
	uint64_t number; /* the owner, or the file's */
	bool is_new;
	uint32_t topic;
	char name[ITEM_NAME_BYTES];
	struct buf text;
};

struct outbox {
	struct outbox_config config;
	struct thread thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct list jobs;
	uint64_t bytes;
	struct map64 failed_owners; /* each with a bit for every topic that has been told */
	bool stopping;
};

static void free_job(struct outbox *outbox, struct job *job)
{
	list_remove(&outbox->jobs, &job->link);
	outbox->bytes -= sizeof(*job) + job->text.capacity;
	buf_free(&job->text);
	free(job);
}

/* Returns false if an append failed. */
static bool call_store(const struct outbox_config *config, const struct job *job)
{
	const struct item_store *store = &config->store;
	uint64_t offset = 0;

	if (job->kind == JOB_APPEND)
		return store->append(store->context, job->name, job->text.data, job->text.size, &offset) == 0 &&
		       (job->is_new || offset);
	if (job->kind == JOB_TELL_GAP)
		store->append(store->context, job->name, job->text.data, job->text.size, &offset);
	else if (job->kind == JOB_NEED)
		store->need(store->context, job->name, (uint32_t)job->number);
	else
		config->end_file(config->context, (uint32_t)job->number);
	return true;
}

static bool is_new_gap(struct outbox *outbox, const struct job *job)
{
	struct map64_slot *slot = map64_find(&outbox->failed_owners, job->number);
	const uint64_t bit = UINT64_C(1) << job->topic;

	if (!slot || (slot->number & bit))
		return false;
	slot->number |= bit;
	return true;
}

static void do_job(struct outbox *outbox, const struct job *job)
{
	if (job->kind == JOB_FORGET) {
		map64_remove(&outbox->failed_owners, job->number);
		return;
	}
	if (job->kind == JOB_APPEND && map64_find(&outbox->failed_owners, job->number))
		return;
	if (job->kind == JOB_TELL_GAP && !is_new_gap(outbox, job))
		return;
	pthread_mutex_unlock(&outbox->lock);

	const bool succeeded = call_store(&outbox->config, job);
	pthread_mutex_lock(&outbox->lock);
	if (!succeeded)
		map64_insert(&outbox->failed_owners, job->number);
}

static void run(void *argument)
{
	struct outbox *outbox = argument;

	pthread_mutex_lock(&outbox->lock);
	while (!outbox->stopping) {
		if (!outbox->jobs.first) {
			condition_wait(&outbox->changed, &outbox->lock, TIME_NEVER);
			continue;
		}

		struct job *job = LIST_MEMBER(outbox->jobs.first, struct job, link);
		do_job(outbox, job);
		free_job(outbox, job);
	}
	pthread_mutex_unlock(&outbox->lock);
}

int outbox_create(struct outbox **out, const struct outbox_config *config, struct error *err)
{
	struct outbox *outbox = calloc(1, sizeof(*outbox));

	if (!outbox)
		return error_no_memory(err);
	outbox->config = *config;
	lock_init_inheriting(&outbox->lock);
	condition_init(&outbox->changed);
	if (thread_start(&outbox->thread, "fastrec-jit-out", (struct thread_priority){ 0 }, run, outbox, err) < 0) {
		outbox_destroy(outbox);
		return err->code;
	}
	*out = outbox;
	return 0;
}

void outbox_destroy(struct outbox *outbox)
{
	if (!outbox)
		return;
	pthread_mutex_lock(&outbox->lock);
	outbox->stopping = true;
	pthread_cond_signal(&outbox->changed);
	pthread_mutex_unlock(&outbox->lock);
	thread_join(&outbox->thread);
	for (struct list_link *link = outbox->jobs.first, *next; link; link = next) {
		next = link->next;
		free_job(outbox, LIST_MEMBER(link, struct job, link));
	}
	map64_free(&outbox->failed_owners);
	pthread_cond_destroy(&outbox->changed);
	pthread_mutex_destroy(&outbox->lock);
	free(outbox);
}

bool outbox_is_full(struct outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);

	const bool is_full = outbox->bytes >= FULL_BYTES;
	pthread_mutex_unlock(&outbox->lock);
	return is_full;
}

static bool queue(struct outbox *outbox, struct job wanted, const char *name)
{
	pthread_mutex_lock(&outbox->lock);

	const bool has_room = outbox->bytes < MAX_BYTES || wanted.kind == JOB_END_FILE;
	struct job *job = has_room && !wanted.text.failed ? malloc(sizeof(*job)) : NULL;
	if (job) {
		*job = wanted;
		snprintf(job->name, sizeof(job->name), "%s", name);
		outbox->bytes += sizeof(*job) + job->text.capacity;
		list_append(&outbox->jobs, &job->link);
		pthread_cond_signal(&outbox->changed);
	} else if (wanted.kind == JOB_APPEND) {
		map64_insert(&outbox->failed_owners, wanted.number);
	} else if (wanted.kind == JOB_FORGET) {
		map64_remove(&outbox->failed_owners, wanted.number);
	}
	pthread_mutex_unlock(&outbox->lock);
	return job != NULL;
}

void outbox_append(struct outbox *outbox, uint64_t owner, const char *name, bool is_new, struct buf *text)
{
	if (!queue(outbox, (struct job){ .kind = JOB_APPEND, .number = owner, .is_new = is_new, .text = *text }, name))
		buf_free(text);
	*text = (struct buf){ 0 };
}

void outbox_tell_gap(struct outbox *outbox, uint64_t owner, uint32_t topic, const char *name, struct buf *text)
{
	if (!queue(outbox, (struct job){ .kind = JOB_TELL_GAP, .number = owner, .topic = topic, .text = *text }, name))
		buf_free(text);
	*text = (struct buf){ 0 };
}

void outbox_need(struct outbox *outbox, const char *name, uint32_t sequence)
{
	queue(outbox, (struct job){ .kind = JOB_NEED, .number = sequence }, name);
}

void outbox_end_file(struct outbox *outbox, uint32_t sequence)
{
	if (!queue(outbox, (struct job){ .kind = JOB_END_FILE, .number = sequence }, ""))
		outbox->config.end_file(outbox->config.context, sequence);
}

bool outbox_has_failed(struct outbox *outbox, uint64_t owner)
{
	pthread_mutex_lock(&outbox->lock);

	const bool has_failed = map64_find(&outbox->failed_owners, owner) != NULL;
	pthread_mutex_unlock(&outbox->lock);
	return has_failed;
}

void outbox_forget(struct outbox *outbox, uint64_t owner)
{
	queue(outbox, (struct job){ .kind = JOB_FORGET, .number = owner }, "");
}
