#include "fastrec/run/keeping.h"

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
}

void keeping_close(struct keeping *keeping)
{
	if (!keeping->store)
		return;
	store_stop(keeping->store);
	store_destroy(keeping->store);
	keeping->store = NULL;
}
