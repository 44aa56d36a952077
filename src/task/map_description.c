#include "task/map_description.h"

static uint64_t end_of(uint64_t start, uint64_t length)
{
	return start + min_u64(length, UINT64_MAX - start);
}

static void describe_mmap(const struct perf_event_header *record, struct map_description *out)
{
	const bool is_mmap2 = record->type == PERF_RECORD_MMAP2;
	const struct record_mmap *map = (const void *)record;

	out->path = record_string(record, is_mmap2 ? sizeof(struct record_mmap2) : sizeof(*map));
	if (!out->path)
		return;
	out->start = map->start;
	out->end = end_of(map->start, map->length);
	out->file_offset = map->file_offset;
	if (is_mmap2) {
		const struct record_mmap2 *map2 = (const void *)record;

		out->file = map2->file;
		out->protection = map2->protection;
		out->flags = map2->flags;
	} else {
		out->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
}

static void describe_ksymbol(const struct perf_event_header *record, struct map_description *out)
{
	const struct record_ksymbol *symbol = (const void *)record;

	out->path = record_string(record, sizeof(*symbol));
	if (!out->path)
		return;
	out->start = symbol->address;
	out->end = end_of(symbol->address, symbol->length);
	out->flags = symbol->type;
	out->misc = 0;
}

/* A record can have the flag and yet an inode (see record_drop_foreign_flag()). Most inodes look like no build id. */
static bool may_be_build_id(const union mapped_file_id *file)
{
	static const uint8_t zeros[BUILD_ID_MAX_BYTES];
	const size_t size = file->build_id_size;

	return size && size <= BUILD_ID_MAX_BYTES && memcmp(file->reserved, zeros, sizeof(file->reserved)) == 0 &&
	       memcmp(file->build_id + size, zeros, BUILD_ID_MAX_BYTES - size) == 0;
}

bool map_describe(const struct perf_event_header *record, struct map_description *out)
{
	*out = (struct map_description){ .record_type = (uint16_t)record->type, .misc = record->misc };
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		describe_mmap(record, out);
	else if (record->type == PERF_RECORD_KSYMBOL)
		describe_ksymbol(record, out);
	if (!may_be_build_id(&out->file))
		out->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	return out->path && out->start < out->end;
}
