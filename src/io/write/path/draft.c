#include "io/write/path/draft.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "io/write/path/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX ".fastrec-"
#define MAX_PID_DIGITS 7
#define PID_TRUSTED_NS (3600 * NS_PER_S) /* after that, a living process of the same pid is taken for another */

int draft_create(const struct place *place, char name[static DRAFT_NAME_BYTES])
{
	snprintf(name, DRAFT_NAME_BYTES, PREFIX "%d-%" PRIx64, (int)getpid(), clock_now_ns(CLOCK_MONOTONIC));

	/* O_EXCL never follows a link. */
	const int fd = openat(place->folder_fd, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0) {
		*name = '\0';
		return -errno;
	}
	lock_set(fd, LOCK_KEY_FILE);
	return fd;
}

/* 0 if it is not a draft's name. */
static pid_t pid_in_name(const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return 0;

	const char *pid = name + strlen(PREFIX);
	const size_t digits = strspn(pid, "0123456789");
	if (digits > MAX_PID_DIGITS || pid[digits] != '-')
		return 0;

	const char *number = pid + digits + 1;
	return *number && !number[strspn(number, "0123456789abcdef")] ? (pid_t)strtol(pid, NULL, 10) : 0;
}

/* The lock tells of a writer in another pid namespace, and the pid of one on a file system without locks. */
void draft_remove_if_abandoned(const struct place *place, const char *name)
{
	const pid_t pid = pid_in_name(name);
	struct stat entry;

	if (!pid || !place_look_up(place, name, &entry) || !S_ISREG(entry.st_mode) || entry.st_uid != geteuid())
		return;

	const uint64_t age_ns = sub_or_zero(clock_now_ns(CLOCK_REALTIME), (uint64_t)entry.st_mtime * NS_PER_S);
	if (kill(pid, 0) == 0 && age_ns < PID_TRUSTED_NS)
		return;

	int fd = file_open_entry(place->folder_fd, name);
	if (fd >= 0 && !lock_holder(fd, LOCK_KEY_FILE))
		unlinkat(place->folder_fd, name, 0);
	file_close(&fd);
}

static void visit(void *place, const char *name)
{
	draft_remove_if_abandoned(place, name);
}

void draft_remove_all_abandoned(const struct place *place)
{
	file_list(place->folder_fd, visit, (void *)place);
}
