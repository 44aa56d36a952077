/*
 * push_settings.h - the URL and the options of `push`, checked against what Pyroscope takes.
 */
#ifndef FASTREAD_EXPORT_PUSH_SETTINGS_H
#define FASTREAD_EXPORT_PUSH_SETTINGS_H

#include "base/container/dictionary.h"
#include "fastread/cli/read_options.h"
#include "profile/export/pyroscope.h"

struct push_settings {
	const char *server; /* the URL without the API's path. It has no secret in it */
	const char *endpoint;
	const char *host, *service; /* NULL unless given */
	struct pyroscope_label labels[PYROSCOPE_MAX_LABELS];
	size_t label_count;
	uint64_t timeout_ns;

	struct dictionary texts;
};

/* Returns 0, -ENOMEM, or another negative errno for a wrong command line. push_settings_free() must follow. */
int push_settings_parse(struct push_settings *out, const struct read_options *options, struct error *err);
void push_settings_free(struct push_settings *settings);

#endif
