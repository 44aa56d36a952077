#include "io/write/perf_data.h"

#include "base/time/clock.h"
#include "io/write/layouts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* Early in a boot the kernel has no random numbers, and then the time tells runs apart. */
uint64_t perf_data_choose_run_id(void)
{
	uint64_t id;

	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != (ssize_t)sizeof(id))
		id = clock_now_ns(CLOCK_REALTIME) * GOLDEN_RATIO + (uint64_t)getpid();
	return id ? id : 1;
}

struct file_note perf_data_note(const struct perf_data *data, const struct file_note *figures, enum write_step step)
{
	struct file_note note = *figures;

	memcpy(note.magic, FILE_NOTE_MAGIC, sizeof(note.magic));
	note.version = FILE_NOTE_VERSION;
	note.size = sizeof(note);
	note.flags = step >= STEP_ROTATE ? FILE_NOTE_CLOSED : 0;
	note.run_id = data->config.run_id;
	note.run_flags = step == STEP_FINISH ? RUN_ENDS_HERE : 0;
	return note;
}

void perf_data_describe_compression(struct perf_data *data, uint64_t ratio, uint64_t largest_piece)
{
	const struct compression_feature body = {
		.type = COMPRESSION_ZSTD,
		.level = (uint32_t)data->config.level,
		.ratio = (uint32_t)ratio,
		.output_bytes = (uint32_t)align_up(max_u64(largest_piece, 1), 4096),
	};

	if (data->config.level)
		buf_append(features_begin(&data->features, FEATURE_COMPRESSED), &body, sizeof(body));
}

void perf_data_describe_new_file(struct perf_data *data)
{
	const struct perf_data_config *config = &data->config;

	data->features.present &= ~(1U << FEATURE_SAMPLE_TIME);
	perf_data_describe_compression(data, 0, config->batch_bytes);
	header_add_clock(config->header_info->events[0].attr, record_clock_now(config->clock), &data->features);
}

static int prepare(struct perf_data *data, struct error *err)
{
	header_add_features(data->config.header_info, &data->features);
	perf_data_describe_new_file(data);
	if (features_failed(&data->features) || uring_create(&data->uring, data->config.notifier) < 0)
		return error_no_memory(err);
	return data->layout->prepare(data, err);
}

int perf_data_create(struct perf_data **out, const struct perf_data_config *config, struct error *err)
{
	struct perf_data *data = calloc(1, sizeof(*data));

	if (!data)
		return error_no_memory(err);
	data->config = *config;
	data->layout = output_path_is_stream(config->output_path) ? &pipe_layout : &file_layout;
	data->fd = -1;
	if (prepare(data, err) < 0) {
		perf_data_destroy(data);
		return err->code;
	}
	*out = data;
	return 0;
}

void perf_data_destroy(struct perf_data *data)
{
	if (!data)
		return;
	uring_destroy(data->uring);
	features_free(&data->features);
	buf_free(&data->start);
	free(data);
}

uint64_t perf_data_live_bytes(const struct perf_data *data)
{
	return data->fd < 0 ? 0 : data->size;
}

uint64_t perf_data_saved_bytes(const struct perf_data *data)
{
	return data->saved_bytes;
}

uint64_t perf_data_streamed_bytes(const struct perf_data *data)
{
	return atomic_load_explicit(&data->streamed_bytes, memory_order_relaxed);
}

uint64_t perf_data_overhead(const struct perf_data *data)
{
	return data->layout->overhead(data);
}

static int explain_failure(const struct perf_data *data, int code, struct error *err)
{
	const char *remedy = "check the device, or choose another place with -o";

	if (code == -ENOMEM)
		return error_no_memory(err);
	if (code == -ENOSPC || code == -EDQUOT)
		remedy = "free some space, or cap the recording with --max-size or --switch-max-bytes";
	else if (code == -EFBIG)
		remedy = "raise `ulimit -f`, or rotate by size with --switch-output";
	else if (code == -EPIPE)
		remedy = "the reader has closed it; keep the reader running, or write to a file";
	return error_set(err, code, "cannot write %s: %s; %s", output_path_name(data->config.output_path),
			 strerror(-code), remedy);
}

void perf_data_advance(struct perf_data *data, const struct piece *pieces, size_t count, uint64_t written)
{
	struct boundary *boundaries = data->boundaries;

	for (size_t i = 0; i < count && pieces[i].size <= written; i++) {
		const uint64_t raw_bytes = pieces[i].note->raw_bytes - boundaries[0].note.raw_bytes;

		written -= pieces[i].size;
		data->saved_bytes += sub_or_zero(raw_bytes, pieces[i].size);
		data->size += pieces[i].size;
		data->largest_piece = max_u64(data->largest_piece, raw_bytes);
		memmove(boundaries + 1, boundaries, (KEPT_BOUNDARIES - 1) * sizeof(*boundaries));
		boundaries[0] = (struct boundary){ data->size, *pieces[i].note };
	}
}

static int end_file(struct perf_data *data, const struct file_note *note, struct file_report *report, struct error *err)
{
	*report = (struct file_report){ .bytes = data->size, .note = *note };
	data->fd = -1;
	data->published = false;
	data->largest_piece = 0;
	if (data->config.on_file_end)
		data->config.on_file_end(data->config.context, note->sequence);
	memset(data->boundaries, 0, sizeof(data->boundaries));

	const int rc = output_path_finish(data->config.output_path, report, err);
	if (rc == -ENOENT)
		*report->path = 0;
	return rc;
}

int perf_data_append(struct perf_data *data, const struct piece *pieces, size_t count, enum write_step step,
		     struct file_report *report, struct error *err)
{
	const struct file_note note = perf_data_note(data, pieces[count - 1].note, step);

	*report->path = 0;
	if (data->fd < 0)
		data->fd = output_path_begin(data->config.output_path, err);
	if (data->fd < 0)
		return err->code;

	int rc = data->layout->write(data, pieces, count, step);
	if (rc == 0 && !data->published) {
		if (output_path_publish(data->config.output_path, err) < 0) {
			data->fd = -1;
			return err->code;
		}
		data->published = true;
	}
	if (step == STEP_ROTATE)
		output_path_use_stamps(data->config.output_path);
	if (rc == 0 && step >= STEP_ROTATE)
		rc = data->layout->end(data, &note, step == STEP_FINISH);
	if (rc < 0) {
		if (data->published)
			end_file(data, data->layout->salvage(data), report, err);
		data->fd = -1;
		return explain_failure(data, rc, err);
	}
	if (step < STEP_ROTATE)
		return 0;
	rc = end_file(data, &note, report, err);
	report->followed = rc == 0 && step == STEP_ROTATE;
	return rc;
}
