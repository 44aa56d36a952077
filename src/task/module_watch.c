#include "task/module_watch.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "task/proc/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNTER_BYTES 24

struct module_watch {
	bool has_modules;	     /* the kernel can load any */
	int counter_fd;		     /* of device events, one of which announces each module; or -1 */
	char counter[COUNTER_BYTES]; /* what it read before `known` was listed */
	struct buf known;
	struct resource_warning warning;
};

/* Without the counter, every call has to look. */
static bool read_counter(const struct module_watch *watch, char counter[COUNTER_BYTES])
{
	memset(counter, 0, COUNTER_BYTES);
	return watch->counter_fd >= 0 && pread(watch->counter_fd, counter, COUNTER_BYTES, 0) > 0;
}

int module_watch_create(struct module_watch **out, const struct notifier *notifier)
{
	struct module_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	watch->warning.notifier = notifier;
	watch->has_modules = access("/proc/modules", R_OK) == 0 || is_resource_error(-errno);
	watch->counter_fd = watch->has_modules ? open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC) : -1;
	read_counter(watch, watch->counter);
	/* Without the list, the first poll has to look, and takes every module for new. */
	if (watch->has_modules && modules_list(&watch->known) < 0) {
		buf_free(&watch->known);
		memset(watch->counter, 0, COUNTER_BYTES);
	}
	*out = watch;
	return 0;
}

void module_watch_destroy(struct module_watch *watch)
{
	if (!watch)
		return;
	file_close(&watch->counter_fd);
	buf_free(&watch->known);
	free(watch);
}

/* Both lists are in order of address. */
static int list_new(const struct buf *before, const struct buf *after, struct buf *out)
{
	const struct proc_module *old = (const void *)before->data;
	const struct proc_module *now = (const void *)after->data;
	const size_t old_count = before->size / sizeof(*old);
	size_t at = 0;

	for (size_t i = 0; i < after->size / sizeof(*now); i++) {
		while (at < old_count && old[at].address < now[i].address)
			at++;
		if (at == old_count || old[at].address != now[i].address || strcmp(old[at].name, now[i].name) != 0)
			buf_append(out, &now[i], sizeof(now[i]));
	}
	return out->failed ? -ENOMEM : 0;
}

int module_watch_poll(struct module_watch *watch, const struct record_sink *sink)
{
	char counter[COUNTER_BYTES];
	struct buf loaded = { 0 };
	struct buf added = { 0 };

	if (!watch->has_modules ||
	    (read_counter(watch, counter) && memcmp(counter, watch->counter, COUNTER_BYTES) == 0))
		return 0;

	int rc = modules_list(&loaded);
	if (rc == 0)
		rc = list_new(&watch->known, &loaded, &added);
	if (rc == 0)
		rc = modules_emit(&added, sink);
	if (rc == 0) {
		const struct buf stale = watch->known;

		watch->known = loaded;
		loaded = stale;
		memcpy(watch->counter, counter, COUNTER_BYTES);
	}
	buf_free(&loaded);
	buf_free(&added);
	resource_warn(&watch->warning, rc, "the list of modules", "samples in new ones lack symbols");
	return rc;
}
