#include "symbol/live/mount_copy.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROC_PATH_BYTES 40

struct visit {
	int fd, tree;
	int namespaces[1 + MAPPED_FILE_ANCESTORS];
	size_t count;
};

/* Fails with EINVAL unless the mount is in the calling thread's namespace. */
static int copy_mount(int fd)
{
	return (int)syscall(SYS_open_tree, fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

/* It must look up no path, as a namespace's owner decides where those lead. */
static void run_visit(void *argument)
{
	struct visit *visit = argument;

	if (unshare(CLONE_FS) < 0)
		return;
	for (size_t i = 0; i < visit->count && visit->tree < 0; i++)
		if (setns(visit->namespaces[i], CLONE_NEWNS) == 0)
			visit->tree = copy_mount(visit->fd);
}

static void add_namespace(struct visit *visit, uint32_t tid)
{
	char path[PROC_PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/ns/mnt", tid);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		visit->namespaces[visit->count++] = fd;
}

static int copy_foreign_mount(int fd, const struct mapped_place *place, struct thread_priority priority)
{
	struct visit visit = { .fd = fd, .tree = -1 };
	struct thread thread;
	struct error err;

	add_namespace(&visit, place->tid);
	for (size_t i = 0; i < MAPPED_FILE_ANCESTORS && place->ancestors[i]; i++)
		add_namespace(&visit, place->ancestors[i]);
	if (visit.count && thread_start(&thread, "fastrec-mount", priority, run_visit, &visit, &err) == 0)
		thread_join(&thread);
	while (visit.count)
		close(visit.namespaces[--visit.count]);
	return visit.tree;
}

static bool is_on_device(const char *path, dev_t device)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == device;
}

void reopen_through_mount_copy(int *fd, const struct mapped_place *place, struct thread_priority priority)
{
	char path[PROC_PATH_BYTES];
	struct stat status;

	if (fstat(*fd, &status) < 0 || is_on_device("/", status.st_dev))
		return;
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root", place->tid);

	int tree = copy_mount(*fd);
	if (tree < 0 && errno == EINVAL && !is_on_device(path, status.st_dev))
		tree = copy_foreign_mount(*fd, place, priority);
	if (tree < 0)
		return;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", tree);

	const int copy = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(tree);
	if (copy >= 0) {
		file_close(fd);
		*fd = copy;
	}
}
