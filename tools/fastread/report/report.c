#include "fastread/commands.h"

#include "fastread/report/profile.h"

enum exit_status report_run(const struct options *options, struct console *console)
{
	struct stream stream;
	struct profile profile = { .stream = &stream, .by_stack = options->folded };
	const struct stream_hooks hooks = { .states_extent = !options->folded,
					    .on_break = profile_break,
					    .context = &profile };
	struct data_record record;
	struct error err;

	if (sort_keys_parse(&profile.keys, options->sort ? options->sort : "comm,dso,sym", &err) < 0) {
		console_error(console, "%s", err.text);
		return EXIT_USAGE;
	}
	if (stream_open(&stream, options, console, hooks))
		profile.resolver = resolver_create(&stream);
	while (stream_next(&stream, &record)) {
		resolver_learn(profile.resolver, &record);
		profile_add(&profile, &record);
	}
	if (!stream.stopped && stream.total.files) {
		if (options->folded)
			profile_write_folded(&profile, console);
		else
			profile_write_rows(&profile, options->json, console);
	}
	profile_free(&profile);
	resolver_destroy(profile.resolver);
	stream_close(&stream);
	return EXIT_SOUND;
}
