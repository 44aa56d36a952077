#include "stress/check.h"

#include "base/time/clock.h"
#include "core/ring/ring.h"
#include "io/read/data_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

/* zstd alone gets frames of this size, straight from the cache, whatever the pipeline chooses for itself. */
#define FRAME_BYTES MIB

struct check {
	const struct options *options;
	struct account *read;
	struct findings findings;
	uint64_t newest_ns;
	uint64_t expected[RECORD_MAX_BYTES / 8];

	ZSTD_CCtx *zstd; /* NULL unless it is compared with */
	bool zstd_failed;
	size_t frame_size;
	uint8_t frame[FRAME_BYTES], packed[ZSTD_COMPRESSBOUND(FRAME_BYTES)];
};

static void compress_frame(struct check *check)
{
	const uint64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	const size_t size = ZSTD_compressCCtx(check->zstd, check->packed, sizeof(check->packed), check->frame,
					      check->frame_size, 1);

	check->findings.zstd_ns += clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	check->zstd_failed |= ZSTD_isError(size) != 0;
	check->frame_size = 0;
}

static void add_to_frame(struct check *check, const struct perf_event_header *record)
{
	if (check->frame_size + record->size > FRAME_BYTES)
		compress_frame(check);
	memcpy(check->frame + check->frame_size, record, record->size);
	check->frame_size += record->size;
}

static void check_sample(struct check *check, const struct data_record *record)
{
	struct findings *findings = &check->findings;
	const uint64_t ring = mix_ring_of(record->sample.id), time_ns = record->sample.time_ns;

	findings->records++;
	findings->record_bytes += record->header->size;
	findings->out_of_order += time_ns < check->newest_ns;
	check->newest_ns = max_u64(check->newest_ns, time_ns);
	if (ring >= check->options->rings) {
		findings->extra++;
		return;
	}

	const size_t size = mix_next(&check->options->mix, &check->read[ring].cursor, check->expected, false);
	check->expected[SAMPLE_TIME_OFFSET / 8] = time_ns;
	findings->altered += size != record->header->size || memcmp(check->expected, record->header, size) != 0;
	account_add_time(&check->read[ring], time_ns);
	if (check->zstd)
		add_to_frame(check, record->header);
}

static int check_file(struct check *check, const char *path, struct error *err)
{
	struct data_reader *reader;
	struct data_record record;
	int rc = data_reader_open(&reader, path, err);

	if (rc < 0)
		return rc;
	while ((rc = data_reader_next(reader, &record, err)) > 0)
		if (record.header->type == PERF_RECORD_SAMPLE)
			check_sample(check, &record);
	data_reader_close(reader);
	return rc;
}

static void settle_accounts(struct check *check, const struct account *written)
{
	for (size_t ring = 0; ring < check->options->rings; ring++) {
		const uint64_t wanted = written[ring].cursor.number, found = check->read[ring].cursor.number;

		check->findings.missing += sub_or_zero(wanted, found);
		check->findings.extra += sub_or_zero(found, wanted);
		check->findings.retimed_rings +=
			wanted == found && written[ring].times_hash != check->read[ring].times_hash;
	}
}

static int run_check(struct check *check, const struct account *written, const struct buf *paths, struct error *err)
{
	const char *names = buf_text(paths);

	check->read = accounts_create(check->options->rings);
	if (!check->read || (check->options->comparison == COMPARE_ZSTD && !(check->zstd = ZSTD_createCCtx())))
		return error_no_memory(err);
	for (const char *path = names; path < names + paths->size; path += strlen(path) + 1)
		if (check_file(check, path, err) < 0)
			return err->code;
	if (check->zstd)
		compress_frame(check);
	settle_accounts(check, written);
	return check->zstd_failed ? error_no_memory(err) : 0;
}

int check_files(const struct options *options, const struct account *written, const struct buf *paths,
		struct findings *out, struct error *err)
{
	struct check *check = calloc(1, sizeof(*check));

	if (!check)
		return error_no_memory(err);
	check->options = options;

	const int rc = run_check(check, written, paths, err);
	*out = check->findings;
	ZSTD_freeCCtx(check->zstd);
	free(check->read);
	free(check);
	return rc;
}
