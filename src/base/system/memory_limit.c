#include "base/system/memory_limit.h"

#include "base/system/file.h"

#include <stdio.h>

#define V1_UNLIMITED (INT64_C(1) << 62) /* version 1 writes no limit as nearly 2^63 */

/* In a container the mount starts at the container's own cgroup, so the lower folders of the path may not exist. */
static uint64_t lowest_along(const char *root, const char *mount, const char *cgroup, const char *file)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t length = strlen(cgroup) + 1; length-- > 0;) {
		char path[2 * PATH_MAX];
		int64_t bytes;

		if (cgroup[length] != '/' && cgroup[length] != '\0')
			continue;
		snprintf(path, sizeof(path), "%s%s%.*s/%s", root, mount, (int)length, cgroup, file);
		if (file_read_number(path, &bytes) == 0 && bytes > 0 && bytes < V1_UNLIMITED)
			lowest = min_u64(lowest, (uint64_t)bytes);
	}
	return lowest;
}

/* A line is ID:CONTROLLERS:PATH, where version 2 has no controllers. */
static uint64_t limit_of_line(const char *root, char *line)
{
	strsep(&line, ":");

	char *controllers = strsep(&line, ":");
	if (!line)
		return UINT64_MAX;
	if (!*controllers)
		return min_u64(lowest_along(root, "/sys/fs/cgroup", line, "memory.max"),
			       lowest_along(root, "/sys/fs/cgroup", line, "memory.high"));
	while (controllers)
		if (strcmp(strsep(&controllers, ","), "memory") == 0)
			return lowest_along(root, "/sys/fs/cgroup/memory", line, "memory.limit_in_bytes");
	return UINT64_MAX;
}

uint64_t memory_limit_bytes(const char *root)
{
	uint64_t lowest = UINT64_MAX;
	struct buf text = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/self/cgroup", root);
	if (file_read(path, &text) == 0)
		for (char *rest = (char *)text.data; rest;)
			lowest = min_u64(lowest, limit_of_line(root, strsep(&rest, "\n")));
	buf_free(&text);
	return lowest;
}
