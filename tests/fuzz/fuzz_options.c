/* One argument a line. A command line is either refused with a message, or gives settings that keep their promises. */
#include "fastrec/options/options.h"

#include <stdlib.h>

#define ARGUMENT_LIMIT 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool windows_rise(const struct buf *list)
{
	const struct window *windows = (const struct window *)list->data;

	for (size_t i = 0; i < list->size / sizeof(*windows); i++)
		if (windows[i].end_ns <= windows[i].start_ns || (i > 0 && windows[i].start_ns < windows[i - 1].end_ns))
			return false;
	return true;
}

static bool is_sound(const struct options *options)
{
	const struct recorder_config *recorder = &options->recorder;

	return windows_rise(&options->windows) && *recorder->output.path &&
	       (recorder->buffers.ring_bytes & (recorder->buffers.ring_bytes - 1)) == 0 &&
	       !(options->streaming && recorder->rotation.enabled) &&
	       !(options->events.launched && !options->command) &&
	       (!options->retention.max_bytes || recorder->rotation.file_bytes - 1 < options->retention.max_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	char name[] = "fastrec";
	char *argv[ARGUMENT_LIMIT + 1] = { name };
	struct options options;
	struct error err = { 0 };
	int argc = 1;

	for (char *rest = text; rest && argc < ARGUMENT_LIMIT;)
		argv[argc++] = strsep(&rest, "\n");

	int rc = options_parse(&options, argc, argv, &err);
	if (rc == 0)
		rc = options_resolve(&options, &(struct notifier){ 0 }, &err);
	if (rc < 0 ? err.code != rc || !*err.text : !is_sound(&options))
		abort();
	options_free(&options);
	free(text);
	return 0;
}
