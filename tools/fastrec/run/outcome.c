#include "fastrec/run/outcome.h"

#include <sys/wait.h>

struct outcome outcome_of_error(const struct error *err)
{
	static const int statuses[] = {
		[ERROR_FAILED] = 255,  [ERROR_USAGE] = 129,  [ERROR_BAD_VALUE] = 234,
		[ERROR_NO_TASK] = 244, [ERROR_NO_CPU] = 237,
	};

	return (struct outcome){ .status = statuses[err->kind] };
}

static struct outcome death_by(int number)
{
	return (struct outcome){ .status = 128 + number, .signal = number };
}

struct outcome outcome_of_ending(const struct ending *ending)
{
	const bool killed = WIFSIGNALED(ending->wait_status);

	/* After an INT that only we may have had, what killed the command decides: that INT, or our TERM. */
	if (ending->stop.number == SIGINT && !ending->stop.from_terminal && killed)
		return death_by(WTERMSIG(ending->wait_status));
	if (ending->stop.number)
		return death_by(ending->stop.number);
	if (killed && ending->targets_gone && WTERMSIG(ending->wait_status) == SIGTERM)
		return (struct outcome){ 0 };
	if (killed)
		return death_by(WTERMSIG(ending->wait_status));
	return (struct outcome){ .status = WEXITSTATUS(ending->wait_status) };
}
