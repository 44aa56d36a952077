/*
 * source_io.h - all that the store does with the files that it copies from, whose file systems may hang.
 *
 * Each call is made on another thread. If that stands still for SOURCE_STUCK_NS, it is left behind, and the call
 * returns -EINPROGRESS. So does a call for a file system that has several such threads already. It is worth trying
 * again once source_io_reap() returns true. Descriptors are only lent. Threads: one.
 */
#ifndef FASTREC_SYMBOL_STORE_SOURCE_IO_H
#define FASTREC_SYMBOL_STORE_SOURCE_IO_H

#include "base/threads/thread.h"
#include "base/time/clock.h"
#include "symbol/live/listener.h"

#include <sys/stat.h>

#define SOURCE_STUCK_NS (2 * NS_PER_S)

/* Set the first two fields, and zero the rest. */
struct source_io {
	struct thread_priority priority;
	const _Atomic bool *stopping; /* a call returns -ECANCELED soon after it is set */

	struct errand *errand;	   /* NULL until it is needed */
	struct source_call *stuck; /* a list */
};

/* Calls that are still stuck are left behind with their memory. */
void source_io_free(struct source_io *io);

/* Frees the stuck calls that have returned. Returns whether there were any. */
bool source_io_reap(struct source_io *io);

/* Fills in *status. Returns 0, a negative errno, or -ESTALE unless the file is all of that binary. */
int source_io_examine(struct source_io *io, const struct binary_id *id, int fd, struct stat *status);

/* As copy_binary(). After -EINPROGRESS, to_fd's file may still be written to. */
int source_io_copy(struct source_io *io, const struct binary_id *id, int from_fd, const struct stat *before, int to_fd);

/*
 * Both return a descriptor or a negative number.
 * The first is debug_file_open(), and the second opens a module's .ko.
 */
int source_io_open_debug_file(struct source_io *io, const struct sampled_binary *binary, int copy_fd, int sampled_fd);
int source_io_open_module(struct source_io *io, const struct sampled_binary *binary);

/* As file_close(), which waits for a file system too. */
void source_io_close(struct source_io *io, int *fd);

#endif
