#include "fastread/input/symbols.h"

struct resolver *symbols_open(const struct read_options *options, struct failures *failures)
{
	const struct resolver_config config = { .symfs = options->symfs,
						.kallsyms = options->kallsyms,
						.notifier = printer_notifier(failures->printer) };
	struct resolver *resolver = NULL;
	struct error err;

	if (resolver_create(&resolver, &config, &err) < 0)
		failures_add_fatal(failures, &err);
	return resolver;
}
