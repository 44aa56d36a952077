#include "fastread/input/failures.h"

#include <errno.h>

void failures_add(struct failures *failures, const struct error *err)
{
	if (!failures->is_fatal)
		printer_error(failures->printer, "%s", err->text);
	failures->printer->is_misused |= err->kind == ERROR_USAGE;
	if (!failures->first.code)
		failures->first = *err;
	failures->in_current_input = true;
	failures->is_fatal |= err->code == -ENOMEM;
}

void failures_add_fatal(struct failures *failures, const struct error *err)
{
	failures_add(failures, err);
	failures->is_fatal = true;
}

void failures_no_memory(struct failures *failures)
{
	struct error err;

	error_no_memory(&err);
	failures_add(failures, &err);
}
