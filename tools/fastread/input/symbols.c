#include "fastread/input/symbols.h"

#include "base/system/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int add_store_in(struct resolver *resolver, const char *folder)
{
	struct buf path = { 0 };

	buf_printf(&path, "%s/" STORE_DEFAULT_NAME, folder);

	const int rc = path.failed ? -ENOMEM : resolver_add_store(resolver, buf_text(&path));
	buf_free(&path);
	return rc;
}

/* The service keeps its store beside its files. A folder may also be one recording, with the store beside it. */
static int add_stores_of(struct resolver *resolver, const struct words *inputs)
{
	char folder[PATH_MAX];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < inputs->count; i++) {
		if (strcmp(inputs->list[i], "-") == 0)
			continue;
		if (is_folder(inputs->list[i]))
			rc = add_store_in(resolver, inputs->list[i]);
		if (rc == 0 && file_folder_of(inputs->list[i], folder) == 0)
			rc = add_store_in(resolver, folder);
	}
	return rc;
}

/* The user's store, and then those of the inputs. */
static int add_stores(struct resolver *resolver, const struct read_options *options, struct error *err)
{
	const char *home = getenv("HOME");
	int rc = 0;

	if (options->buildid_dir && !is_folder(options->buildid_dir))
		return error_set(err, -ENOTDIR, "--buildid-dir needs a directory, and %s is none",
				 options->buildid_dir);
	if (options->buildid_dir)
		rc = resolver_add_store(resolver, options->buildid_dir);
	else if (home)
		rc = add_store_in(resolver, home);
	if (rc == 0)
		rc = add_stores_of(resolver, &options->selection.inputs);
	if (rc == 0)
		rc = add_stores_of(resolver, &options->baseline.inputs);
	return rc < 0 ? error_no_memory(err) : 0;
}

struct resolver *symbols_open(const struct read_options *options, struct failures *failures)
{
	const struct resolver_config config = { .symfs = options->symfs,
						.kallsyms = options->kallsyms,
						.notifier = printer_notifier(failures->printer) };
	struct resolver *resolver = NULL;
	struct error err;

	/* By itself, libdebuginfod waits three times 90 s for a server that does not answer. */
	setenv("DEBUGINFOD_TIMEOUT", "10", 0);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
	if (resolver_create(&resolver, &config, &err) == 0 && add_stores(resolver, options, &err) == 0)
		return resolver;
	failures_add_fatal(failures, &err);
	resolver_destroy(resolver);
	return NULL;
}
