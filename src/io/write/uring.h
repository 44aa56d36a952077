/*
 * uring.h - writes to a descriptor, through io_uring where the system allows it and by plain calls elsewhere.
 *
 * A chain of writes goes to the kernel at once, as linked requests: each begins when the one before is whole, so a
 * file's header cannot overtake the data that it describes.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_URING_H
#define FASTREC_IO_WRITE_URING_H

#include "base/error.h"
#include "base/util.h"

#include <sys/uio.h>

#define URING_AT_END UINT64_MAX /* as an offset: at the descriptor's own position */
#define URING_MAX_CHAIN 4

struct write_request {
	struct iovec *parts; /* they are used up */
	size_t count;
	uint64_t offset;
	uint64_t written; /* 0 at first */
};

struct uring;

/* Returns 0 or -ENOMEM. The notifier, which must outlive it, hears if io_uring is refused. */
int uring_create(struct uring **out, const struct notifier *notifier);
void uring_destroy(struct uring *uring); /* NULL is fine. */

/* Does the requests in order, through short writes, and waits. Returns 0, or the negative errno that stopped them. */
int uring_write(struct uring *uring, int fd, struct write_request *chain, size_t count);

#endif
