/*
 * actor STEP... - forks, execs, loads and renames as told, and leaves page faults whose origin is known.
 *
 * One thread acts at a time. Marks are made on the first CPU that is allowed, and all else is done on the last.
 *   mark            fault once in actor_touch(), or in the `touch` function of the library that is loaded
 *   wait            print "ready" and wait for a byte on standard input
 *   name NAME       rename this thread
 *   load PATH       unload the library, if there is one, and load another; it usually lands in the same place
 *   exec PATH       go on, up to the end of the block, as another copy of this program
 *   flood           fault enough to overflow a small ring, on both CPUs
 *   fork [ ... ]    do the block in a child, and wait for it
 *   refork [ ... ]  the same, with the pid of the last child; this needs CAP_SYS_ADMIN
 *   thread [ ... ]  do the block in a new thread, and wait for it
 *   hand-over       go on in a new thread, once this one has exited
 */
#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

void actor_touch(volatile char *page);

static void (*touch)(volatile char *page) = actor_touch;
static void *library;
static cpu_set_t allowed;
static pid_t last_child;
static pthread_t predecessor;

__attribute__((noinline, aligned(64))) void actor_touch(volatile char *page)
{
	*page = 1;
}

static void check(bool ok, const char *what)
{
	if (ok)
		return;
	perror(what);
	exit(1);
}

static void move_to(bool first)
{
	cpu_set_t one;

	for (size_t i = 0; i < CPU_SETSIZE; i++) {
		const size_t cpu = first ? CPU_SETSIZE - 1 - i : i;

		if (CPU_ISSET(cpu, &allowed)) {
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
		}
	}
	check(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");
}

static char *absent_page(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(page != MAP_FAILED, "mmap");
	return page;
}

static void mark(void)
{
	/* A fault on the function's own code would look like a mark, so take that one here. */
	(void)*(const volatile char *)(uintptr_t)touch;
	move_to(true);
	touch(absent_page());
	move_to(false);
}

static void flood(void)
{
	char *page = absent_page();

	for (int pass = 0; pass < 2; pass++) {
		move_to(pass == 0);
		for (int i = 0; i < 8000; i++) {
			*(volatile char *)page = 1;
			madvise(page, 1, MADV_DONTNEED);
		}
	}
}

static void load(const char *path)
{
	if (library)
		dlclose(library);
	library = dlopen(path, RTLD_NOW);
	check(library, path);
	touch = *(void (**)(volatile char *))dlsym(library, "touch");
}

/* Ends the block that opens at steps[0], and returns its last word. */
static char **close_block(char **steps)
{
	for (int depth = 0;; steps++) {
		check(*steps, "a block has no end");
		depth += (strcmp(*steps, "[") == 0) - (strcmp(*steps, "]") == 0);
		if (depth == 0) {
			*steps = NULL;
			return steps;
		}
	}
}

static pid_t fork_as(pid_t pid)
{
	/* struct clone_args, up to set_tid and its size. */
	const uint64_t arguments[10] = { [4] = SIGCHLD, [8] = (uintptr_t)&pid, [9] = 1 };

	return (pid_t)syscall(SYS_clone3, arguments, sizeof(arguments));
}

static void *act(void *argument);

/* NOLINTNEXTLINE(misc-no-recursion): blocks nest */
static void act_in_child(char **steps, bool reuse_pid)
{
	int status;

	last_child = reuse_pid ? fork_as(last_child) : fork();
	check(last_child >= 0, "fork");
	if (last_child == 0) {
		act(steps);
		exit(0);
	}
	check(waitpid(last_child, &status, 0) == last_child && status == 0, "the child");
}

static void *act_after_predecessor(void *steps)
{
	pthread_join(predecessor, NULL);
	act(steps);
	exit(0);
}

/* NOLINTNEXTLINE(misc-no-recursion): blocks nest */
static char **act_in_block(const char *verb, char **steps)
{
	char **end = close_block(steps);
	pthread_t thread;

	if (strcmp(verb, "thread") == 0)
		check(pthread_create(&thread, NULL, act, steps + 1) == 0 && pthread_join(thread, NULL) == 0, verb);
	else
		act_in_child(steps + 1, strcmp(verb, "refork") == 0);
	return end + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): blocks nest */
static void *act(void *argument)
{
	for (char **steps = argument; *steps;) {
		const char *verb = *steps++;
		pthread_t thread;

		if (strcmp(verb, "mark") == 0) {
			mark();
		} else if (strcmp(verb, "flood") == 0) {
			flood();
		} else if (strcmp(verb, "wait") == 0) {
			workload_wait_for_go();
		} else if (strcmp(verb, "hand-over") == 0) {
			predecessor = pthread_self();
			check(pthread_create(&thread, NULL, act_after_predecessor, steps) == 0, verb);
			syscall(SYS_exit, 0);
		} else if (!*steps) {
			check(false, verb);
		} else if (strcmp(verb, "name") == 0) {
			prctl(PR_SET_NAME, *steps++);
		} else if (strcmp(verb, "load") == 0) {
			load(*steps++);
		} else if (strcmp(verb, "exec") == 0) {
			sched_setaffinity(0, sizeof(allowed), &allowed);
			check(execv(steps[0], steps) == 0, steps[0]);
		} else {
			steps = act_in_block(verb, steps);
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	check(argc > 1 && sched_getaffinity(0, sizeof(allowed), &allowed) == 0, "usage: actor STEP...");
	move_to(false);
	act(argv + 1);
	return 0;
}
