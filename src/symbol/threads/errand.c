#include "symbol/threads/errand.h"

#include "base/time/clock.h"
#include "symbol/threads/condition.h"

#include <stdlib.h>

struct errand {
	struct thread thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	void (*call)(void *); /* NULL once it has returned */
	void *argument;
	bool stopping;
};

static void run(void *argument)
{
	struct errand *errand = argument;

	pthread_mutex_lock(&errand->lock);
	while (!errand->stopping) {
		if (!errand->call) {
			condition_wait(&errand->changed, &errand->lock, TIME_NEVER);
			continue;
		}
		pthread_mutex_unlock(&errand->lock);
		errand->call(errand->argument);
		pthread_mutex_lock(&errand->lock);
		errand->call = NULL;
		pthread_cond_signal(&errand->changed);
	}
	pthread_mutex_unlock(&errand->lock);
}

int errand_create(struct errand **out, const char *name, struct thread_priority priority, struct error *err)
{
	struct errand *errand = calloc(1, sizeof(*errand));

	if (!errand)
		return error_no_memory(err);
	pthread_mutex_init(&errand->lock, NULL);
	condition_init(&errand->changed);
	if (thread_start(&errand->thread, name, priority, run, errand, err) < 0) {
		errand_destroy(errand);
		return err->code;
	}
	*out = errand;
	return 0;
}

void errand_destroy(struct errand *errand)
{
	if (!errand)
		return;
	pthread_mutex_lock(&errand->lock);
	errand->stopping = true;
	pthread_cond_signal(&errand->changed);
	pthread_mutex_unlock(&errand->lock);
	thread_join(&errand->thread);
	pthread_cond_destroy(&errand->changed);
	pthread_mutex_destroy(&errand->lock);
	free(errand);
}

void errand_abandon(struct errand *errand)
{
	pthread_detach(errand->thread.handle);
}

uint64_t errand_cpu_ns(const struct errand *errand)
{
	clockid_t clock;

	return pthread_getcpuclockid(errand->thread.handle, &clock) == 0 ? clock_now_ns(clock) : 0;
}

void errand_start(struct errand *errand, void (*call)(void *), void *argument)
{
	pthread_mutex_lock(&errand->lock);
	errand->call = call;
	errand->argument = argument;
	pthread_cond_signal(&errand->changed);
	pthread_mutex_unlock(&errand->lock);
}

bool errand_wait(struct errand *errand, uint64_t deadline_ns)
{
	pthread_mutex_lock(&errand->lock);
	while (errand->call && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
		condition_wait(&errand->changed, &errand->lock, deadline_ns);

	const bool has_returned = !errand->call;
	pthread_mutex_unlock(&errand->lock);
	return has_returned;
}
