/*
 * count PID CALLS FILE... - counts what recordings of fastrec or perf hold, and prints it as JSON.
 *
 *   samples   all of them
 *   of_pid    the samples of this PID
 *   mappings  its MMAP2 records
 *   lost      what the files say was lost. For perf, only what overflowed a ring: its LOST_SAMPLES repeat a counter
 *             that some kernels also raise for timer samples that never reach a ring, whoever is recording.
 *   numbered  how many different calls of the storm with this PID, of two threads and CALLS calls each, are there.
 *             perf writes some records twice, so its number of samples does not say what is missing.
 */
#include "io/read/data_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STORM_THREADS 2
#define STORM_FIRST_FD 1000000

/* In the raw data of syscalls:sys_enter_lseek. */
#define FD_OFFSET 16
#define NUMBER_OFFSET 24

struct count {
	uint64_t pid, calls;
	uint8_t *seen; /* a bit for each call */
	uint64_t samples, of_pid, mappings, numbered;
	uint64_t lost_records, lost_samples; /* two reports of the same loss; a file may have either or both */
};

static void count_call(struct count *count, const struct sample *sample)
{
	if (sample->pid != count->pid || sample->raw_size < NUMBER_OFFSET + 8)
		return;

	const uint64_t thread = load_u64(sample->raw + FD_OFFSET) - STORM_FIRST_FD;
	const uint64_t number = load_u64(sample->raw + NUMBER_OFFSET), call = thread * count->calls + number;
	if (thread >= STORM_THREADS || number >= count->calls || count->seen[call / 8] >> call % 8 & 1)
		return;
	count->seen[call / 8] |= (uint8_t)(1U << call % 8);
	count->numbered++;
}

/* perf often leaves the end of a compressed stream unwritten. What it holds is missing, but the rest counts. */
static bool has_perfs_short_end(const struct data_reader *reader, const struct error *err)
{
	const struct data_info *info = data_reader_info(reader);

	return !info->by_fastrec && info->compressed && strstr(err->text, "end of the compressed data");
}

static int count_file(struct count *count, const char *path, struct error *err)
{
	struct data_reader *reader;
	struct data_record record;
	int rc = data_reader_open(&reader, path, err);

	if (rc < 0)
		return rc;
	while ((rc = data_reader_next(reader, &record, err)) > 0) {
		if (record.header->type == PERF_RECORD_SAMPLE) {
			count->samples++;
			count->of_pid += record.sample.pid == count->pid;
			count_call(count, &record.sample);
		} else if (record.header->type == PERF_RECORD_MMAP2) {
			count->mappings += ((const struct record_mmap2 *)record.header)->pid == count->pid;
		} else if (record.header->type == PERF_RECORD_LOST) {
			count->lost_records += ((const struct record_lost *)record.header)->count;
		} else if (record.header->type == PERF_RECORD_LOST_SAMPLES && data_reader_info(reader)->by_fastrec) {
			count->lost_samples += ((const struct record_lost_samples *)record.header)->count;
		}
	}
	if (rc == -EBADMSG && has_perfs_short_end(reader, err))
		rc = 0;
	data_reader_close(reader);
	return rc;
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	if (argc < 4) {
		fputs("usage: count PID CALLS FILE...\n", stderr);
		return 2;
	}

	struct count count = { .pid = strtoull(argv[1], NULL, 10), .calls = strtoull(argv[2], NULL, 10) };
	count.seen = calloc(count.calls / 8 + 1, STORM_THREADS);
	int rc = count.seen ? 0 : error_no_memory(&err);
	for (int i = 3; count.seen && i < argc && rc == 0; i++)
		rc = count_file(&count, argv[i], &err);
	free(count.seen);
	if (rc < 0) {
		fprintf(stderr, "count: %s\n", err.text);
		return 1;
	}
	printf("{\"samples\": %" PRIu64 ", \"of_pid\": %" PRIu64 ", \"mappings\": %" PRIu64 ", \"numbered\": %" PRIu64
	       ", \"lost\": %" PRIu64 "}\n",
	       count.samples, count.of_pid, count.mappings, count.numbered,
	       max_u64(count.lost_records, count.lost_samples));
	return 0;
}
