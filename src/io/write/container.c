#include "io/write/container.h"

#include "base/time/clock.h"
#include "io/write/uring.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define CHECKPOINT_MAX_BYTES \
	(2 * sizeof(struct perf_event_header) + FEATURE_LIMIT * sizeof(struct file_section) + sizeof(struct file_note))
#define KEPT_BOUNDARIES 4
#define STREAM_SLICE_BYTES (128 * KIB)

/* The end of a piece that is on disk in full. */
struct boundary {
	uint64_t offset;
	struct file_note note;
};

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

struct container {
	struct container_config config;
	bool stream;
	uint64_t run_id;
	struct uring *sink;
	struct features features;
	struct buf start;   /* all that precedes the data, less a file's header */
	size_t attrs_bytes; /* the part of `start` that is the same in every file */
	struct buf ending;
	uint64_t saved_bytes;
	_Atomic uint64_t streamed_bytes; /* relaxed on both sides: it orders nothing */

	/* The file being written. */
	int fd; /* -1 between files */
	bool published;
	struct file_header header;
	struct file_section early_bodies[FEATURE_LIMIT]; /* the copies before the data, for checkpoints to point at */
	uint32_t early_features;
	uint64_t size;
	uint64_t largest_chunk;
	struct boundary checkpoint;		     /* where the last one starts */
	uint64_t checkpoint_end;		     /* and ends */
	struct boundary boundaries[KEPT_BOUNDARIES]; /* the newest first */
};

/* Early in a boot the kernel has no random numbers, and then the time tells runs apart. */
static uint64_t choose_run_id(void)
{
	uint64_t id;

	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != (ssize_t)sizeof(id))
		id = clock_now_ns(CLOCK_REALTIME) * GOLDEN_RATIO + (uint64_t)getpid();
	return id ? id : 1;
}

/* The note to store with a file's figures, at a step that the file has reached. */
static struct file_note complete_note(const struct container *container, const struct file_note *figures,
				      enum container_step step)
{
	struct file_note note = *figures;

	memcpy(note.magic, FILE_NOTE_MAGIC, sizeof(note.magic));
	note.version = FILE_NOTE_VERSION;
	note.size = sizeof(note);
	note.flags = step >= CONTAINER_ROTATE ? FILE_NOTE_CLOSED : 0;
	note.run_id = container->run_id;
	note.run_flags = step == CONTAINER_FINISH ? RUN_ENDS_HERE : 0;
	return note;
}

static void describe_compression(struct container *container, uint64_t ratio, uint64_t largest_chunk)
{
	const struct compression_feature body = {
		.type = COMPRESSION_ZSTD,
		.level = (uint32_t)container->config.level,
		.ratio = (uint32_t)ratio,
		.output_bytes = (uint32_t)align_up(max_u64(largest_chunk, 1), 4096),
	};

	if (container->config.compressed)
		buf_append(features_begin(&container->features, FEATURE_COMPRESSED), &body, sizeof(body));
}

/* Sets the features that differ from file to file to what is known at a file's start. */
static void describe_new_file(struct container *container)
{
	const struct container_config *config = &container->config;

	container->features.present &= ~(1U << FEATURE_BUILD_ID | 1U << FEATURE_SAMPLE_TIME);
	describe_compression(container, 0, config->chunk_bytes);
	header_add_clock(config->header_info->events[0].attr, record_clock_now(config->clock), &container->features);
}

/* The note in it tells a reader to expect another at the end. */
static int prepare_stream_start(struct container *container, struct error *err)
{
	static const struct file_note nothing_yet;
	const struct stream_note body = { .note = complete_note(container, &nothing_yet, CONTAINER_CONTINUE) };

	buf_append(features_begin(&container->features, FEATURE_SAMPLE_TIME), &body, sizeof(body));
	if (features_failed(&container->features))
		return error_no_memory(err);
	return header_write_pipe_start(container->config.header_info, &container->features, &container->start, err);
}

static int prepare(struct container *container, struct error *err)
{
	const struct container_config *config = &container->config;

	if (uring_create(&container->sink, config->notifier) < 0)
		return error_no_memory(err);
	header_add_features(config->header_info, &container->features);
	describe_new_file(container);
	if (features_failed(&container->features))
		return error_no_memory(err);
	if (container->stream)
		return prepare_stream_start(container, err);
	container->header = (struct file_header){ .magic = PERF_MAGIC, .size = sizeof(container->header) };
	header_write_attrs(config->header_info, &container->header, &container->start);
	container->attrs_bytes = container->start.size;
	return container->start.failed ? error_no_memory(err) : 0;
}

int container_create(struct container **out, const struct container_config *config, struct error *err)
{
	struct container *container = calloc(1, sizeof(*container));

	if (!container)
		return error_no_memory(err);
	container->config = *config;
	container->stream = output_path_is_stream(config->output_path);
	container->run_id = choose_run_id();
	container->fd = -1;
	if (prepare(container, err) < 0) {
		container_destroy(container);
		return err->code;
	}
	*out = container;
	return 0;
}

void container_destroy(struct container *container)
{
	if (!container)
		return;
	uring_destroy(container->sink);
	features_free(&container->features);
	buf_free(&container->start);
	buf_free(&container->ending);
	free(container);
}

uint64_t container_live_bytes(const struct container *container)
{
	return container->fd < 0 ? 0 : container->size;
}

uint64_t container_saved_bytes(const struct container *container)
{
	return container->saved_bytes;
}

uint64_t container_streamed_bytes(const struct container *container)
{
	return atomic_load_explicit(&container->streamed_bytes, memory_order_relaxed);
}

/* perf's new mapping (see write_checkpoint()) starts on a page and is only as long as the file up to the data's end. */
static uint64_t least_data_offset(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE) + CHECKPOINT_MAX_BYTES;
}

uint64_t container_overhead(const struct container *container)
{
	if (container->stream)
		return container->start.size + sizeof(struct stream_ending);

	/* The last file's build ids stand in for the next one's. */
	uint64_t bodies = 0;
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++)
		bodies += container->features.bodies[feature].size;

	const uint64_t early_bodies = bodies - container->features.bodies[FEATURE_BUILD_ID].size;
	const uint64_t start = sizeof(struct file_header) + container->attrs_bytes + early_bodies;
	return max_u64(start, least_data_offset()) + 2 * CHECKPOINT_MAX_BYTES + bodies;
}

static int explain_failure(const struct container *container, int code, struct error *err)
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
	return error_set(err, code, "cannot write %s: %s; %s", output_path_name(container->config.output_path),
			 strerror(-code), remedy);
}

static int write_at(struct container *container, void *bytes, size_t size, uint64_t offset)
{
	uint64_t written;

	return uring_write(container->sink, container->fd, &(struct iovec){ bytes, size }, 1,
			   container->stream ? URING_AT_END : offset, &written);
}

/* Points the header at a feature table. One write within one page, so a kill cannot tear it. */
static int commit(struct container *container, uint64_t table_offset, uint32_t features)
{
	container->header.data.size = table_offset - container->header.data.offset;
	container->header.features[0] = features;
	return write_at(container, &container->header, sizeof(container->header), 0);
}

/* Appends the bodies of the present features to out, whose first byte has that offset in the file. */
static void lay_out_bodies(const struct features *features, struct buf *out, uint64_t offset,
			   struct file_section sections[FEATURE_LIMIT])
{
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct buf *body = &features->bodies[feature];

		if (!(features->present >> feature & 1))
			continue;
		sections[feature] = (struct file_section){ offset + out->size, body->size };
		buf_append(out, body->data, body->size);
	}
}

static size_t table_size(uint32_t features)
{
	return (size_t)__builtin_popcount(features) * sizeof(struct file_section);
}

/* Writes the table of the features and, after it, the note. */
static void write_table(uint8_t *to, uint32_t features, const struct file_section sections[FEATURE_LIMIT],
			const struct file_note *note)
{
	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (features >> feature & 1) {
			memcpy(to, &sections[feature], sizeof(*sections));
			to += sizeof(*sections);
		}
	}
	memcpy(to, note, sizeof(*note));
}

/*
 * Writes a filler record that holds a feature table, and makes the data end just after that record's header.
 *
 * perf maps the file anew on meeting a record that runs past the data, while the records that it has queued still point
 * into the old mapping. A second round marker in front, after the piece's own, makes it empty its queue first.
 */
static int write_checkpoint(struct container *container, const struct boundary *at)
{
	const uint32_t features = container->early_features | 1U << FEATURE_SAMPLE_TIME;
	const size_t body_size = table_size(features) + sizeof(struct file_note);
	const struct perf_event_header headers[] = {
		{ .type = RECORD_FINISHED_ROUND, .size = sizeof(headers[0]) },
		{ .type = RECORD_FILLER, .size = (uint16_t)(sizeof(headers[0]) + body_size) },
	};
	const uint64_t table_offset = at->offset + sizeof(headers);
	const struct file_note note = complete_note(container, &at->note, CONTAINER_CHECKPOINT);
	uint8_t bytes[CHECKPOINT_MAX_BYTES];

	/* The note's two times are laid out as that feature's body is. */
	container->early_bodies[FEATURE_SAMPLE_TIME] =
		(struct file_section){ table_offset + table_size(features) + offsetof(struct file_note, first_ns), 16 };
	memcpy(bytes, headers, sizeof(headers));
	write_table(bytes + sizeof(headers), features, container->early_bodies, &note);

	int rc = write_at(container, bytes, sizeof(headers) + body_size, at->offset);
	if (rc == 0)
		rc = commit(container, table_offset, features);
	if (rc < 0)
		return rc;
	container->checkpoint = *at;
	container->checkpoint_end = container->size = table_offset + body_size;
	return 0;
}

static int write_ending(struct container *container, const struct file_note *note, bool last)
{
	struct features *features = &container->features;
	struct buf *ending = &container->ending;
	struct file_section sections[FEATURE_LIMIT];
	const uint64_t data_bytes = max_u64(container->size - container->header.data.offset, 1);

	if (container->config.write_build_ids) {
		struct buf *body = features_begin(features, FEATURE_BUILD_ID);

		container->config.write_build_ids(container->config.context, note->sequence, last, body);
		if (!body->size)
			features->present &= ~(1U << FEATURE_BUILD_ID);
	}
	if (container->config.add_large_features && last && note->sequence == 0)
		container->config.add_large_features(features);
	buf_append_u64(features_begin(features, FEATURE_SAMPLE_TIME), note->first_ns);
	buf_append_u64(&features->bodies[FEATURE_SAMPLE_TIME], note->last_ns);
	describe_compression(container, (note->raw_bytes + data_bytes / 2) / data_bytes, container->largest_chunk);

	buf_truncate(ending, 0);
	buf_extend(ending, table_size(features->present) + sizeof(*note));
	lay_out_bodies(features, ending, container->size, sections);
	if (ending->failed || features_failed(features))
		return -ENOMEM;
	write_table(ending->data, features->present, sections, note);

	int rc = write_at(container, ending->data, ending->size, container->size);
	if (rc == 0)
		rc = commit(container, container->size, features->present);
	if (rc == 0)
		container->size += ending->size;
	return rc;
}

static int write_stream_ending(struct container *container, const struct file_note *note)
{
	struct stream_ending ending = { .header = { .type = RECORD_HEADER_FEATURE, .size = sizeof(ending) },
					.feature = FEATURE_SAMPLE_TIME,
					.body = { note->first_ns, note->last_ns, *note } };
	const int rc = write_at(container, &ending, sizeof(ending), container->size);

	if (rc == 0)
		container->size += sizeof(ending);
	return rc;
}

static int write_start(struct container *container)
{
	struct buf *start = &container->start;
	const uint64_t offset = container->stream ? 0 : sizeof(container->header);

	if (!container->stream) {
		describe_new_file(container);
		buf_truncate(start, container->attrs_bytes);
		lay_out_bodies(&container->features, start, offset, container->early_bodies);
		buf_pad(start, 8);
		buf_extend(start, sub_or_zero(least_data_offset(), offset + start->size));
		if (start->failed || features_failed(&container->features))
			return -ENOMEM;
	}
	container->early_features = container->features.present;
	container->header.data.offset = container->size = offset + start->size;
	container->largest_chunk = 0;
	memset(container->boundaries, 0, sizeof(container->boundaries));
	return write_at(container, start->data, start->size, offset);
}

/* In slices, so that a reader that is slow can be told from one that has stopped. */
static int write_to_stream(struct container *container, const struct piece *pieces, size_t count, uint64_t *written)
{
	*written = 0;
	for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
		for (size_t at = 0; at < piece->size; at += STREAM_SLICE_BYTES) {
			struct iovec slice = { piece->bytes + at, min_u64(piece->size - at, STREAM_SLICE_BYTES) };
			uint64_t taken;
			const int rc = uring_write(container->sink, container->fd, &slice, 1, URING_AT_END, &taken);

			*written += taken;
			atomic_fetch_add_explicit(&container->streamed_bytes, taken, memory_order_relaxed);
			if (rc < 0)
				return rc;
		}
	}
	return 0;
}

static int write_pieces(struct container *container, const struct piece *pieces, size_t count)
{
	struct boundary *boundaries = container->boundaries;
	struct iovec parts[CONTAINER_MAX_PIECES];
	uint64_t written;

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct iovec){ pieces[i].bytes, pieces[i].size };

	const int rc = container->stream
			       ? write_to_stream(container, pieces, count, &written)
			       : uring_write(container->sink, container->fd, parts, count, container->size, &written);
	for (size_t i = 0; i < count && pieces[i].size <= written; i++) {
		const uint64_t raw_bytes = pieces[i].note->raw_bytes - boundaries[0].note.raw_bytes;

		written -= pieces[i].size;
		container->saved_bytes += sub_or_zero(raw_bytes, pieces[i].size);
		container->size += pieces[i].size;
		container->largest_chunk = max_u64(container->largest_chunk, raw_bytes);
		memmove(boundaries + 1, boundaries, (KEPT_BOUNDARIES - 1) * sizeof(*boundaries));
		boundaries[0] = (struct boundary){ container->size, *pieces[i].note };
	}
	return rc;
}

static int write_step(struct container *container, const struct piece *pieces, size_t count, enum container_step step)
{
	int rc = container->published ? 0 : write_start(container);

	if (rc == 0)
		rc = write_pieces(container, pieces, count);
	if (rc < 0 || container->stream)
		return rc;
	/* A file without a checkpoint has nothing to fall back on, and perf takes empty data for a killed recording. */
	if (step == CONTAINER_CHECKPOINT || !container->published)
		return write_checkpoint(container, &container->boundaries[0]);
	return 0;
}

static int end_file(struct container *container, const struct file_note *note, struct file_report *report,
		    struct error *err)
{
	*report = (struct file_report){ .bytes = container->size, .note = *note };
	container->fd = -1;
	container->published = false;

	const int rc = output_path_finish(container->config.output_path, report, err);
	if (rc == -ENOENT)
		*report->path = 0;
	return rc;
}

/*
 * After a failed write, keeps what can be kept. A full disk has no room for a checkpoint after the last piece, so each
 * earlier try gives up one more piece and writes over it.
 */
static void salvage(struct container *container, struct file_report *report)
{
	struct error later_failure;

	if (container->stream) {
		end_file(container, &container->boundaries[0].note, report, &later_failure);
		return;
	}

	bool moved_on = false;
	for (size_t i = 0; i < KEPT_BOUNDARIES && !moved_on; i++)
		if (container->boundaries[i].offset >= container->checkpoint_end)
			moved_on = write_checkpoint(container, &container->boundaries[i]) == 0;
	if (ftruncate(container->fd, (off_t)container->checkpoint_end) == 0)
		container->size = container->checkpoint_end;
	end_file(container, &container->checkpoint.note, report, &later_failure);
}

int container_append(struct container *container, const struct piece *pieces, size_t count, enum container_step step,
		     struct file_report *report, struct error *err)
{
	const struct file_note note = complete_note(container, pieces[count - 1].note, step);

	*report->path = 0;
	if (container->fd < 0)
		container->fd = output_path_begin(container->config.output_path, err);
	if (container->fd < 0)
		return err->code;

	int rc = write_step(container, pieces, count, step);
	if (rc == 0 && !container->published) {
		if (output_path_publish(container->config.output_path, err) < 0) {
			container->fd = -1;
			return err->code;
		}
		container->published = true;
	}
	if (step == CONTAINER_ROTATE)
		output_path_use_stamps(container->config.output_path);
	if (rc == 0 && step >= CONTAINER_ROTATE)
		rc = container->stream ? write_stream_ending(container, &note)
				       : write_ending(container, &note, step == CONTAINER_FINISH);
	if (rc < 0) {
		if (container->published)
			salvage(container, report);
		container->fd = -1;
		return explain_failure(container, rc, err);
	}
	if (step < CONTAINER_ROTATE)
		return 0;
	rc = end_file(container, &note, report, err);
	report->followed = rc == 0 && step == CONTAINER_ROTATE;
	return rc;
}
