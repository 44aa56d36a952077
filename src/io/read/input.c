#include "io/read/input.h"

#include "base/system/file.h"
#include "io/read/temporary.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int window_init(struct window *window)
{
	window->memory = malloc(INPUT_WINDOW_BYTES);
	window->at = window->end = window->memory;
	return window->memory ? 0 : -ENOMEM;
}

size_t window_make_room(struct window *window)
{
	const size_t size = window_size(window);

	memmove(window->memory, window->at, size);
	window->at = window->memory;
	window->end = window->memory + size;
	return INPUT_WINDOW_BYTES - size;
}

int input_open(struct input *input, int fd, bool owns_fd)
{
	struct stat status;

	*input = (struct input){ .fd = fd, .owns_fd = owns_fd, .limit = INPUT_NO_LIMIT };
	if (fstat(fd, &status) < 0)
		return -errno;

	const off_t position = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	if (position >= 0) {
		input->seekable = true;
		input->base = (uint64_t)position;
		input->size = sub_or_zero((uint64_t)status.st_size, input->base);
	}
	return window_init(&input->window);
}

int input_open_extent(struct input *input, struct extent extent)
{
	*input = (struct input){ .fd = extent.fd,
				 .seekable = true,
				 .is_extent = true,
				 .base = extent.offset,
				 .size = extent.size,
				 .limit = INPUT_NO_LIMIT };
	return window_init(&input->window);
}

void input_close(struct input *input)
{
	if (input->owns_fd)
		file_close(&input->fd);
	free(input->window.memory);
	input->window = (struct window){ 0 };
}

void input_measure(struct input *input)
{
	struct stat status;

	if (input->seekable && !input->is_extent && fstat(input->fd, &status) == 0)
		input->size = sub_or_zero((uint64_t)status.st_size, input->base);
}

static void wait_for_input(const struct input *input)
{
	struct pollfd readable = { .fd = input->fd, .events = POLLIN };
	int timeout_ms = 0;

	while (poll(&readable, 1, timeout_ms) == 0)
		timeout_ms = input->wait.call ? input->wait.call(input->wait.context) : -1;
}

static ssize_t read_some(const struct input *input, void *to, size_t size, uint64_t offset)
{
	if (input->is_extent)
		size = min_u64(size, sub_or_zero(input->size, offset));
	if (!size)
		return 0;
	for (;;) {
		if (!input->seekable)
			wait_for_input(input);

		const ssize_t got = input->seekable ? pread(input->fd, to, size, (off_t)(input->base + offset))
						    : read(input->fd, to, size);
		if (got >= 0)
			return got;
		if (errno != EINTR && (errno != EAGAIN || input->seekable))
			return -errno;
	}
}

int input_fill(struct input *input, size_t size)
{
	struct window *window = &input->window;

	while (window_size(window) < size) {
		const uint64_t offset = input->offset + window_size(window);
		const size_t room = min_u64(window_make_room(window), sub_or_zero(input->limit, offset));
		const ssize_t got = room ? read_some(input, window->end, room, offset) : 0;

		if (got <= 0)
			return (int)got;
		window->end += got;
	}
	return 1;
}

int input_take(struct input *input, uint64_t size, struct buf *out)
{
	while (size) {
		const int rc = input_fill(input, 1);

		if (rc <= 0)
			return rc;

		const size_t part = min_u64(size, window_size(&input->window));
		if (out)
			buf_append(out, input->window.at, part);
		input_use(input, part);
		size -= part;
	}
	return out && out->failed ? -ENOMEM : 1;
}

int input_make_seekable(struct input *input)
{
	const int fd = temporary_create();
	int rc;

	if (fd < 0)
		return fd;
	while ((rc = input_fill(input, 1)) > 0) {
		rc = file_write_all(fd, input->window.at, window_size(&input->window));
		if (rc < 0)
			break;
		input_use(input, window_size(&input->window));
	}
	if (input->owns_fd)
		file_close(&input->fd);
	input->fd = fd;
	input->owns_fd = input->seekable = true;
	input->size = input->offset;
	input_select(input, 0, INPUT_NO_LIMIT);
	return rc;
}

void input_select(struct input *input, uint64_t offset, uint64_t limit)
{
	input->window.at = input->window.end = input->window.memory;
	input->offset = offset;
	input->limit = limit;
}

int input_read_at(const struct input *input, uint64_t offset, uint64_t size, struct buf *out)
{
	buf_truncate(out, 0);
	if (size && (offset > input->size || size > input->size - offset))
		return 0;

	uint8_t *to = buf_extend(out, size);
	if (!to)
		return -ENOMEM;
	for (uint64_t done = 0; done < size;) {
		const ssize_t got = read_some(input, to + done, size - done, offset + done);

		if (got <= 0)
			return (int)got;
		done += (uint64_t)got;
	}
	return 1;
}
