#include "io/record.h"
#include "io/write/writer.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHUNK_BYTES WRITER_MIN_CHUNK_BYTES

static char folder[] = "/tmp/fastrec-writer-XXXXXX", path[sizeof(folder) + 16];
static struct destination *destination;
static struct writer *writer;
static struct record_clock clock_of_records;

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

static void create(void)
{
	static const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = PERF_ATTR_SIZE_VER5 };
	static const uint64_t id = 1;
	static const struct described_event event = { .name = "cpu-clock", .attr = &attr, .ids = &id, .id_count = 1 };
	static const char *const command_line[] = { "test", NULL };
	static const struct description description = { &event, 1, NULL, command_line };
	struct error err;

	cr_assert_not_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/perf.data", folder);
	cr_assert_eq(destination_open(&destination, path, false, &err), 0);
	clock_of_records = record_clock_of(CLOCK_MONOTONIC);

	const struct writer_config config = { .container = { .destination = destination,
							     .description = &description,
							     .clock = &clock_of_records,
							     .compressed = true,
							     .level = 1,
							     .chunk_bytes = CHUNK_BYTES },
					      .chunk_count = 8,
					      .worker_count = 1,
					      .on_begun = ignore_start,
					      .on_file = ignore_file,
					      .on_failure = die };
	cr_assert_eq(writer_create(&writer, &config, &err), 0);
}

static void destroy(void)
{
	writer_destroy(writer);
	destination_close(destination);
	unlink(path);
	rmdir(folder);
}

TestSuite(writer, .init = create, .fini = destroy);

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
	submit(EFFORT_DESPERATE, CONTAINER_FINISH);
	writer_finish(writer);
	cr_assert_eq(writer_progress(writer).hurried_chunks, 0);
	cr_assert_lt(writer_progress(writer).bytes, CHUNK_BYTES);
}

Test(writer, a_buffer_is_filled_again_once_compressed)
{
	const uint8_t *first = submit(EFFORT_AT_EASE, CONTAINER_CONTINUE);

	cr_assert_eq(submit(EFFORT_AT_EASE, CONTAINER_CONTINUE), first);
	submit(EFFORT_NONE, CONTAINER_FINISH);
}
