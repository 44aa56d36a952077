/*
 * Any bytes as a perf.data: through the reader, and on through what fastread does with a record before it needs
 * symbols. The seeds are made-up recordings, written into the corpus folder at the start.
 */
#include "base/system/file.h"
#include "fastread/input/read_stats.h"
#include "fastread/input/tracing_data.h"
#include "support/made_up_file.h"
#include "task/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_RECORDS 10000 /* a few compressed bytes can stand for millions */

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void write_seeds(int folder)
{
	static const uint32_t types[] = { 0, RECORD_COMPRESSED, RECORD_COMPRESSED2 };
	struct buf file = { 0 };
	char name[32];

	for (unsigned int i = 0; i < 21; i++) {
		const struct made_up_shape plain = {
			i % 3 == 1, i / 3 % 2, i % 3 == 2, types[i / 6 % 3], 100, 3, false
		};
		const struct made_up_shape summed = {
			.pipe = plain.pipe, .checkpoint = plain.checkpoint, .samples = 30, .checksums = true
		};
		const struct made_up_shape shape = i < 18 ? plain : summed;

		made_up_file(&shape, &file);
		snprintf(name, sizeof(name), "seed-%02u", i);

		const int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
		require(fd >= 0 && file_write_all(fd, file.data, file.size) == 0);
		close(fd);
	}
	buf_free(&file);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	int first = 1;

	while (first < *argc && (*argv)[first][0] == '-')
		first++;

	int folder = first < *argc ? open((*argv)[first], O_RDONLY | O_DIRECTORY) : -1;
	if (folder >= 0)
		write_seeds(folder);
	file_close(&folder);
	return 0;
}

static bool lies_within(const struct perf_event_header *record, const uint8_t *start, uint64_t size)
{
	return !size || (start >= (const uint8_t *)record && start + size <= (const uint8_t *)record + record->size);
}

static void check_record(const struct data_record *record)
{
	const struct sample *sample = &record->sample;

	require((uintptr_t)record->header % 8 == 0 && record->header->size >= sizeof(*record->header));
	require((record->event != NULL) == (record->header->type < RECORD_USER_TYPE_START));
	if (record->header->type == RECORD_CALLCHAIN_DEFERRED) {
		const struct record_deferred_callchain *chain = (const void *)record->header;

		require(chain->count <= UINT16_MAX &&
			lies_within(record->header, (const void *)chain->addresses, 8 * chain->count));
	}
	require(lies_within(record->header, sample->raw, sample->raw_size));
	require(lies_within(record->header, sample->callchain, 8 * sample->callchain_count));
	require(lies_within(record->header, sample->read_values, sample->read_size));
}

static void walk_features(const struct data_info *info)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_BUILD_ID);
	struct tracing_data formats = { 0 };
	struct tracepoint_format format;
	struct data_build_id id;

	while (data_info_next_build_id(&cursor, &id))
		require(id.size <= BUILD_ID_MAX_BYTES && strlen(id.path) < UINT16_MAX);
	if (tracing_data_find(&formats, info, 0, &format))
		require(format.size <= info->features[FEATURE_TRACING_DATA].size);
	tracing_data_free(&formats);
	require(strlen(data_info_text(info, FEATURE_ARCH)) <= info->features[FEATURE_ARCH].size);
}

static int read_all(struct data_reader *reader, struct error *err)
{
	struct task_table *tasks;
	struct data_record record;
	struct read_stats stats = { 0 };
	int rc;

	require(task_table_create(&tasks) == 0);
	while ((rc = data_reader_next(reader, &record, err)) > 0 && stats.records < MAX_RECORDS) {
		check_record(&record);
		read_stats_record(&stats, &record);
		require(task_table_apply(tasks, record.header, record.sample.time_ns) == 0);
	}
	walk_features(data_reader_info(reader));
	task_table_destroy(tasks);
	return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int fd = made_up_descriptor(data, size);
	struct data_reader *reader = NULL;
	struct error err = { 0 };
	int rc = data_reader_open_fd(&reader, fd, "input", &err);

	if (rc == 0)
		rc = read_all(reader, &err);
	require(rc >= 0 || (rc == -EBADMSG && err.code == rc && strstr(err.text, "offset")));
	data_reader_close(reader);
	close(fd);
	return 0;
}
