/*
 * input.h - a window that slides over a file or a pipe. Functions return a negative errno on failure.
 */
#ifndef FASTREC_IO_READ_INPUT_H
#define FASTREC_IO_READ_INPUT_H

#include "base/container/buf.h"
#include "io/read/extent.h"

#define INPUT_WINDOW_BYTES (256 * KIB)
#define INPUT_NO_LIMIT UINT64_MAX

struct wait_hook {
	/* Returns how many milliseconds may pass without input before it is called again; -1 for any number. */
	int (*call)(void *context);
	void *context;
};

/* Bytes in memory, of which those from `at` to `end` are not yet used. */
struct window {
	uint8_t *memory; /* INPUT_WINDOW_BYTES */
	uint8_t *at, *end;
};

struct input {
	int fd;
	bool owns_fd;
	bool seekable;
	bool is_extent;	 /* it ends at `size`, though the file goes on */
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

/* Even if they fail, input_close() must follow. */
int input_open(struct input *input, int fd, bool owns_fd);
int input_open_extent(struct input *input, struct extent extent);
void input_close(struct input *input);

/* Brings `size` up to date. */
void input_measure(struct input *input);

/* Reads until the window holds size bytes (at most half of it). Returns 1, or 0 if the input ends first. */
int input_fill(struct input *input, size_t size);

/* Steps over bytes that the window holds. They stay where they are until the next fill. */
static inline void input_use(struct input *input, size_t size)
{
	input->window.at += size;
	input->offset += size;
}

/* Steps over any number of bytes, and appends them to out unless it is NULL. Returns as input_fill() does. */
int input_take(struct input *input, uint64_t size, struct buf *out);

/* Copies all that is left of a pipe, none of which has been used, to a temporary file, and reads that from now on. */
int input_make_seekable(struct input *input);

/* These two need a seekable input. The second replaces the contents of out, and returns as input_fill() does. */
void input_select(struct input *input, uint64_t offset, uint64_t limit);
int input_read_at(const struct input *input, uint64_t offset, uint64_t size, struct buf *out);

#endif
