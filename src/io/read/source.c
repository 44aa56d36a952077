#include "io/read/source.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int window_init(struct window *window)
{
	window->memory = malloc(SOURCE_WINDOW_BYTES);
	window->at = window->end = window->memory;
	return window->memory ? 0 : -ENOMEM;
}

size_t window_make_room(struct window *window)
{
	const size_t size = window_size(window);

	memmove(window->memory, window->at, size);
	window->at = window->memory;
	window->end = window->memory + size;
	return SOURCE_WINDOW_BYTES - size;
}

int source_open(struct source *source, int fd, bool owns_fd)
{
	struct stat status;

	*source = (struct source){ .fd = fd, .owns_fd = owns_fd, .limit = SOURCE_NO_LIMIT };
	if (fstat(fd, &status) < 0)
		return -errno;

	const off_t position = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	if (position >= 0) {
		source->seekable = true;
		source->base = (uint64_t)position;
		source->size = sub_or_zero((uint64_t)status.st_size, source->base);
	}
	return window_init(&source->window);
}

void source_close(struct source *source)
{
	if (source->owns_fd)
		file_close(&source->fd);
	free(source->window.memory);
	source->window = (struct window){ 0 };
}

void source_measure(struct source *source)
{
	struct stat status;

	if (source->seekable && fstat(source->fd, &status) == 0)
		source->size = sub_or_zero((uint64_t)status.st_size, source->base);
}

static void wait_for_input(const struct source *source)
{
	struct pollfd input = { .fd = source->fd, .events = POLLIN };
	int timeout_ms = 0;

	while (poll(&input, 1, timeout_ms) == 0)
		timeout_ms = source->wait.call ? source->wait.call(source->wait.context) : -1;
}

static ssize_t read_some(const struct source *source, void *to, size_t size, uint64_t offset)
{
	for (;;) {
		if (!source->seekable)
			wait_for_input(source);

		const ssize_t got = source->seekable ? pread(source->fd, to, size, (off_t)(source->base + offset))
						     : read(source->fd, to, size);
		if (got >= 0)
			return got;
		if (errno != EINTR && (errno != EAGAIN || source->seekable))
			return -errno;
	}
}

int source_fill(struct source *source, size_t size)
{
	struct window *window = &source->window;

	while (window_size(window) < size) {
		const uint64_t offset = source->offset + window_size(window);
		const size_t room = min_u64(window_make_room(window), sub_or_zero(source->limit, offset));
		const ssize_t got = room ? read_some(source, window->end, room, offset) : 0;

		if (got <= 0)
			return (int)got;
		window->end += got;
	}
	return 1;
}

int source_take(struct source *source, uint64_t size, struct buf *out)
{
	while (size) {
		const int rc = source_fill(source, 1);

		if (rc <= 0)
			return rc;

		const size_t part = min_u64(size, window_size(&source->window));
		if (out)
			buf_append(out, source->window.at, part);
		source_use(source, part);
		size -= part;
	}
	return out && out->failed ? -ENOMEM : 1;
}

static int open_temporary_file(void)
{
	const char *directory = getenv("TMPDIR");
	struct buf path = { 0 };
	int fd = -ENOMEM;

	buf_printf(&path, "%s/perf.data.XXXXXX", directory && *directory ? directory : "/tmp");
	if (!path.failed) {
		fd = mkostemp((char *)path.data, O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
		else
			unlink(buf_text(&path));
	}
	buf_free(&path);
	return fd;
}

int source_make_seekable(struct source *source)
{
	const int fd = open_temporary_file();
	int rc;

	if (fd < 0)
		return fd;
	while ((rc = source_fill(source, 1)) > 0) {
		rc = file_write_all(fd, source->window.at, window_size(&source->window));
		if (rc < 0)
			break;
		source_use(source, window_size(&source->window));
	}
	if (source->owns_fd)
		file_close(&source->fd);
	source->fd = fd;
	source->owns_fd = source->seekable = true;
	source->size = source->offset;
	source_select(source, 0, SOURCE_NO_LIMIT);
	return rc;
}

void source_select(struct source *source, uint64_t offset, uint64_t limit)
{
	source->window.at = source->window.end = source->window.memory;
	source->offset = offset;
	source->limit = limit;
}

int source_read_at(const struct source *source, uint64_t offset, uint64_t size, struct buf *out)
{
	buf_truncate(out, 0);
	if (size && (offset > source->size || size > source->size - offset))
		return 0;

	uint8_t *to = buf_extend(out, size);
	if (!to)
		return -ENOMEM;
	for (uint64_t done = 0; done < size;) {
		const ssize_t got = read_some(source, to + done, size - done, offset + done);

		if (got <= 0)
			return (int)got;
		done += (uint64_t)got;
	}
	return 1;
}
