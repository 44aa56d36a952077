#include "sim/world/disk.h"

#include "io/read/data_reader.h"
#include "sim/verdict.h"
#include "sim/world/memory.h"
#include "sim/world/scheduler.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define MAX_SHOWINGS 1000000
#define APPEND_CHECK_BYTES (2 * MIB)

/* From then on, readers saw the file up to there. */
struct showing {
	uint64_t time_ns, end;
	uint32_t file;
};

struct disk_state disk;

static struct showing *showings;
static uint64_t showing_count, writes, pipe_bytes, checked_bytes;
static int pipe_copy = -1;

static void show(uint64_t end)
{
	if (!showings)
		showings = memory_reserve(MAX_SHOWINGS * sizeof(*showings));
	REQUIRE(showing_count < MAX_SHOWINGS, "spin", "it writes without end");
	showings[showing_count++] = (struct showing){ world.now_ns, end, disk.finished_files };
}

uint64_t disk_visible_ns(uint32_t file, uint64_t offset)
{
	static uint64_t at; /* the questions come in order */

	while (at < showing_count &&
	       (showings[at].file < file || (showings[at].file == file && showings[at].end <= offset)))
		at++;
	return at < showing_count ? showings[at].time_ns : TIME_NEVER;
}

static void read_live_file(void)
{
	const bool was_counting = memory_count(false);
	struct data_reader *reader;
	struct data_record record;
	struct error err;
	uint64_t samples = 0;
	int rc = data_reader_open(&reader, SIM_OUTPUT, &err);

	while (rc >= 0 && (rc = data_reader_next(reader, &record, &err)) > 0)
		samples += record.header->type == PERF_RECORD_SAMPLE;
	REQUIRE(rc == 0, "live", "after write %" PRIu64 ": %s", writes, err.text);
	REQUIRE(data_reader_info(reader)->has_note && data_reader_info(reader)->note.counts.samples == samples, "live",
		"after write %" PRIu64 ", the note does not count the %" PRIu64 " samples", writes, samples);
	checked_bytes += data_reader_position(reader) + 64 * KIB;
	data_reader_close(reader);
	memory_count(was_counting);
	achieve_if(FEAT_live_file_read, true);
}

/* Returns how many bytes to take, or a negative errno. */
static ssize_t admit(const struct iovec *parts, int count, bool may_be_short)
{
	const struct scenario *scenario = world.scenario;
	size_t size = 0;

	for (int i = 0; i < count; i++)
		size += parts[i].iov_len;
	if (scenario->write_ns)
		task_delay(random_scale(&world.random, 1 + scenario->write_ns / 64, scenario->write_ns));
	else
		task_sleep(random_scale(&world.random, NS_PER_US, 50 * NS_PER_US));
	world.progress_ns = world.now_ns;
	if (++writes == scenario->failing_write || (disk.failed && scenario->failure_lasts)) {
		disk.failed = true;
		disk.hanging = scenario->pipe && scenario->failure_lasts;
		if (disk.hanging)
			task_sleep(TIME_NEVER);
		achieve_if(FEAT_failed_write, true);
		return -EIO;
	}
	if (!may_be_short || size < 2 || !random_one_in(&world.random, scenario->short_write_odds))
		return (ssize_t)size;
	achieve_if(FEAT_short_write, true);
	return 1 + random_below(&world.random, (uint32_t)size - 1);
}

static ssize_t store(int fd, const struct iovec *parts, ssize_t admitted, uint64_t offset)
{
	if (admitted < 0) {
		errno = (int)-admitted;
		return -1;
	}
	digest(offset + (uint64_t)admitted);
	for (size_t done = 0, size; done < (size_t)admitted; done += size, parts++) {
		size = min_u64(parts->iov_len, (size_t)admitted - done);
		REQUIRE(pwrite(fd, parts->iov_base, size, (off_t)(offset + done)) == (ssize_t)size, "setup",
			"the real disk failed: %s", strerror(errno));
	}
	return admitted;
}

ssize_t __wrap_pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	/* The header lies within one page, which the kernel writes whole or not at all. */
	const ssize_t admitted = admit(parts, count, offset != 0);
	struct stat before;

	REQUIRE(fstat(fd, &before) == 0, "live", "a write to a closed file");
	if (store(fd, parts, admitted, (uint64_t)offset) < 0)
		return -1;
	if (offset == 0) {
		const struct file_header *header = parts->iov_base;

		show(header->data.offset + header->data.size);
	}
	/* Reading after every append would take quadratic time, so those checks stop after some megabytes. */
	if (before.st_nlink && (offset < before.st_size || checked_bytes < APPEND_CHECK_BYTES) &&
	    access(SIM_OUTPUT, F_OK) == 0)
		read_live_file();
	return admitted;
}

ssize_t __wrap_writev(int fd, const struct iovec *parts, int count)
{
	(void)fd;
	if (pipe_copy < 0)
		pipe_copy = open(SIM_PIPE_COPY, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	const ssize_t written = store(pipe_copy, parts, admit(parts, count, true), pipe_bytes);
	if (written > 0)
		show(pipe_bytes += (uint64_t)written);
	achieve_if(FEAT_pipe, true);
	return written;
}

int __wrap_io_uring_queue_init(void)
{
	return -ENOSYS;
}
