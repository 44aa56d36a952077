#include "fastrec/run/keeping.h"

static int append(void *store, const char *name, const void *bytes, size_t size, uint64_t *offset)
{
	return store_append(store, name, bytes, size, offset);
}

static int need(void *store, const char *name, uint32_t sequence)
{
	return store_need(store, name, sequence);
}

void keeping_open(struct keeping *keeping, struct options *options)
{
	struct recorder_config *recorder = &options->recorder;
	struct error err;

	*keeping = (struct keeping){ 0 };
	if (options->store.is_off)
		return;
	if (store_create(&keeping->store, options->store.dir, &recorder->notifier, &err) < 0) {
		notify(&recorder->notifier, NOTE_WARNING, "%s", err.text);
		return;
	}
	recorder->symbols = store_listener(keeping->store);
	recorder->output.store_dir = store_dir(keeping->store);

	const struct keeper_config config = { recorder->symbols, { append, need, keeping->store }, recorder->notifier };
	if (keeper_create(&keeping->keeper, &config) < 0)
		notify(&recorder->notifier, NOTE_WARNING, "no perf maps are kept: out of memory");
	else
		recorder->symbols = keeper_listener(keeping->keeper);
}

void keeping_close(struct keeping *keeping)
{
	if (!keeping->store)
		return;
	store_stop(keeping->store);
	keeper_destroy(keeping->keeper);
	store_destroy(keeping->store);
	*keeping = (struct keeping){ 0 };
}
