#include "core/target/hotplug.h"

#include "base/file.h"
#include "base/readiness.h"

#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#define ONLINE_PATH "/sys/devices/system/cpu/online"
#define OFFLINE_MESSAGE "offline@/devices/system/cpu/cpu"
#define KERNEL_UEVENTS 1
#define LOOK_PERIOD_NS NS_PER_S

static int listen_to_kernel(int epoll_fd)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && (bind(fd, (const void *)&address, sizeof(address)) < 0 || readiness_add(epoll_fd, fd) < 0))
		file_close(&fd);
	return fd;
}

int hotplug_open(struct hotplug *hotplug, int epoll_fd, struct error *err)
{
	hotplug->fd = listen_to_kernel(epoll_fd);
	hotplug->is_timer = hotplug->fd < 0;
	if (hotplug->is_timer) {
		hotplug->fd = readiness_add_timer(epoll_fd, err);
		if (hotplug->fd < 0)
			return err->code;
		readiness_set_timer(hotplug->fd, LOOK_PERIOD_NS);
	}
	return cpu_set_read(&hotplug->online, ONLINE_PATH, err);
}

void hotplug_close(struct hotplug *hotplug)
{
	file_close(&hotplug->fd);
}

/* Only the messages show a CPU that has gone and is back already. */
static void note_departures(struct hotplug *hotplug)
{
	const size_t prefix = strlen(OFFLINE_MESSAGE);
	char message[64];

	for (ssize_t size; (size = recv(hotplug->fd, message, sizeof(message) - 1, 0)) >= 0 || errno == ENOBUFS;) {
		message[size > 0 ? size : 0] = 0;
		if (strncmp(message, OFFLINE_MESSAGE, prefix) == 0)
			cpu_set_remove(&hotplug->online, (uint32_t)(strtoul(message + prefix, NULL, 10) % CPU_LIMIT));
	}
}

void hotplug_poll(struct hotplug *hotplug, struct cpu_set *arrived)
{
	struct cpu_set online;
	struct error ignored;

	*arrived = (struct cpu_set){ 0 };
	if (hotplug->is_timer)
		readiness_set_timer(hotplug->fd, LOOK_PERIOD_NS);
	else
		note_departures(hotplug);
	if (cpu_set_read(&online, ONLINE_PATH, &ignored) < 0)
		return;
	for (size_t word = 0; word < ARRAY_SIZE(online.words); word++)
		arrived->words[word] = online.words[word] & ~hotplug->online.words[word];
	hotplug->online = online;
}
