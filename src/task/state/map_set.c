#include "task/state/map_set.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

/* What one record said, apart from its range. The pieces of a split mapping share it, and so do copies of a set. */
struct map_source {
	uint64_t serial, added_ns;
	union mapped_file_id file;
	uint32_t references;
	uint32_t protection, flags;
	uint16_t record_type, misc;
	char path[];
};

struct map_entry {
	uint64_t start, end, file_offset;
	struct map_source *source;
};

struct map_set {
	size_t references, count, capacity;
	struct map_entry entries[];
};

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

bool map_describe(const struct perf_event_header *record, struct map_description *out)
{
	*out = (struct map_description){ .record_type = (uint16_t)record->type, .misc = record->misc };
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		describe_mmap(record, out);
	else if (record->type == PERF_RECORD_KSYMBOL)
		describe_ksymbol(record, out);
	if ((out->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) && out->file.build_id_size > BUILD_ID_MAX_BYTES)
		return false;
	return out->path && out->start < out->end;
}

static struct map_source *source_create(struct map_pool *pool, const struct map_description *map)
{
	const size_t length = strnlen(map->path, PATH_MAX - 1);
	struct map_source *source = malloc(sizeof(*source) + length + 1);

	if (!source)
		return NULL;
	*source = (struct map_source){ .serial = pool->serial++,
				       .added_ns = pool->now_ns,
				       .file = map->file,
				       .references = 1,
				       .protection = map->protection,
				       .flags = map->flags,
				       .record_type = map->record_type,
				       .misc = map->misc };
	memcpy(source->path, map->path, length);
	source->path[length] = 0;
	pool->bytes += sizeof(*source) + length;
	return source;
}

static void source_release(struct map_pool *pool, struct map_source *source)
{
	if (--source->references)
		return;
	pool->bytes -= sizeof(*source) + strlen(source->path);
	free(source);
}

static size_t set_bytes(size_t capacity)
{
	return sizeof(struct map_set) + capacity * sizeof(struct map_entry);
}

struct map_set *map_set_share(struct map_set *set)
{
	if (set)
		set->references++;
	return set;
}

void map_set_release(struct map_pool *pool, struct map_set **set)
{
	struct map_set *old = *set;

	*set = NULL;
	if (!old || --old->references)
		return;
	for (size_t i = 0; i < old->count; i++)
		source_release(pool, old->entries[i].source);
	pool->bytes -= set_bytes(old->capacity);
	free(old);
}

/* Makes *set the caller's alone, with room for `extra` more entries. */
static int own(struct map_pool *pool, struct map_set **set, size_t extra)
{
	const struct map_set *old = *set;
	const size_t count = old ? old->count : 0;

	if (old && old->references == 1 && count + extra <= old->capacity)
		return 0;

	const size_t capacity = count + count / 2 + extra + 4;
	struct map_set *copy = malloc(set_bytes(capacity));
	if (!copy)
		return -ENOMEM;
	*copy = (struct map_set){ .references = 1, .count = count, .capacity = capacity };
	for (size_t i = 0; i < count; i++) {
		copy->entries[i] = old->entries[i];
		copy->entries[i].source->references++;
	}
	pool->bytes += set_bytes(capacity);
	map_set_release(pool, set);
	*set = copy;
	return 0;
}

/* The index of the first entry that ends above the address; the count if there is none. */
static size_t first_ending_above(const struct map_set *set, uint64_t address)
{
	size_t low = 0;
	size_t count = set->count;

	if (!count)
		return 0;
	while (count > 1) {
		const size_t half = count / 2;

		low += set->entries[low + half - 1].end <= address ? half : 0;
		count -= half;
	}
	return low + (set->entries[low].end <= address);
}

/* Puts `count` entries, whose references the set takes over, in place of those from first up to last. */
static void splice(struct map_pool *pool, struct map_set *set, size_t first, size_t last,
		   const struct map_entry *entries, size_t count)
{
	for (size_t i = first; i < last; i++)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow reference counts */
		source_release(pool, set->entries[i].source);
	if (first + count != last)
		memmove(&set->entries[first + count], &set->entries[last], (set->count - last) * sizeof(*entries));
	for (size_t i = 0; i < count; i++)
		set->entries[first + i] = entries[i];
	set->count = set->count - (last - first) + count;
}

static bool is_file(const struct map_source *source)
{
	return source->path[0] == '/' && source->path[1] != '/';
}

/* Higher for a mapping that samples are more likely to need: code before data, files before the rest, then newer. */
static uint64_t worth_of(const struct map_source *source)
{
	const bool is_code = !(source->misc & PERF_RECORD_MISC_MMAP_DATA);

	return (uint64_t)is_code << 62 | (uint64_t)is_file(source) << 61 | source->serial;
}

static size_t count_worth_less(const struct map_set *set, uint64_t worth)
{
	size_t count = 0;

	for (size_t i = 0; i < set->count; i++)
		count += worth_of(set->entries[i].source) < worth;
	return count;
}

/* No record tells of munmap, so a set can only be kept small by guessing. Drops a quarter, to do so rarely. */
static void thin_out(struct map_pool *pool, struct map_set *set)
{
	uint64_t bar = 0;
	size_t kept = 0;

	for (uint64_t bit = UINT64_C(1) << 62; bit; bit /= 2)
		if (count_worth_less(set, bar | bit) < set->count / 4)
			bar |= bit;
	for (size_t i = 0; i < set->count; i++) {
		if (worth_of(set->entries[i].source) > bar)
			set->entries[kept++] = set->entries[i];
		else
			source_release(pool, set->entries[i].source);
	}
	pool->forgotten += set->count - kept;
	set->count = kept;
}

static void overlay(struct map_pool *pool, struct map_set *set, struct map_entry added, enum map_overlap overlap)
{
	const size_t first = first_ending_above(set, added.start);
	struct map_entry pieces[3];
	size_t count = 0;
	size_t last = first;

	while (last < set->count && set->entries[last].start < added.end)
		last++;
	if (first < last && set->entries[first].start < added.start) {
		struct map_entry head = set->entries[first];

		head.end = added.start;
		head.source->references++;
		pieces[count++] = head;
	}
	pieces[count++] = added;
	if (first < last && set->entries[last - 1].end > added.end && overlap == MAP_KEEP_BOTH_ENDS) {
		struct map_entry tail = set->entries[last - 1];

		tail.file_offset += added.end - tail.start;
		tail.start = added.end;
		tail.source->references++;
		pieces[count++] = tail;
	}
	splice(pool, set, first, last, pieces, count);
}

int map_set_add(struct map_pool *pool, struct map_set **set, const struct map_description *map,
		enum map_overlap overlap)
{
	if (own(pool, set, 2) < 0)
		return -ENOMEM;

	struct map_source *source = source_create(pool, map);
	if (!source)
		return -ENOMEM;
	overlay(pool, *set, (struct map_entry){ map->start, map->end, map->file_offset, source }, overlap);
	if ((*set)->count > pool->set_limit)
		thin_out(pool, *set);
	return 0;
}

static int remove_entry(struct map_pool *pool, struct map_set **set, size_t index)
{
	if (own(pool, set, 0) < 0)
		return -ENOMEM;
	splice(pool, *set, index, index + 1, NULL, 0);
	return 0;
}

static const struct map_entry *entry_at(const struct map_set *set, uint64_t address)
{
	if (!set)
		return NULL;

	const size_t index = first_ending_above(set, address);
	return index < set->count && set->entries[index].start <= address ? &set->entries[index] : NULL;
}

int map_set_remove_at(struct map_pool *pool, struct map_set **set, uint64_t address)
{
	const struct map_entry *entry = entry_at(*set, address);

	return entry ? remove_entry(pool, set, (size_t)(entry - (*set)->entries)) : 0;
}

int map_set_remove_path(struct map_pool *pool, struct map_set **set, const char *path)
{
	for (size_t i = 0; *set && i < (*set)->count; i++)
		if (strcmp((*set)->entries[i].source->path, path) == 0)
			return remove_entry(pool, set, i);
	return 0;
}

bool map_set_find(const struct map_set *set, uint64_t address, struct task_mapping *out)
{
	const struct map_entry *entry = entry_at(set, address);

	if (!entry)
		return false;

	const struct map_source *source = entry->source;
	*out = (struct task_mapping){ .start = entry->start,
				      .end = entry->end,
				      .file_offset = entry->file_offset,
				      .path = source->path,
				      .file = source->file,
				      .has_build_id = source->misc & PERF_RECORD_MISC_MMAP_BUILD_ID,
				      .executable = !(source->misc & PERF_RECORD_MISC_MMAP_DATA),
				      .is_symbol = source->record_type == PERF_RECORD_KSYMBOL };
	return true;
}

bool map_set_has_newer(const struct map_set *set, const struct map_description *map, uint64_t time_ns)
{
	for (size_t i = set ? first_ending_above(set, map->start) : 0;
	     set && i < set->count && set->entries[i].start < map->end; i++)
		if (set->entries[i].source->added_ns > time_ns)
			return true;
	return false;
}

static int emit_cover(uint64_t start, uint64_t end, uint32_t pid, const struct record_sink *sink)
{
	const struct record_mmap2 map = {
		.header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA },
		.pid = pid,
		.tid = pid,
		.start = start,
		.length = end - start,
		.flags = MAP_PRIVATE,
	};

	return start < end ? record_emit(sink, &map.header, sizeof(map), "//anon") : 0;
}

/* Covers the parts of a range that the set leaves free. */
static int cover_gaps(const struct map_set *set, uint64_t start, uint64_t end, uint32_t pid,
		      const struct record_sink *sink)
{
	int rc = 0;

	for (size_t i = set ? first_ending_above(set, start) : 0;
	     set && i < set->count && set->entries[i].start < end && rc == 0; i++) {
		rc = emit_cover(start, set->entries[i].start, pid, sink);
		start = set->entries[i].end;
	}
	return rc ? rc : emit_cover(start, end, pid, sink);
}

int map_set_emit_covers(const struct map_set *old, const struct map_set *current, uint32_t pid,
			const struct record_sink *sink)
{
	uint64_t start = 0, end = 0;
	int rc = 0;

	for (size_t i = 0; old && i < old->count && rc == 0; i++) {
		const struct map_entry *entry = &old->entries[i];

		if (!is_file(entry->source))
			continue;
		if (entry->start != end) {
			rc = cover_gaps(current, start, end, pid, sink);
			start = entry->start;
		}
		end = entry->end;
	}
	return rc ? rc : cover_gaps(current, start, end, pid, sink);
}

static int emit_entry(const struct map_entry *entry, uint32_t pid, uint32_t tid, const struct record_sink *sink)
{
	const struct map_source *source = entry->source;
	const struct perf_event_header header = { .type = source->record_type, .misc = source->misc };

	if (header.type == PERF_RECORD_KSYMBOL) {
		const struct record_ksymbol symbol = { .header = header,
						       .address = entry->start,
						       .length = (uint32_t)(entry->end - entry->start),
						       .type = (uint16_t)source->flags };
		return record_emit(sink, &symbol.header, sizeof(symbol), source->path);
	}

	/* An MMAP is the start of an MMAP2. */
	const struct record_mmap2 map = { .header = header,
					  .pid = pid,
					  .tid = tid,
					  .start = entry->start,
					  .length = entry->end - entry->start,
					  .file_offset = entry->file_offset,
					  .file = source->file,
					  .protection = source->protection,
					  .flags = source->flags };
	return record_emit(sink, &map.header,
			   header.type == PERF_RECORD_MMAP2 ? sizeof(map) : sizeof(struct record_mmap), source->path);
}

int map_set_emit(const struct map_set *set, uint32_t pid, uint32_t tid, const struct record_sink *sink)
{
	int rc = 0;

	for (size_t i = 0; set && i < set->count && rc == 0; i++)
		rc = emit_entry(&set->entries[i], pid, tid, sink);
	return rc;
}
