#include "fastrec/run/outcome.h"

#include <criterion/criterion.h>

#define EXITED(status) ((status) << 8)
#define KILLED(number) (number)

Test(outcome, follows_perf_record)
{
	static const struct {
		struct ending ending;
		int status, signal;
	} cases[] = {
		{ { .wait_status = EXITED(0) }, 0, 0 },
		{ { .wait_status = EXITED(130) }, 130, 0 },
		{ { .wait_status = KILLED(SIGSEGV) }, 139, SIGSEGV },
		{ { .stop = { SIGINT, false } }, 130, SIGINT },
		{ { .stop = { SIGINT, false }, .wait_status = EXITED(3) }, 130, SIGINT },
		{ { .stop = { SIGINT, false }, .wait_status = KILLED(SIGTERM) }, 143, SIGTERM },
		{ { .stop = { SIGINT, true }, .wait_status = KILLED(SIGTERM) }, 130, SIGINT },
		{ { .stop = { SIGHUP, false }, .wait_status = KILLED(SIGTERM) }, 129, SIGHUP },
		{ { .targets_gone = true, .wait_status = KILLED(SIGTERM) }, 0, 0 },
		{ { .targets_gone = true, .wait_status = EXITED(3) }, 3, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome = outcome_of_ending(&cases[i].ending);

		cr_expect(outcome.status == cases[i].status && outcome.signal == cases[i].signal, "case %zu", i);
	}
}
