/*
 * uring.h - moves bytes to a descriptor, through io_uring where the system allows it and plain writes elsewhere.
 * One part of less than URING_SMALL_BYTES for a file, such as a checkpoint, is always written plain.
 *
 * One gathered write is in flight at a time. The kernel would serialise buffered writes to one file anyway, and this
 * way a pipe keeps its order and a checkpoint cannot overtake the data that it describes.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_URING_H
#define FASTREC_IO_WRITE_URING_H

#include "base/error.h"
#include "base/util.h"

#include <sys/uio.h>

#define URING_AT_END UINT64_MAX /* as an offset: at the descriptor's own position */
#define URING_SMALL_BYTES (16 * KIB)

struct uring;

/* Returns 0 or -ENOMEM. The notifier, which must outlive the sink, hears if io_uring is refused. */
int uring_create(struct uring **out, const struct notifier *notifier);
void uring_destroy(struct uring *sink); /* NULL is fine. */

/*
 * Writes all the parts, which it uses up, through short writes. Returns 0 or a negative errno; either way *written is
 * how many bytes went out.
 */
int uring_write(struct uring *sink, int fd, struct iovec *parts, size_t count, uint64_t offset, uint64_t *written);

#endif
