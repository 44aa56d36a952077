/*
 * hotplug.h - tells when a CPU has come online. The kernel drops a CPU's events when it goes, and never restores them.
 *
 * A suspend takes all CPUs but one offline without announcing it, so after one every CPU counts as having come.
 */
#ifndef FASTREC_CORE_TARGET_HOTPLUG_H
#define FASTREC_CORE_TARGET_HOTPLUG_H

#include "base/threads/cpu_set.h"

struct hotplug {
	int socket_fd; /* for the kernel's device announcements; -1 where those are refused */
	int timer_fd;  /* for what nothing announces; or -1 */
	struct cpu_set online;
	uint64_t most_slept_ns; /* by the clocks, at the last look */
	int64_t suspends;	/* by the kernel's count, failed ones included */
};

#define HOTPLUG_INIT                            \
	{                                       \
		.socket_fd = -1, .timer_fd = -1 \
	}

/*
 * Adds descriptors to the epoll set that become readable when hotplug_poll() is worth calling. Suspends are looked for
 * only if some event watches CPUs: an event on a task outlives them.
 */
int hotplug_open(struct hotplug *hotplug, int epoll_fd, bool watches_cpus, struct error *err);
void hotplug_close(struct hotplug *hotplug);

bool hotplug_owns(const struct hotplug *hotplug, int fd);

/* Sets *arrived to the CPUs that have come online since the last call, and still are. Returns true after a suspend. */
bool hotplug_poll(struct hotplug *hotplug, struct cpu_set *arrived);

#endif
