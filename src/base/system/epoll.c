#include "base/system/epoll.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static int explain(int code, const char *what, struct error *err)
{
	return error_set(err, code, "cannot create %s: %s; check `ulimit -n` and the free memory", what,
			 strerror(-code));
}

int epoll_set_create(struct error *err)
{
	const int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	return epoll_fd < 0 ? explain(-errno, "an epoll set", err) : epoll_fd;
}

int epoll_set_add(int epoll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 && errno != EEXIST ? -errno : 0;
}

void epoll_set_remove(int epoll_fd, int fd)
{
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

int epoll_set_add_timer(int epoll_fd, struct error *err)
{
	const int timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	const int rc = timer_fd < 0 ? -errno : epoll_set_add(epoll_fd, timer_fd);

	if (rc == 0)
		return timer_fd;
	if (timer_fd >= 0)
		close(timer_fd);
	return explain(rc, "a timer", err);
}

void epoll_set_arm_timer(int timer_fd, uint64_t delay_ns)
{
	timerfd_settime(timer_fd, 0, &(struct itimerspec){ .it_value = timespec_from_ns(delay_ns) }, NULL);
}

int epoll_set_next(int epoll_fd)
{
	struct epoll_event event;

	return epoll_wait(epoll_fd, &event, 1, 0) == 1 ? event.data.fd : -1;
}
