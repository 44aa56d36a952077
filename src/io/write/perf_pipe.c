#include "io/write/layouts.h"

#include <errno.h>

#define SLICE_BYTES (128 * KIB)

/* The body of FEATURE_SAMPLE_TIME in a stream. Other readers stop after the two times. */
struct stream_note {
	uint64_t first_ns, last_ns;
	struct file_note note;
};

/* The last record of a stream. */
struct stream_ending {
	struct perf_event_header header;
	uint64_t feature;
	struct stream_note body;
};

/* The note in it tells a reader to expect another at the end. */
static int prepare(struct perf_data *data, struct error *err)
{
	static const struct file_note nothing_yet;
	const struct stream_note body = { .note = perf_data_note(data, &nothing_yet, STEP_CONTINUE) };

	buf_append(features_begin(&data->features, FEATURE_SAMPLE_TIME), &body, sizeof(body));
	if (features_failed(&data->features))
		return error_no_memory(err);
	return header_write_pipe_start(data->config.header_info, &data->features, &data->start, err);
}

static uint64_t overhead(const struct perf_data *data)
{
	return data->start.size + sizeof(struct stream_ending);
}

/* In slices, so that a reader that is slow can be told from one that has stopped. */
static int write_slices(struct perf_data *data, void *bytes, size_t size)
{
	int rc = 0;

	for (size_t at = 0; at < size && rc == 0; at += SLICE_BYTES) {
		struct iovec part = { (uint8_t *)bytes + at, min_u64(size - at, SLICE_BYTES) };
		struct write_request slice = { &part, 1, URING_AT_END, 0 };

		rc = uring_write(data->uring, data->fd, &slice, 1);
		atomic_fetch_add_explicit(&data->streamed_bytes, slice.written, memory_order_relaxed);
	}
	return rc;
}

static int write_start(struct perf_data *data)
{
	if (data->config.write_build_ids)
		data->config.write_build_ids(data->config.context, 0, false, &data->start);
	data->size = data->start.size;
	return data->start.failed ? -ENOMEM : write_slices(data, data->start.data, data->start.size);
}

static int write_pieces(struct perf_data *data, const struct piece *pieces, size_t count, enum write_step step)
{
	int rc = data->published ? 0 : write_start(data);

	(void)step;
	for (size_t i = 0; i < count && rc == 0; i++) {
		rc = write_slices(data, pieces[i].bytes, pieces[i].size);
		if (rc == 0)
			perf_data_advance(data, &pieces[i], 1, pieces[i].size);
	}
	return rc;
}

static int write_ending(struct perf_data *data, const struct file_note *note, bool last)
{
	struct stream_ending ending = { .header = { .type = RECORD_HEADER_FEATURE, .size = sizeof(ending) },
					.feature = FEATURE_SAMPLE_TIME,
					.body = { note->first_ns, note->last_ns, *note } };
	const int rc = write_slices(data, (uint8_t *)&ending, sizeof(ending));

	(void)last;
	data->size += rc == 0 ? sizeof(ending) : 0;
	return rc;
}

static const struct file_note *salvage(struct perf_data *data)
{
	return &data->boundaries[0].note;
}

const struct layout pipe_layout = { prepare, overhead, write_pieces, write_ending, salvage };
