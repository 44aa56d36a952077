#include "task/proc/cgroup_tree.h"

#include "base/container/buf.h"
#include "task/proc/folder.h"
#include "task/task_records.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

/* The perf_event controller belongs to the unified hierarchy unless a version 1 mount has claimed it. */
int cgroup_tree_find_mount(char folder[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent mount;
	bool claimed = false;

	folder[0] = 0;
	if (!mounts)
		return resource_error_or(-errno, -ENOENT);
	while (!claimed && getmntent_r(mounts, &mount, line, sizeof(line))) {
		claimed = strcmp(mount.mnt_type, "cgroup") == 0 && hasmntopt(&mount, "perf_event");
		if (claimed || (!folder[0] && strcmp(mount.mnt_type, "cgroup2") == 0))
			snprintf(folder, PATH_MAX, "%s", mount.mnt_dir);
	}

	const int rc = ferror(mounts) ? resource_error_or(-errno, 0) : 0;
	endmntent(mounts);
	return rc == 0 && !folder[0] ? -ENOENT : rc;
}

/* Emits one cgroup, whose id is its inode number, and appends its children's paths to the queue. */
static int visit(const char *path, size_t mount_length, struct buf *queue, const struct record_sink *sink)
{
	DIR *folder = opendir(path);
	struct stat status;
	int rc = 0;

	if (!folder)
		return resource_error_or(-errno, 0);
	if (fstat(dirfd(folder), &status) == 0)
		rc = emit_cgroup(sink, status.st_ino, CGROUP_MISC_SCANNED,
				 path[mount_length] ? path + mount_length : "/");
	for (const struct dirent *entry; rc == 0 && (rc = folder_next(folder, &entry)) > 0; rc = 0)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			buf_printf(queue, "%s/%s%c", path, entry->d_name, 0);
	closedir(folder);
	return rc;
}

int cgroup_tree_emit(const struct record_sink *sink)
{
	struct buf queue = { 0 };
	char path[PATH_MAX];
	int rc = cgroup_tree_find_mount(path);

	if (rc < 0)
		return resource_error_or(rc, 0);

	const size_t mount_length = strlen(path);
	rc = visit(path, mount_length, &queue, sink);
	for (size_t at = 0; at < queue.size && rc == 0;) {
		const size_t length = (size_t)snprintf(path, sizeof(path), "%s", buf_text(&queue) + at);

		at += length + 1;
		if (length < sizeof(path))
			rc = visit(path, mount_length, &queue, sink);
	}
	if (rc == 0 && queue.failed)
		rc = -ENOMEM;
	buf_free(&queue);
	return rc;
}
