/*
 * libiberty cannot be told to stop, so it is left by a jump. The functions used here keep their state on the stack,
 * apart from a buffer for one Rust identifier, which they print as soon as they have decoded it.
 */
#include "symbol/demangler.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define TICK_US (DEMANGLER_MAX_MS * 1000 / 2)

enum outcome {
	OUTCOME_NOT_MANGLED,
	OUTCOME_DONE,
	OUTCOME_REFUSED,
};

/* At file scope, for the signal handler. */
static sigjmp_buf way_out;
static volatile sig_atomic_t ticks, is_running;
static char result[DEMANGLER_MAX_BYTES];
static size_t result_size;

/* After the first tick, the next output jumps. If none comes, the work is in a loop that allocates nothing. */
static void on_tick(int number)
{
	(void)number;
	if (is_running && ++ticks > 1)
		siglongjmp(way_out, 1);
}

static void on_output(const char *text, size_t size, void *context)
{
	(void)context;
	if (ticks || size > sizeof(result) - result_size)
		siglongjmp(way_out, 1);
	memcpy(result + result_size, text, size);
	result_size += size;
}

/* Rust's older names are valid C++ names too, so Rust goes first. */
static enum outcome run(const char *name)
{
	if (sigsetjmp(way_out, 0))
		return OUTCOME_REFUSED;
	is_running = true;
	result_size = 0;
	if (rust_demangle_callback(name, DMGL_AUTO, on_output, NULL))
		return OUTCOME_DONE;
	result_size = 0;
	return cplus_demangle_v3_callback(name, DMGL_AUTO, on_output, NULL) ? OUTCOME_DONE : OUTCOME_NOT_MANGLED;
}

static void take_signal(void)
{
	static bool is_taken;
	sigset_t signals;

	if (is_taken)
		return;
	is_taken = true;
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_NODEFER | SA_RESTART }, NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGVTALRM);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

static enum outcome run_with_timer(struct demangler *demangler, const char *name)
{
	const struct itimerval on = { { 0, TICK_US }, { 0, TICK_US } }, off = { { 0, 0 }, { 0, 0 } };

	if (demangler->timeouts == DEMANGLER_MAX_TIMEOUTS)
		return OUTCOME_REFUSED;
	take_signal();
	ticks = 0;
	setitimer(ITIMER_VIRTUAL, &on, NULL);

	const enum outcome outcome = run(name);
	is_running = false;
	setitimer(ITIMER_VIRTUAL, &off, NULL);
	demangler->timeouts += ticks > 0;
	return outcome;
}

bool demangle(struct demangler *demangler, const char *name, struct buf *out)
{
	const size_t start = out->size, length = strcspn(name, "@"); /* a suffix such as @plt is no part of it */
	enum outcome outcome = OUTCOME_NOT_MANGLED;

	buf_append(out, name, length);
	if (!out->failed && (strncmp(name, "_Z", 2) == 0 || strncmp(name, "_R", 2) == 0))
		outcome = run_with_timer(demangler, buf_text(out) + start);
	if (outcome == OUTCOME_DONE) {
		buf_truncate(out, start);
		buf_append(out, result, result_size);
	}
	buf_printf(out, "%s", name + length);
	return outcome != OUTCOME_REFUSED;
}
