/*
 * service.h - tells a service manager, such as systemd with Type=notify, how the recording is going.
 */
#ifndef FASTREC_TOOL_SERVICE_H
#define FASTREC_TOOL_SERVICE_H

#include "base/error.h"

#include <sys/socket.h>
#include <sys/un.h>

struct service {
	struct sockaddr_un address;
	socklen_t address_size; /* 0 if nobody listens */
};

/* Takes NOTIFY_SOCKET out of the environment, so that no child speaks in our name. Call it before any thread starts. */
void service_init(struct service *service, const struct notifier *notifier);

/* Sends lines such as "READY=1". It never blocks, and a failure is only a warning. */
void service_tell(const struct service *service, const char *state, const struct notifier *notifier);

#endif
