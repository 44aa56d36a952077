#include "core/target/hotplug.h"

#include "base/system/epoll.h"
#include "base/system/file.h"

#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#define ONLINE_PATH "/sys/devices/system/cpu/online"
#define OFFLINE_MESSAGE "offline@/devices/system/cpu/cpu"
#define POWER_PATH "/sys/power/"
#define KERNEL_UEVENTS 1
#define LOOK_PERIOD_NS NS_PER_S

static int listen_to_kernel(int epoll_fd)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && (bind(fd, (const void *)&address, sizeof(address)) < 0 || epoll_set_add(epoll_fd, fd) < 0))
		file_close(&fd);
	return fd;
}

/* Suspend-to-idle, which is "freeze", leaves the CPUs online. */
static bool can_suspend(void)
{
	struct buf states = { 0 };
	const bool can = file_read(POWER_PATH "state", &states) == 0 &&
			 (strstr(buf_text(&states), "mem") || strstr(buf_text(&states), "standby") ||
			  strstr(buf_text(&states), "disk"));

	buf_free(&states);
	return can;
}

/* Hibernation shows only in the clocks, and a suspend that is given up halfway only in the kernel's counts. */
static bool has_slept(struct hotplug *hotplug)
{
	const uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC), boot_ns = clock_now_ns(CLOCK_BOOTTIME);
	const uint64_t after_ns = clock_now_ns(CLOCK_MONOTONIC);
	int64_t successes = 0, failures = 0;

	file_read_number(POWER_PATH "suspend_stats/success", &successes);
	file_read_number(POWER_PATH "suspend_stats/fail", &failures);

	/* Signed, as a time namespace can put either clock ahead. */
	const bool slept =
		(int64_t)(boot_ns - after_ns - hotplug->most_slept_ns) > 0 || successes + failures > hotplug->suspends;
	hotplug->most_slept_ns = boot_ns - before_ns;
	hotplug->suspends = (int64_t)max_u64((uint64_t)hotplug->suspends, (uint64_t)(successes + failures));
	return slept;
}

int hotplug_open(struct hotplug *hotplug, int epoll_fd, bool watches_cpus, struct error *err)
{
	hotplug->socket_fd = listen_to_kernel(epoll_fd);
	if (hotplug->socket_fd < 0 || (watches_cpus && can_suspend())) {
		hotplug->timer_fd = epoll_set_add_timer(epoll_fd, err);
		if (hotplug->timer_fd < 0)
			return err->code;
		epoll_set_arm_timer(hotplug->timer_fd, LOOK_PERIOD_NS);
		has_slept(hotplug);
	}
	return cpu_set_read(&hotplug->online, ONLINE_PATH, err);
}

void hotplug_close(struct hotplug *hotplug)
{
	file_close(&hotplug->socket_fd);
	file_close(&hotplug->timer_fd);
}

bool hotplug_owns(const struct hotplug *hotplug, int fd)
{
	return fd >= 0 && (fd == hotplug->socket_fd || fd == hotplug->timer_fd);
}

/* Only the messages show a CPU that has gone and is back already. */
static void note_departures(struct hotplug *hotplug)
{
	const size_t prefix = strlen(OFFLINE_MESSAGE);
	char message[64];

	for (ssize_t size;
	     (size = recv(hotplug->socket_fd, message, sizeof(message) - 1, 0)) >= 0 || errno == ENOBUFS;) {
		message[size > 0 ? size : 0] = 0;
		if (strncmp(message, OFFLINE_MESSAGE, prefix) == 0)
			cpu_set_remove(&hotplug->online, (uint32_t)(strtoul(message + prefix, NULL, 10) % CPU_LIMIT));
	}
}

bool hotplug_poll(struct hotplug *hotplug, struct cpu_set *arrived)
{
	const bool slept = hotplug->timer_fd >= 0 && has_slept(hotplug);
	struct cpu_set online;
	struct error ignored;

	*arrived = (struct cpu_set){ 0 };
	if (hotplug->timer_fd >= 0)
		epoll_set_arm_timer(hotplug->timer_fd, LOOK_PERIOD_NS);
	if (hotplug->socket_fd >= 0)
		note_departures(hotplug);
	if (slept)
		hotplug->online = (struct cpu_set){ 0 };
	if (cpu_set_read(&online, ONLINE_PATH, &ignored) < 0)
		return false;
	for (size_t word = 0; word < ARRAY_SIZE(online.words); word++)
		arrived->words[word] = online.words[word] & ~hotplug->online.words[word];
	hotplug->online = online;
	return slept;
}
