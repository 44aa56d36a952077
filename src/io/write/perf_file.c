#include "io/write/layouts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define WORTH_ALLOCATING_BYTES (256 * KIB)
#define CHECKPOINT_MAX_BYTES \
	(2 * sizeof(struct perf_event_header) + FEATURE_LIMIT * sizeof(struct file_section) + sizeof(struct file_note))

static int prepare(struct perf_data *data, struct error *err)
{
	data->file.header = (struct file_header){ .magic = PERF_MAGIC, .size = sizeof(data->file.header) };
	header_write_attrs(data->config.header_info, &data->file.header, &data->start);
	data->file.attrs_bytes = data->start.size;
	return data->start.failed ? error_no_memory(err) : 0;
}

/*
 * At a checkpoint, perf maps the file anew: from the page that it is on, for as many bytes as precede the data's end.
 * With this much in front of the data, that mapping always covers the checkpoint.
 */
static uint64_t least_data_offset(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE) + CHECKPOINT_MAX_BYTES;
}

static uint64_t overhead(const struct perf_data *data)
{
	uint64_t bodies = 0;

	for (size_t feature = 0; feature < FEATURE_LIMIT; feature++)
		bodies += feature == FEATURE_BUILD_ID ? 0 : data->features.bodies[feature].size;

	/* The last file's build ids stand in for the next one's. */
	const struct perf_file *file = &data->file;
	const uint64_t start = sizeof(struct file_header) + file->attrs_bytes + bodies + file->early_ids_bytes;
	return max_u64(start, least_data_offset()) + 2 * CHECKPOINT_MAX_BYTES + bodies +
	       max_u64(file->early_ids_bytes, file->last_ids_bytes);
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
 * Makes one chain of three writes: `first`, which may be empty; the tail, at its offset; and the header, pointing at
 * the feature table in the tail. The header lies within one page, so a kill cannot tear it.
 */
static int commit(struct perf_data *data, struct write_request *first, struct iovec tail, uint64_t tail_offset,
		  uint64_t table_offset, uint32_t features)
{
	struct iovec header = { &data->file.header, sizeof(data->file.header) };
	struct write_request chain[] = { *first, { &tail, 1, tail_offset, 0 }, { &header, 1, 0, 0 } };

	data->file.header.data.size = table_offset - data->file.header.data.offset;
	data->file.header.features[0] = features;

	const int rc = uring_write(data->uring, data->fd, chain, ARRAY_SIZE(chain));
	*first = chain[0];
	return rc;
}

/*
 * After `first`, writes a filler record that holds a feature table, and makes the data end just after its header.
 *
 * perf maps the file anew on meeting a record that runs past the data, while the records that it has queued still point
 * into the old mapping. A second round marker in front, after the piece's own, makes it empty its queue first.
 */
static int write_with_checkpoint(struct perf_data *data, struct write_request *first, const struct boundary *at)
{
	const uint32_t features = data->file.early_features | 1U << FEATURE_SAMPLE_TIME;
	const size_t body_size = table_size(features) + sizeof(struct file_note);
	const struct perf_event_header headers[] = {
		{ .type = RECORD_FINISHED_ROUND, .size = sizeof(headers[0]) },
		{ .type = RECORD_FILLER, .size = (uint16_t)(sizeof(headers[0]) + body_size) },
	};
	const uint64_t table_offset = at->offset + sizeof(headers);
	const struct file_note note = perf_data_note(data, &at->note, STEP_CHECKPOINT);
	uint8_t bytes[CHECKPOINT_MAX_BYTES];

	/* The note's two times are laid out as that feature's body is. */
	data->file.early_bodies[FEATURE_SAMPLE_TIME] =
		(struct file_section){ table_offset + table_size(features) + offsetof(struct file_note, first_ns), 16 };
	memcpy(bytes, headers, sizeof(headers));
	write_table(bytes + sizeof(headers), features, data->file.early_bodies, &note);

	const int rc = commit(data, first, (struct iovec){ bytes, sizeof(headers) + body_size }, at->offset,
			      table_offset, features);
	if (rc == 0) {
		data->file.checkpoint = *at;
		data->file.checkpoint_end = table_offset + body_size;
	}
	return rc;
}

static void describe_build_ids(struct perf_data *data, uint32_t sequence, bool finished)
{
	struct buf *body = features_begin(&data->features, FEATURE_BUILD_ID);

	if (data->config.write_build_ids)
		data->config.write_build_ids(data->config.context, sequence, finished, body);
	if (!body->size)
		data->features.present &= ~(1U << FEATURE_BUILD_ID);
	*(finished ? &data->file.last_ids_bytes : &data->file.early_ids_bytes) = body->size;
}

static int write_ending(struct perf_data *data, const struct file_note *note, bool last)
{
	struct features *features = &data->features;
	struct buf ending = { 0 };
	struct file_section sections[FEATURE_LIMIT];
	const uint64_t data_bytes = max_u64(data->size - data->file.header.data.offset, 1);

	describe_build_ids(data, note->sequence, true);
	if (data->config.add_large_features && last && note->sequence == 0)
		data->config.add_large_features(features);
	buf_append_u64(features_begin(features, FEATURE_SAMPLE_TIME), note->first_ns);
	buf_append_u64(&features->bodies[FEATURE_SAMPLE_TIME], note->last_ns);
	perf_data_describe_compression(data, (note->raw_bytes + data_bytes / 2) / data_bytes, data->largest_piece);

	buf_extend(&ending, table_size(features->present) + sizeof(*note));
	lay_out_bodies(features, &ending, data->size, sections);

	int rc = -ENOMEM;
	if (!ending.failed && !features_failed(features)) {
		write_table(ending.data, features->present, sections, note);
		rc = commit(data, &(struct write_request){ 0 }, (struct iovec){ ending.data, ending.size }, data->size,
			    data->size, features->present);
	}
	data->size += rc == 0 ? ending.size : 0;
	buf_free(&ending);
	return rc;
}

static int lay_out_start(struct perf_data *data, uint32_t sequence)
{
	struct buf *start = &data->start;

	perf_data_describe_new_file(data);
	describe_build_ids(data, sequence, false);
	buf_truncate(start, data->file.attrs_bytes);
	lay_out_bodies(&data->features, start, sizeof(data->file.header), data->file.early_bodies);
	buf_pad(start, 8);
	buf_extend(start, sub_or_zero(least_data_offset(), sizeof(data->file.header) + start->size));
	data->file.early_features = data->features.present;
	data->file.checkpoint_end = 0;
	data->file.header.data.offset = data->size = sizeof(data->file.header) + start->size;
	return start->failed || features_failed(&data->features) ? -ENOMEM : 0;
}

/* ext4 would reserve each block as it is written, which is a quarter of a write's cost. Others gain nothing by this. */
static void allocate_ahead(const struct perf_data *data, uint64_t bytes)
{
	struct statfs system;

	if (bytes >= WORTH_ALLOCATING_BYTES && fstatfs(data->fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC)
		fallocate(data->fd, FALLOC_FL_KEEP_SIZE, (off_t)data->size, (off_t)bytes);
}

static int write_pieces(struct perf_data *data, const struct piece *pieces, size_t count, enum write_step step)
{
	if (!data->published && lay_out_start(data, pieces[0].note->sequence) < 0)
		return -ENOMEM;

	struct iovec parts[1 + PERF_DATA_MAX_PIECES] = { { data->start.data, data->published ? 0 : data->start.size } };
	const size_t start_bytes = parts[0].iov_len;
	struct write_request request = { parts, 1 + count, data->size - start_bytes, 0 };
	struct boundary end = { data->size, *pieces[count - 1].note };

	for (size_t i = 0; i < count; i++) {
		parts[1 + i] = (struct iovec){ pieces[i].bytes, pieces[i].size };
		end.offset += pieces[i].size;
	}

	allocate_ahead(data, end.offset - data->size);
	/* A file without a checkpoint has nothing to fall back on, and perf takes empty data for a killed recording. */
	const int rc = step == STEP_CHECKPOINT || !data->published ? write_with_checkpoint(data, &request, &end)
								   : uring_write(data->uring, data->fd, &request, 1);
	perf_data_advance(data, pieces, count, sub_or_zero(request.written, start_bytes));
	data->size = rc == 0 ? max_u64(data->size, data->file.checkpoint_end) : data->size;
	return rc;
}

/* A full disk has no room for a checkpoint after the last piece, so each try gives up one more and writes over it. */
static const struct file_note *salvage(struct perf_data *data)
{
	for (const struct boundary *at = data->boundaries; at < data->boundaries + KEPT_BOUNDARIES; at++)
		if (at->offset >= data->file.checkpoint_end &&
		    write_with_checkpoint(data, &(struct write_request){ 0 }, at) == 0)
			break;
	if (ftruncate(data->fd, (off_t)data->file.checkpoint_end) == 0)
		data->size = data->file.checkpoint_end;
	return &data->file.checkpoint.note;
}

const struct layout file_layout = { prepare, overhead, write_pieces, write_ending, salvage };
