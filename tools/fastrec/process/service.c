#include "fastrec/process/service.h"

#include "base/system/file.h"

#include <errno.h>
#include <stdlib.h>

#define VARIABLE "NOTIFY_SOCKET"

void service_init(struct service *service, const struct notifier *notifier)
{
	const char *path = getenv(VARIABLE);
	const size_t length = path ? strlen(path) : 0;

	*service = (struct service){ .address.sun_family = AF_UNIX };
	if (length > 0 && length < sizeof(service->address.sun_path) && (path[0] == '/' || path[0] == '@')) {
		memcpy(service->address.sun_path, path, length + 1);
		if (path[0] == '@')
			service->address.sun_path[0] = '\0'; /* the abstract namespace */
		service->address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
	} else if (length > 0) {
		notify(notifier, NOTE_WARNING, VARIABLE " is '%s', which is no local socket; readiness is not reported",
		       path);
	}
	unsetenv(VARIABLE);
}

void service_tell(const struct service *service, const char *state, const struct notifier *notifier)
{
	if (!service->address_size)
		return;

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&service->address,
			     service->address_size) < 0)
		notify(notifier, NOTE_WARNING, "cannot send %s to the service manager: %s; check " VARIABLE, state,
		       strerror(errno));
	file_close(&fd);
}
