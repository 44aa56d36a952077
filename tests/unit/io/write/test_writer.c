#include "io/record.h"
#include "io/write/writer.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_BYTES WRITER_MIN_CHUNK_BYTES

static char folder[] = "/tmp/fastrec-writer-XXXXXX", path[sizeof(folder) + 16];
static struct destination *destination;
static struct writer *writer;
static struct record_clock clock_of_records;
static bool pressed, was_asked;

static void ignore_start(void *context)
{
	(void)context;
}

static void ignore_file(void *context, const struct file_report *report)
{
	(void)context, (void)report;
}

static void die(void *context, const struct error *error)
{
	(void)context;
	fprintf(stderr, "%s\n", error->text);
	abort();
}

static bool is_pressed(void *context)
{
	(void)context;
	was_asked = true;
	return pressed;
}

static void make_folder(void)
{
	cr_assert_not_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/perf.data", folder);
}

static void create(int32_t level, size_t chunk_count)
{
	static const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = PERF_ATTR_SIZE_VER5 };
	static const uint64_t id = 1;
	static const struct described_event event = { .name = "cpu-clock", .attr = &attr, .ids = &id, .id_count = 1 };
	static const char *const command_line[] = { "test", NULL };
	static const struct description description = { &event, 1, NULL, command_line };
	struct error err;

	cr_assert_eq(destination_open(&destination, path, false, &err), 0);
	clock_of_records = record_clock_of(CLOCK_MONOTONIC);

	const struct writer_config config = { .container = { .destination = destination,
							     .description = &description,
							     .clock = &clock_of_records,
							     .compressed = true,
							     .level = level,
							     .chunk_bytes = CHUNK_BYTES },
					      .chunk_count = chunk_count,
					      .worker_count = 1,
					      .on_begun = ignore_start,
					      .on_file = ignore_file,
					      .on_failure = die,
					      .is_pressed = is_pressed };
	cr_assert_eq(writer_create(&writer, &config, &err), 0);
}

static void destroy(void)
{
	writer_destroy(writer);
	destination_close(destination);
	unlink(path);
	rmdir(folder);
}

TestSuite(writer, .init = make_folder, .fini = destroy, .timeout = 60);

/* Returns where the chunk's bytes were. */
static const uint8_t *submit(enum chunk_effort effort, enum container_step step)
{
	struct chunk *chunk = writer_take_chunk(writer);
	const uint8_t *bytes = memset(chunk->bytes, 0, CHUNK_BYTES);

	chunk->size = CHUNK_BYTES;
	chunk->effort = effort;
	chunk->step = step;
	writer_submit(writer, chunk);
	return bytes;
}

Test(writer, with_chunks_to_spare_compression_does_not_give_way)
{
	create(1, 8);
	submit(EFFORT_DESPERATE, CONTAINER_FINISH);
	writer_finish(writer);
	cr_assert_eq(writer_progress(writer).hurried_chunks, 0);
	cr_assert_lt(writer_progress(writer).bytes, CHUNK_BYTES);
}

Test(writer, with_none_to_spare_it_does)
{
	create(1, 2);
	submit(EFFORT_DESPERATE, CONTAINER_FINISH);
	writer_finish(writer);
	cr_assert_eq(writer_progress(writer).hurried_chunks, 1);
	cr_assert_gt(writer_progress(writer).bytes, CHUNK_BYTES);
}

static uint64_t hurried_after_a_wait_for_level_19(void)
{
	create(19, 2);
	while (!was_asked)
		submit(EFFORT_FULL, CONTAINER_CONTINUE);
	submit(EFFORT_FULL, CONTAINER_FINISH);
	writer_finish(writer);
	return writer_progress(writer).hurried_chunks;
}

Test(writer, a_slow_level_is_waited_for_while_there_is_room)
{
	cr_assert_eq(hurried_after_a_wait_for_level_19(), 0);
}

Test(writer, a_slow_level_gives_way_to_a_caller_that_is_pressed)
{
	pressed = true;
	cr_assert_gt(hurried_after_a_wait_for_level_19(), 0);
}

Test(writer, a_checkpoint_for_a_full_pipe_does_not_hold_the_caller)
{
	static uint8_t bytes[2 * MIB];

	cr_assert_eq(mkfifo(path, 0600), 0);

	const int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	create(1, 8);
	submit(EFFORT_AT_EASE, CONTAINER_CHECKPOINT);
	while (!writer_progress(writer).live_bytes)
		usleep(1000);
	usleep(50000); /* for the I/O thread to fall idle, as only then could the caller take its place */
	while (write(fd, bytes, 1) == 1)
		continue;

	const uint64_t written = writer_progress(writer).bytes;
	submit(EFFORT_AT_EASE, CONTAINER_CHECKPOINT);
	cr_expect_eq(writer_progress(writer).bytes, written);
	cr_assert_gt(read(fd, bytes, sizeof(bytes)), 0);
	submit(EFFORT_AT_EASE, CONTAINER_FINISH);
	writer_finish(writer);
	close(fd);
}

Test(writer, a_buffer_is_filled_again_once_compressed)
{
	create(1, 8);

	const uint8_t *first = submit(EFFORT_AT_EASE, CONTAINER_CONTINUE);

	cr_assert_eq(submit(EFFORT_AT_EASE, CONTAINER_CONTINUE), first);
	submit(EFFORT_NONE, CONTAINER_FINISH);
}
