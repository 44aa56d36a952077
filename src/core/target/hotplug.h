/*
 * hotplug.h - tells when a CPU has come online. The kernel drops a CPU's events when it goes, and never restores them.
 */
#ifndef FASTREC_CORE_TARGET_HOTPLUG_H
#define FASTREC_CORE_TARGET_HOTPLUG_H

#include "base/cpu_set.h"

struct hotplug {
	int fd; /* the kernel's device announcements, or a timer where those are refused */
	bool is_timer;
	struct cpu_set online;
};

/* Adds a descriptor to the epoll set that becomes readable when hotplug_poll() is worth calling. */
int hotplug_open(struct hotplug *hotplug, int epoll_fd, struct error *err);
void hotplug_close(struct hotplug *hotplug);

/* Sets *arrived to the CPUs that have come online since the last call, and still are. */
void hotplug_poll(struct hotplug *hotplug, struct cpu_set *arrived);

#endif
