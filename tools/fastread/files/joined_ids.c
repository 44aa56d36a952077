#include "fastread/files/joined_ids.h"

#include "symbol/elf_file.h"
#include "task/proc/mapped_file.h"
#include "task/state/map_set.h"
#include "task/task_records.h"

#include <stdlib.h>

struct joined_path {
	struct build_id id; /* of size 0 once it has stood for a second binary, or for an unknown one */
};

void joined_ids_free(struct joined_ids *ids)
{
	dictionary_free_with_values(&ids->paths, free);
	dictionary_free(&ids->known_entries);
	buf_free(&ids->entries);
	identify_free(&ids->identify);
}

static void note_path(struct joined_ids *ids, const char *path, const struct build_id *id)
{
	struct dictionary_entry *entry = dictionary_add(&ids->paths, path, strlen(path));
	struct joined_path *known = entry ? entry->pointer : NULL;

	if (known) {
		if (!build_id_matches(&known->id, id))
			known->id = (struct build_id){ 0 };
		return;
	}
	known = entry ? malloc(sizeof(*known)) : NULL;
	if (known) {
		known->id = *id;
		entry->pointer = known;
	}
	ids->failed |= !known;
}

static void write_id(uint8_t *copy, const struct binary_id *id, bool swapped)
{
	const uint16_t flag = PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct perf_event_header header;

	memcpy(&header, copy, sizeof(header));
	header.misc |= swapped ? __builtin_bswap16(flag) : flag;
	memcpy(copy, &header, sizeof(header));
	memcpy(copy + offsetof(struct record_mmap2, file), &id->file, sizeof(id->file));
}

void joined_ids_add_record(struct joined_ids *ids, const struct recording *recording, const struct data_record *record,
			   uint8_t *copy)
{
	struct map_description map;
	struct build_id id = { 0 };

	if (record->header->type != PERF_RECORD_MMAP2 || is_kernel_record(record->header) ||
	    !map_describe(record->header, &map) || !is_file_path(map.path))
		return;
	if (identify_is_behind(&ids->identify, recording))
		identify_follow(&ids->identify, recording);

	const struct task_mapping mapping = { .start = map.start,
					      .end = map.end,
					      .path = map.path,
					      .file = map.file,
					      .has_build_id = map.misc & PERF_RECORD_MISC_MMAP_BUILD_ID };
	if (mapping.has_build_id || identify_listed(&ids->identify, map.path)) {
		const uint32_t pid = ((const struct record_mmap2 *)record->header)->pid;
		const struct identity found = identify_file(&ids->identify, &mapping, pid, record->sample.time_ns);

		if (found.id.has_build_id && build_id_from_record(&found.id.file, &id))
			write_id(copy, &found.id, recording->info->swapped);
	}
	if (!(map.misc & PERF_RECORD_MISC_MMAP_DATA))
		note_path(ids, map.path, &id);
	ids->failed |= ids->identify.failed;
}

static bool is_of_guest(const struct data_build_id *listed)
{
	return listed->cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL || listed->cpu_mode == PERF_RECORD_MISC_GUEST_USER;
}

void joined_ids_add_feature(struct joined_ids *ids, const struct data_info *info)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_BUILD_ID);
	struct data_build_id listed;

	for (const uint8_t *start = cursor.at; data_info_next_build_id(&cursor, &listed); start = cursor.at) {
		const size_t known = ids->known_entries.count, size = (size_t)(cursor.at - start);
		struct build_id id = { .size = listed.size };

		memcpy(id.bytes, listed.id, id.size);
		if (!is_of_guest(&listed))
			note_path(ids, listed.path, &id);
		if (dictionary_add(&ids->known_entries, start, size) && ids->known_entries.count > known)
			buf_append(&ids->entries, start, size);
	}
	ids->failed |= ids->known_entries.failed || ids->entries.failed;
}

void joined_ids_write(const struct joined_ids *ids, bool swapped, struct buf *out)
{
	struct data_cursor cursor = { .at = ids->entries.data, .left = ids->entries.size, .swapped = swapped };
	struct data_build_id listed;

	for (const uint8_t *start = cursor.at; data_info_next_build_id(&cursor, &listed); start = cursor.at) {
		const struct dictionary_entry *entry = dictionary_find(&ids->paths, listed.path, strlen(listed.path));
		const struct joined_path *path = entry ? entry->pointer : NULL;

		if (is_of_guest(&listed) || (path && path->id.size))
			buf_append(out, start, (size_t)(cursor.at - start));
	}
}
