#include "base/threads/cpu_wait.h"

#include "base/system/file.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

/* schedstat holds the time on a CPU, the time waiting for one, and the number of turns. */
static uint64_t read_wait_ns(DIR *threads, const char *name, struct buf *text)
{
	char path[NAME_MAX + 16];

	snprintf(path, sizeof(path), "%s/schedstat", name);
	buf_truncate(text, 0);

	const char *second = file_read_at(dirfd(threads), path, text) == 0 ? strchr(buf_text(text), ' ') : NULL;
	return second ? strtoull(second, NULL, 10) : 0;
}

uint64_t cpu_waits_measure(struct cpu_waits *waits)
{
	DIR *threads = opendir("/proc/self/task");
	struct map64 totals_ns = { 0 };
	struct buf text = { 0 };
	uint64_t longest_ns = 0;

	if (!threads)
		return 0;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		const uint64_t tid = strtoull(entry->d_name, NULL, 10);
		const struct map64_slot *before = map64_find(&waits->totals_ns, tid);
		struct map64_slot *now = tid ? map64_insert(&totals_ns, tid) : NULL;

		if (!now)
			continue;
		now->number = read_wait_ns(threads, entry->d_name, &text);
		longest_ns = max_u64(longest_ns, sub_or_zero(now->number, before ? before->number : 0));
	}
	closedir(threads);
	buf_free(&text);
	cpu_waits_free(waits);
	waits->totals_ns = totals_ns;
	return longest_ns;
}

void cpu_waits_free(struct cpu_waits *waits)
{
	map64_free(&waits->totals_ns);
}
