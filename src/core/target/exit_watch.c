#include "core/target/exit_watch.h"

#include "base/system/epoll.h"
#include "base/system/file.h"
#include "task/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PIDFD_OF_THREAD O_EXCL /* PIDFD_THREAD, Linux 6.9 */
#define LOOK_PERIOD_NS (100 * NS_PER_MS)

struct watched {
	uint32_t id;
	bool whole_process;
	int pidfd; /* or -1 */
};

struct exit_watch {
	const struct target_settings *target;
	int epoll_fd, timer_fd;
	struct buf tasks; /* of struct watched; only the last is in the epoll set, as all must go anyway */
};

static void add(struct exit_watch *watch, uint32_t id, bool whole_process)
{
	struct watched task = { .id = id, .whole_process = whole_process };

	if (whole_process)
		scan_process_of(id, &task.id);
	task.pidfd = (int)syscall(SYS_pidfd_open, task.id, whole_process ? 0 : PIDFD_OF_THREAD);
	buf_append(&watch->tasks, &task, sizeof(task));
	if (watch->tasks.failed)
		file_close(&task.pidfd);
}

static bool has_exited_by_proc(const struct watched *task)
{
	struct buf text = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/status", task->id);

	const int rc = file_read(path, &text);
	const bool zombie = strstr(buf_text(&text), "\nState:\tZ");
	const bool alone = strstr(buf_text(&text), "\nThreads:\t1\n");
	buf_free(&text);
	return rc == -ENOENT || rc == -ESRCH || (zombie && (alone || !task->whole_process));
}

static bool has_exited(const struct watched *task)
{
	if (task->pidfd < 0)
		return has_exited_by_proc(task);
	return poll(&(struct pollfd){ .fd = task->pidfd, .events = POLLIN }, 1, 0) > 0;
}

static struct watched *last_task(const struct exit_watch *watch)
{
	return watch->tasks.size ? (struct watched *)(watch->tasks.data + watch->tasks.size) - 1 : NULL;
}

static void drop_last_task(struct exit_watch *watch)
{
	if (last_task(watch)->pidfd >= 0)
		epoll_set_remove(watch->epoll_fd, last_task(watch)->pidfd);
	file_close(&last_task(watch)->pidfd);
	buf_truncate(&watch->tasks, watch->tasks.size - sizeof(struct watched));
}

/* Watches one live process of the user's, whose children may well outlive those that were attached. */
static int add_one_of_user(struct exit_watch *watch)
{
	struct buf pids = { 0 };
	const int rc = scan_list_user_processes(watch->target->uid, &pids);

	for (size_t at = 0; at < pids.size && !last_task(watch); at += sizeof(uint32_t)) {
		if (load_u32(pids.data + at) != (uint32_t)getpid())
			add(watch, load_u32(pids.data + at), true);
		if (last_task(watch) && has_exited(last_task(watch)))
			drop_last_task(watch);
	}
	buf_free(&pids);
	return watch->tasks.failed ? -ENOMEM : rc;
}

bool exit_watch_all_gone(struct exit_watch *watch)
{
	while (last_task(watch) && has_exited(last_task(watch)))
		drop_last_task(watch);

	const bool unsure = !last_task(watch) && watch->target->has_uid && add_one_of_user(watch) < 0;
	const struct watched *task = last_task(watch);
	const bool must_look = unsure || (task && (task->pidfd < 0 || epoll_set_add(watch->epoll_fd, task->pidfd) < 0));
	epoll_set_arm_timer(watch->timer_fd, must_look ? LOOK_PERIOD_NS : 0);
	return !task && !unsure;
}

int exit_watch_create(struct exit_watch **out, const struct target_settings *target, int epoll_fd, struct error *err)
{
	struct exit_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return error_no_memory(err);
	*watch = (struct exit_watch){ .target = target,
				      .epoll_fd = epoll_fd,
				      .timer_fd = epoll_set_add_timer(epoll_fd, err) };
	for (size_t i = 0; i < target->pid_count; i++)
		add(watch, target->pids[i], true);
	for (size_t i = 0; i < target->tid_count; i++)
		add(watch, target->tids[i], false);
	if (watch->timer_fd < 0 || watch->tasks.failed) {
		const int rc = watch->timer_fd < 0 ? err->code : error_no_memory(err);

		exit_watch_destroy(watch);
		return rc;
	}
	epoll_set_arm_timer(watch->timer_fd, 1); /* for the first look */
	*out = watch;
	return 0;
}

void exit_watch_destroy(struct exit_watch *watch)
{
	if (!watch)
		return;
	while (last_task(watch))
		drop_last_task(watch);
	if (watch->timer_fd >= 0)
		epoll_set_remove(watch->epoll_fd, watch->timer_fd);
	file_close(&watch->timer_fd);
	buf_free(&watch->tasks);
	free(watch);
}
