#include "base/container/map64.h"
#include "task/proc/folder.h"
#include "task/proc/task_file.h"
#include "task/scan.h"

#include <sys/stat.h>
#include <unistd.h>

bool scan_proc_is_ours(void)
{
	struct buf text = { 0 };
	uint32_t pid = 0;
	const int rc = file_read("/proc/self/status", &text);
	bool ours = is_resource_error(rc); /* a shortage is no sign of another namespace */

	/* NSpid lists our pid in each namespace from that of /proc down to our own. */
	if (rc == 0)
		ours = proc_parse_status(buf_text(&text), "NSpid", &pid) <= 1 &&
		       proc_parse_status(buf_text(&text), "Tgid", &pid) == 1 && pid == (uint32_t)getpid();
	buf_free(&text);
	return ours;
}

/* Returns 1, 0 or a shortage. */
static int is_owned_by(DIR *folder, const char *name, uid_t uid)
{
	struct stat status;

	return fstatat(dirfd(folder), name, &status, 0) == 0 ? status.st_uid == uid : resource_error_or(-errno, 0);
}

/* Appends the entries that are numbers; if there is an owner, only theirs. Returns 0 or a shortage. */
static int list_numbers(const char *path, const uid_t *owner, struct buf *out)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;
	uint32_t number;
	int rc;

	if (!folder)
		return resource_error_or(-errno, 0);
	while ((rc = folder_next(folder, &entry)) > 0) {
		if (!proc_parse_pid(entry->d_name, &number))
			continue;
		rc = owner ? is_owned_by(folder, entry->d_name, *owner) : 1;
		if (rc < 0)
			break;
		if (rc)
			buf_append_u32(out, number);
	}
	closedir(folder);
	return out->failed ? -ENOMEM : rc;
}

int scan_list_processes(struct buf *out)
{
	return list_numbers("/proc", NULL, out);
}

int scan_list_user_processes(uid_t uid, struct buf *out)
{
	return list_numbers("/proc", &uid, out);
}

int scan_list_threads(uint32_t pid, struct buf *out)
{
	const size_t size_before = out->size;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);

	const int rc = list_numbers(path, NULL, out);
	return rc == 0 && out->size == size_before ? -ESRCH : rc;
}

int scan_process_of(uint32_t tid, uint32_t *pid)
{
	struct buf text = { 0 };
	int rc = task_file_read(tid, tid, "status", &text);

	if (rc == 0 && proc_parse_status(buf_text(&text), "Tgid", pid) != 1)
		rc = -ESRCH;
	buf_free(&text);
	return rc;
}

struct parentage {
	uint32_t pid, parent_pid;
};

static int list_parentage(struct buf *out)
{
	struct buf pids = { 0 };
	struct buf text = { 0 };
	int rc = scan_list_processes(&pids);

	for (size_t at = 0; at < pids.size && !is_resource_error(rc); at += sizeof(uint32_t)) {
		const uint32_t pid = load_u32(pids.data + at);
		struct proc_stat stat;

		rc = task_file_read_stat(pid, pid, &text, &stat);
		if (rc == 0)
			buf_append(out, &(struct parentage){ pid, stat.parent_pid }, sizeof(struct parentage));
	}
	buf_free(&pids);
	buf_free(&text);
	return out->failed ? -ENOMEM : resource_error_or(rc, 0);
}

static int add_children(const struct buf *parentage, struct map64 *members, struct buf *pids)
{
	const struct parentage *all = (const void *)parentage->data;

	for (size_t i = 0; i < parentage->size / sizeof(*all); i++) {
		if (map64_find(members, all[i].pid) || !map64_find(members, all[i].parent_pid))
			continue;
		buf_append_u32(pids, all[i].pid);
		if (pids->failed || !map64_insert(members, all[i].pid))
			return -ENOMEM;
	}
	return 0;
}

int scan_add_descendants(struct buf *pids)
{
	struct buf parentage = { 0 };
	struct map64 members = { 0 };
	int rc = list_parentage(&parentage);

	for (size_t at = 0; at < pids->size && rc == 0; at += sizeof(uint32_t))
		if (!map64_insert(&members, load_u32(pids->data + at)))
			rc = -ENOMEM;
	/* Once pids have wrapped around, a child can come before its parent. */
	for (size_t size = 0; size != pids->size && rc == 0;) {
		size = pids->size;
		rc = add_children(&parentage, &members, pids);
	}
	buf_free(&parentage);
	map64_free(&members);
	return rc;
}
