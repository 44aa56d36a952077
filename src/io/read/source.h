/*
 * source.h - a window that slides over a file or a pipe. Functions return a negative errno on failure.
 */
#ifndef FASTREC_IO_READ_SOURCE_H
#define FASTREC_IO_READ_SOURCE_H

#include "base/container/buf.h"

#define SOURCE_WINDOW_BYTES (256 * KIB)
#define SOURCE_NO_LIMIT UINT64_MAX

struct wait_hook {
	/* Returns how many milliseconds may pass without input before it is called again; -1 for any number. */
	int (*call)(void *context);
	void *context;
};

/* Bytes in memory, of which those from `at` to `end` are not yet used. */
struct window {
	uint8_t *memory; /* SOURCE_WINDOW_BYTES */
	uint8_t *at, *end;
};

struct source {
	int fd;
	bool owns_fd;
	bool seekable;
	uint64_t base;	 /* where offset 0 lies in the descriptor */
	uint64_t size;	 /* 0 unless it is seekable */
	uint64_t offset; /* of window.at */
	uint64_t limit;	 /* the window stays below this offset */
	struct window window;
	struct wait_hook wait;
};

int window_init(struct window *window);

/* Moves the unused bytes to the front, and returns how much room follows them. */
size_t window_make_room(struct window *window);

static inline size_t window_size(const struct window *window)
{
	return (size_t)(window->end - window->at);
}

/* Even if it fails, source_close() must follow. */
int source_open(struct source *source, int fd, bool owns_fd);
void source_close(struct source *source);

/* Brings `size` up to date. */
void source_measure(struct source *source);

/* Reads until the window holds size bytes (at most half of it). Returns 1, or 0 if the input ends first. */
int source_fill(struct source *source, size_t size);

/* Steps over bytes that the window holds. They stay where they are until the next fill. */
static inline void source_use(struct source *source, size_t size)
{
	source->window.at += size;
	source->offset += size;
}

/* Steps over any number of bytes, and appends them to out unless it is NULL. Returns as source_fill() does. */
int source_take(struct source *source, uint64_t size, struct buf *out);

/* Copies all that is left of a pipe, none of which has been used, to a temporary file, and reads that from now on. */
int source_make_seekable(struct source *source);

/* These two need a seekable source. The second replaces the contents of out, and returns as source_fill() does. */
void source_select(struct source *source, uint64_t offset, uint64_t limit);
int source_read_at(const struct source *source, uint64_t offset, uint64_t size, struct buf *out);

#endif
