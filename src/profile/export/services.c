#include "profile/export/services.h"

#include "base/text/escape.h"

static bool ends_with(const char *text, size_t length, const char *suffix)
{
	return length > strlen(suffix) && memcmp(text + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* The length of the name at *name, or 0 if the innermost unit is a session or a container, or there is none. */
static size_t find_service(const char *cgroup, const char **name)
{
	size_t found = 0;

	for (size_t length; *cgroup; cgroup += length + (cgroup[length] == '/')) {
		length = strcspn(cgroup, "/");
		if (ends_with(cgroup, length, ".service")) {
			*name = cgroup;
			found = min_u64(length - strlen(".service"), strcspn(cgroup, "@/"));
		} else if (ends_with(cgroup, length, ".scope") || ends_with(cgroup, length, ".slice")) {
			found = 0;
		}
	}
	return found;
}

void service_name(const struct profile_thread *thread, struct buf *out)
{
	const char *name = NULL;
	size_t length = thread->cgroup ? find_service(thread->cgroup, &name) : 0;

	if (!length) {
		/* A task whose name is unknown is called ":TID". */
		name = thread->process[0] == ':' ? thread->command : thread->process;
		length = name[0] == ':' ? 0 : strcspn(name, "/");
	}
	if (length)
		escape_terminal_bytes(out, name, length);
	else
		buf_printf(out, "unknown");
}
