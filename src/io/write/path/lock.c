#include "io/write/path/lock.h"

#include "base/time/clock.h"

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#define PID_BITS 22 /* the kernel's PID_MAX_LIMIT */
#define KEY_BITS 40
#define RETRY_NS (5 * NS_PER_MS)
#define RETRIES 200

static off_t first_byte(uint64_t key)
{
	return (off_t)(key >> (64 - KEY_BITS) << PID_BITS);
}

void lock_set(int fd, uint64_t key)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_start = first_byte(key) + getpid(), .l_len = 1 });
}

void lock_clear(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}

pid_t lock_holder(int fd, uint64_t key)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = first_byte(key), .l_len = 1 << PID_BITS };

	/* A longer lock is some other program's. */
	if (fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type == F_UNLCK || range.l_len != 1)
		return 0;
	return (pid_t)(range.l_start - first_byte(key));
}

/*
 * A folder cannot be opened for writing, so it has no exclusive locks. Instead each contender sets its own and then
 * looks for others: at least one of any two sees the other. If both do, the higher pid withdraws.
 */
pid_t lock_acquire(int fd, uint64_t key)
{
	const struct timespec pause = timespec_from_ns(RETRY_NS);
	bool is_set = false;

	for (uint32_t retries = 0;;) {
		const pid_t holder = lock_holder(fd, key);

		if (!holder && is_set)
			return 0;
		if (!holder) {
			lock_set(fd, key);
			is_set = true;
			continue;
		}

		const bool gives_up = retries++ == RETRIES;
		if (is_set && (gives_up || holder <= getpid())) {
			lock_clear(fd);
			is_set = false;
		}
		if (gives_up)
			return holder;
		nanosleep(&pause, NULL);
	}
}
