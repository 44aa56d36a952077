/*
 * For test_stacks.py, which builds it without frame pointers. `stacks WAY MILLISECONDS` spends that much CPU time in
 * hot(), or with `clock` in the vdso, by a way that is hard to unwind. With a third argument it first waits for go().
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))

static volatile uint64_t sink;
static clock_t until;

FUNCTION static void hot(void)
{
	for (uint32_t i = 0; i < 100000; i++)
		sink += i;
}

FUNCTION static void spin(void)
{
	volatile char secret[16];

	for (size_t i = 0; i < sizeof(secret); i++)
		secret[i] = (char)('z' - i);
	do
		hot();
	while (clock() < until); /* NOLINT(*-signal-handler,cert-sig30-c): a raised signal interrupts nothing */
}

FUNCTION static void reads_clock(void)
{
	struct timespec now;

	while (clock() < until)
		for (uint32_t i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION static int compare(const void *a, const void *b)
{
	spin();
	return a == b;
}

FUNCTION static void handler(int number)
{
	spin();
	sink += (uint64_t)number;
}

FUNCTION static void *in_thread(void *result)
{
	spin();
	return result;
}

FUNCTION static void realigned(size_t size)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *more = __builtin_alloca(size);

	aligned[0] = more[0] = 1;
	spin();
	sink += (uint64_t)(aligned[0] + more[0]);
}

FUNCTION static void large(size_t size)
{
	volatile char *bytes = __builtin_alloca(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = 1;
	spin();
	sink += (uint64_t)bytes[0];
}

FUNCTION static void on_signal_stack(void)
{
	static char stack[65536];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
}

FUNCTION static void in_coroutine(void)
{
	static char stack[65536];
	static ucontext_t inner, outer;

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inner.uc_link = &outer;
	makecontext(&inner, spin, 0);
	swapcontext(&outer, &inner);
}

FUNCTION static void *does_nothing(void *result)
{
	return result;
}

FUNCTION static void starts_threads(void)
{
	for (pthread_t thread; clock() < until && pthread_create(&thread, NULL, does_nothing, NULL) == 0;)
		pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *way = argc > 2 ? argv[1] : "";
	int numbers[2] = { 0 };
	pthread_t thread;

	if (argc < 3 || (argc > 3 && (write(1, "ready\n", 6) < 0 || read(0, numbers, 1) < 0)))
		return 2;
	until = clock() + strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000);
	if (strcmp(way, "callback") == 0)
		qsort(numbers, 2, sizeof(*numbers), compare);
	if (strcmp(way, "signal") == 0 && signal(SIGUSR1, handler) != SIG_ERR)
		raise(SIGUSR1);
	if (strcmp(way, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	if (strcmp(way, "realigned") == 0)
		realigned((size_t)argc);
	if (strcmp(way, "large") == 0)
		large(40000);
	if (strcmp(way, "signal-stack") == 0)
		on_signal_stack();
	if (strcmp(way, "coroutine") == 0)
		in_coroutine();
	if (strcmp(way, "threads") == 0)
		starts_threads();
	if (strcmp(way, "clock") == 0)
		reads_clock();
	return 0;
}
