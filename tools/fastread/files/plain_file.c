#include "fastread/files/plain_file.h"

#include "base/system/file.h"
#include "io/read/swap.h"

#include <errno.h>
#include <unistd.h>

#define WRITE_BYTES (256 * KIB)
#define COMMON_ATTR_BYTES 128 /* those of Linux 5.13 to 6.2 */

int plain_file_open(struct plain_file *file, const char *path, struct error *err)
{
	*file = (struct plain_file){ 0 };
	return output_file_open(&file->output, path, "unpack", err);
}

void plain_file_close(struct plain_file *file)
{
	output_file_close(&file->output);
	buf_free(&file->pending);
}

static void flush(struct plain_file *file)
{
	if (!file->code)
		file->code = file_write_all(file->output.fd, file->pending.data, file->pending.size);
	buf_truncate(&file->pending, 0);
}

uint8_t *plain_file_add(struct plain_file *file, const void *record, size_t size)
{
	if (file->pending.size >= WRITE_BYTES)
		flush(file);
	buf_append(&file->pending, record, size);
	file->size += size;
	if (file->pending.failed && !file->code)
		file->code = -ENOMEM;
	return file->code ? NULL : file->pending.data + file->pending.size - size;
}

static void add_u64(struct plain_file *file, uint64_t value)
{
	const uint64_t stored = file->swapped ? __builtin_bswap64(value) : value;

	plain_file_add(file, &stored, sizeof(stored));
}

static void add_zeros(struct plain_file *file, size_t size)
{
	while (size--)
		plain_file_add(file, "", 1);
}

/* perf refuses attributes longer than its own, so the newer fields stay only if they are not zero. */
static size_t needed_attr_size(const struct buf *attr)
{
	size_t size = attr->size;

	while (size > COMMON_ATTR_BYTES && !attr->data[size - 1])
		size--;
	return align_up(size, 8);
}

static void add_attr(struct plain_file *file, const struct buf *attr, size_t size)
{
	const uint32_t stored_size = file->swapped ? __builtin_bswap32((uint32_t)size) : (uint32_t)size;
	uint8_t *copy = plain_file_add(file, attr->data, min_u64(attr->size, size));

	if (copy)
		memcpy(copy + offsetof(struct perf_event_attr, size), &stored_size, sizeof(stored_size));
	add_zeros(file, sub_or_zero(size, attr->size));
}

void plain_file_begin(struct plain_file *file, const struct data_info *info)
{
	struct file_header *header = &file->header;
	uint64_t ids_offset = sizeof(*header);
	size_t attr_size = 0;

	file->swapped = info->swapped;
	add_zeros(file, sizeof(*header));
	for (uint32_t i = 0; i < info->event_count; i++) {
		plain_file_add(file, info->events[i]->stored_ids.data, info->events[i]->stored_ids.size);
		attr_size = max_u64(attr_size, needed_attr_size(&info->events[i]->stored_attr));
	}
	*header = (struct file_header){ .magic = PERF_MAGIC,
					.size = sizeof(*header),
					.attr_size = attr_size + sizeof(struct file_section),
					.attrs.offset = file->size };
	for (uint32_t i = 0; i < info->event_count; i++) {
		const struct data_event *event = info->events[i];

		add_attr(file, &event->stored_attr, attr_size);
		add_u64(file, ids_offset);
		add_u64(file, event->stored_ids.size);
		ids_offset += event->stored_ids.size;
	}
	header->attrs.size = file->size - header->attrs.offset;
	header->data.offset = file->size;
}

/* Readers take a file whose records have size 0 for that of a killed recorder. */
static void end_records(struct plain_file *file)
{
	struct perf_event_header marker = { .type = RECORD_FINISHED_ROUND, .size = sizeof(marker) };

	if (file->swapped)
		swap_record_header(&marker);
	if (file->size == file->header.data.offset)
		plain_file_add(file, &marker, sizeof(marker));
	file->header.data.size = file->size - file->header.data.offset;
}

static void add_features(struct plain_file *file, const struct data_info *info)
{
	struct file_note note = info->note;
	uint64_t offset = file->size + (info->has_note ? sizeof(note) : 0);

	for (size_t i = 0; i < DATA_FEATURE_COUNT; i++)
		offset += info->has_feature[i] ? sizeof(struct file_section) : 0;
	for (size_t i = 0; i < DATA_FEATURE_COUNT; i++) {
		if (!info->has_feature[i])
			continue;
		file->header.features[i / 64] |= UINT64_C(1) << i % 64;
		add_u64(file, offset);
		add_u64(file, info->features[i].size);
		offset += info->features[i].size;
	}
	if (file->swapped)
		swap_note(&note);
	if (info->has_note)
		plain_file_add(file, &note, sizeof(note));
	for (size_t i = 0; i < DATA_FEATURE_COUNT; i++) {
		if (info->has_feature[i])
			plain_file_add(file, info->features[i].data, info->features[i].size);
	}
}

static void rewrite_header(struct plain_file *file)
{
	flush(file);
	if (!file->code && lseek(file->output.fd, 0, SEEK_SET) < 0)
		file->code = -errno;
	for (size_t at = 0; at < sizeof(file->header); at += 8)
		add_u64(file, load_u64((const uint8_t *)&file->header + at));
	flush(file);
}

int plain_file_finish(struct plain_file *file, const struct data_info *info, struct error *err)
{
	end_records(file);
	add_features(file, info);
	rewrite_header(file);
	return output_file_finish(&file->output, file->code, err);
}
