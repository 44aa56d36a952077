#include "task/proc/cgroup_tree.h"

#include "base/system/file.h"
#include "task/proc/folder.h"
#include "task/proc/text.h"
#include "task/scan.h"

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

struct walk {
	int (*take)(const struct walk *walk, const char *path, int folder_fd);
	size_t mount_length;
	const struct record_sink *sink;
	uint64_t number;
	struct map64 *threads;
};

/* Takes one cgroup, and appends its children's paths to the queue. */
static int visit(const struct walk *walk, const char *path, struct buf *queue)
{
	DIR *folder = opendir(path);

	if (!folder)
		return resource_error_or(-errno, 0);

	int rc = walk->take(walk, path, dirfd(folder));
	for (const struct dirent *entry; rc == 0 && (rc = folder_next(folder, &entry)) > 0; rc = 0)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			buf_printf(queue, "%s/%s%c", path, entry->d_name, 0);
	closedir(folder);
	return rc;
}

static int walk_from(const struct walk *walk, const char *top)
{
	struct buf queue = { 0 };
	char path[PATH_MAX];
	int rc = visit(walk, top, &queue);

	for (size_t at = 0; at < queue.size && rc == 0;) {
		const size_t length = (size_t)snprintf(path, sizeof(path), "%s", buf_text(&queue) + at);

		at += length + 1;
		if (length < sizeof(path))
			rc = visit(walk, path, &queue);
	}
	if (rc == 0 && queue.failed)
		rc = -ENOMEM;
	buf_free(&queue);
	return rc;
}

/* A cgroup's id is its inode number. */
static int emit_one(const struct walk *walk, const char *path, int folder_fd)
{
	struct stat status;

	if (fstat(folder_fd, &status) < 0)
		return 0;
	return emit_cgroup(walk->sink, status.st_ino, CGROUP_MISC_SCANNED,
			   path[walk->mount_length] ? path + walk->mount_length : "/");
}

int cgroup_tree_emit(const struct record_sink *sink)
{
	char mount[PATH_MAX];
	const int rc = cgroup_tree_find_mount(mount);

	if (rc < 0)
		return resource_error_or(rc, 0);
	return walk_from(&(struct walk){ .take = emit_one, .mount_length = strlen(mount), .sink = sink }, mount);
}

static int list_threads(const struct walk *walk, const char *path, int folder_fd)
{
	struct buf text = { 0 };
	int rc = file_read_at(folder_fd, "cgroup.threads", &text);
	uint32_t tid;

	(void)path;
	if (rc == -ENOENT)
		rc = file_read_at(folder_fd, "tasks", &text); /* version 1 */

	char *cursor = (char *)text.data;
	for (const char *line; rc == 0 && (line = proc_next_line(&cursor)) && proc_parse_pid(line, &tid);) {
		struct map64_slot *slot = map64_insert(walk->threads, tid);

		if (slot)
			slot->number = walk->number;
		else
			rc = -ENOMEM;
	}
	buf_free(&text);
	return resource_error_or(rc, 0);
}

int scan_list_cgroup_threads(const char *folder, uint64_t number, struct map64 *out)
{
	return walk_from(&(struct walk){ .take = list_threads, .number = number, .threads = out }, folder);
}
