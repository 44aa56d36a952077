/*
 * churn - makes threads without pause, to be attached to.
 *
 * It keeps a crowd of waiting threads, and replaces the oldest again and again. Some replacements are made by the main
 * thread and some by the newest of the crowd. Threads that exit at once come in between. For each byte on standard
 * input, every thread of the crowd calls lseek(1000000 + its place, N) for N from 0 to CALLS - 1, and "done" is
 * printed.
 */
#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

enum {
	FIRST_FD = 1000000,
	CROWD = 24,
	CALLS = 5
};

enum order {
	ORDER_CALL,
	ORDER_SPAWN,
	ORDER_EXIT
};

struct member {
	pthread_t thread;
	sem_t ordered, done;
	enum order order;
	struct member *next;
	int place;
};

static void *run_member(void *argument);

static void spawn(struct member *member)
{
	if (pthread_create(&member->thread, NULL, run_member, member))
		abort();
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void *run_member(void *argument)
{
	struct member *member = argument;

	for (bool leaving = false; !leaving; sem_post(&member->done)) {
		await(&member->ordered);
		leaving = member->order == ORDER_EXIT;
		if (member->order == ORDER_SPAWN)
			spawn(member->next);
		for (off_t number = 0; member->order == ORDER_CALL && number < CALLS; number++)
			lseek(FIRST_FD + member->place, number, SEEK_SET);
	}
	return NULL;
}

static void command(struct member *member, enum order order)
{
	member->order = order;
	sem_post(&member->ordered);
	await(&member->done);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void replace_next(struct member *newest, bool by_main)
{
	pthread_t passer_by;

	command(newest->next, ORDER_EXIT);
	pthread_join(newest->next->thread, NULL);
	if (by_main)
		spawn(newest->next);
	else
		command(newest, ORDER_SPAWN);
	if (pthread_create(&passer_by, NULL, do_nothing, NULL))
		abort();
	pthread_join(passer_by, NULL);
}

int main(void)
{
	static struct member crowd[CROWD];
	const struct timespec pause = { .tv_nsec = 500000 };

	for (int i = 0; i < CROWD; i++) {
		crowd[i] = (struct member){ .next = &crowd[(i + 1) % CROWD], .place = i };
		sem_init(&crowd[i].ordered, 0, 0);
		sem_init(&crowd[i].done, 0, 0);
		spawn(&crowd[i]);
	}
	for (uint64_t step = 0;; step++) {
		char byte;

		replace_next(&crowd[step % CROWD], step % 8 == 0);
		if (ppoll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, &pause, NULL) <= 0)
			continue;
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		for (int i = 0; i < CROWD; i++)
			command(&crowd[i], ORDER_CALL);
		puts("done");
		fflush(stdout);
	}
}
