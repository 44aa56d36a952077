/*
 * stacks WALKS - a fixed amount of work, on two threads, in call stacks that keep changing in shape and content.
 *
 * It prints "ready" once its threads exist, and starts at a byte on standard input. After the work it prints "done"
 * and stays until that input ends, so that a recorder attached to it stops when told and not by itself. Its threads
 * stay too: perf wakes over and over for the descriptor of one that has ended.
 */
#include "stress/dice.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADS 2
#define MAX_DEPTH 40
#define LEAF_ROLLS 4000

struct job {
	uint64_t walks;
	pthread_barrier_t start, done;
};

struct walker {
	struct job *job;
	pthread_t thread;
	uint64_t dice;
};

static uint64_t descend(uint64_t *dice, uint32_t depth);

/* Functions with frames of different sizes, in which a few locals are new at each call. */
#define DEFINE_STEP(name, words)                                                       \
	__attribute__((noinline)) static uint64_t name(uint64_t *dice, uint32_t depth) \
	{                                                                              \
		volatile uint64_t locals[words] = { 0 };                               \
                                                                                       \
		locals[0] = depth;                                                     \
		locals[dice_below(dice, words)] = dice_below(dice, 4096);              \
		locals[(words)-1] = (uintptr_t)&locals[dice_below(dice, words)];       \
		return descend(dice, depth - 1) + locals[0];                           \
	}

DEFINE_STEP(parse, 4)
DEFINE_STEP(plan, 12)
DEFINE_STEP(evaluate, 32)
DEFINE_STEP(format, 96)

__attribute__((noinline)) static uint64_t descend(uint64_t *dice, uint32_t depth)
{
	static uint64_t (*const steps[])(uint64_t *, uint32_t) = { parse, plan, evaluate, format };
	volatile uint64_t sum = 0;

	if (depth)
		return steps[dice_below(dice, sizeof(steps) / sizeof(steps[0]))](dice, depth);
	for (uint32_t i = 0; i < LEAF_ROLLS; i++)
		sum = scramble(sum + i);
	return sum;
}

static void *walk(void *argument)
{
	const struct walker *walker = argument;
	uint64_t dice = walker->dice;

	pthread_barrier_wait(&walker->job->start);
	for (uint64_t i = 0; i < walker->job->walks; i++)
		descend(&dice, 1 + dice_below(&dice, MAX_DEPTH));
	pthread_barrier_wait(&walker->job->done);
	pause();
	return NULL;
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct job job = { .walks = argc == 2 ? strtoull(argv[1], NULL, 10) : 0 };
	struct walker walkers[THREADS];

	if (!job.walks) {
		fputs("usage: stacks WALKS\n", stderr);
		return 2;
	}
	pthread_barrier_init(&job.start, NULL, THREADS + 1);
	pthread_barrier_init(&job.done, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++) {
		walkers[i] = (struct walker){ .job = &job, .dice = scramble(i + 1) };
		if (pthread_create(&walkers[i].thread, NULL, walk, &walkers[i]))
			abort();
	}
	say("ready");
	getchar();
	pthread_barrier_wait(&job.start);
	pthread_barrier_wait(&job.done);
	say("done");
	while (getchar() != EOF)
		continue;
	return 0;
}
