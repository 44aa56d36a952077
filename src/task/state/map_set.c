#include "task/state/map_set.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A set is the root of a tree, under a type that keeps callers from its nodes. */
static const struct map_tree *tree_of(const struct map_set *set)
{
	return (const void *)set;
}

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

static struct map_source *source_create(struct map_pool *pool, const struct map_description *map)
{
	const size_t length = strnlen(map->path, PATH_MAX - 1);
	const bool is_code = !(map->misc & PERF_RECORD_MISC_MMAP_DATA);
	const bool is_file = map->path[0] == '/' && map->path[1] != '/';
	struct map_source *source = malloc(sizeof(*source) + length + 1);

	if (!source)
		return NULL;
	*source = (struct map_source){ .added_ns = pool->now_ns,
				       .worth = (uint64_t)is_code << 62 | (uint64_t)is_file << 61 | pool->serial++,
				       .file = map->file,
				       .attachment = pool->attachment,
				       .references = 1,
				       .protection = map->protection,
				       .flags = map->flags,
				       .record_type = map->record_type,
				       .misc = map->misc,
				       .is_file = is_file };
	memcpy(source->path, map->path, length);
	source->path[length] = 0;
	if (source->attachment)
		pool->store.hooks.retain(pool->store.hooks.context, source->attachment);
	pool->store.bytes += map_source_bytes(source);
	return source;
}

struct map_set *map_set_share(struct map_set *set)
{
	return (void *)map_tree_share((void *)set);
}

void map_set_release(struct map_pool *pool, struct map_set **set)
{
	map_tree_release(&pool->store, (void *)*set);
	*set = NULL;
}

/* A part of an entry, with a reference of its own to the source. */
static struct map_entry piece_of(const struct map_entry *entry, uint64_t start, uint64_t end)
{
	entry->source->references++;
	return (struct map_entry){ start, end, entry->file_offset + (start - entry->start), entry->source };
}

static struct map_tree *clear_range(struct map_store *store, struct map_tree *tree, const struct map_description *map,
				    enum map_overlap overlap)
{
	const struct map_entry *first = map_tree_next(tree, map->start);
	struct map_entry pieces[2];
	size_t count = 0;

	if (!first || first->start >= map->end)
		return tree;

	const struct map_entry *last = map_tree_find(tree, map->end - 1);
	if (first->start < map->start)
		pieces[count++] = piece_of(first, first->start, map->start);
	if (last && last->end > map->end && overlap == MAP_KEEP_BOTH_ENDS)
		pieces[count++] = piece_of(last, map->end, last->end);
	tree = map_tree_cut(store, tree, map->start, map->end);
	for (size_t i = 0; i < count; i++)
		tree = map_tree_insert(store, tree, &pieces[i]);
	return tree;
}

int map_set_add(struct map_pool *pool, struct map_set **set, const struct map_description *map,
		enum map_overlap overlap)
{
	struct map_store *store = &pool->store;

	if (map_tree_reserve(store, tree_of(*set)) < 0)
		return -ENOMEM;

	const struct map_entry added = { map->start, map->end, map->file_offset, source_create(pool, map) };
	if (!added.source)
		return -ENOMEM;

	struct map_tree *tree = clear_range(store, (void *)*set, map, overlap);
	/* Twice at most: when a mapping was split in a full set. */
	for (; map_tree_count(tree) >= pool->set_limit; pool->forgotten++) {
		const struct map_entry *least = map_tree_least_worth(tree);

		tree = map_tree_cut(store, tree, least->start, least->end);
	}
	*set = (void *)map_tree_insert(store, tree, &added);
	return 0;
}

int map_set_remove_at(struct map_pool *pool, struct map_set **set, uint64_t address)
{
	const struct map_entry *entry = map_tree_find(tree_of(*set), address);

	if (!entry)
		return 0;
	if (map_tree_reserve(&pool->store, tree_of(*set)) < 0)
		return -ENOMEM;
	*set = (void *)map_tree_cut(&pool->store, (void *)*set, entry->start, entry->end);
	return 0;
}

static struct task_mapping mapping_of(const struct map_entry *entry)
{
	const struct map_source *source = entry->source;

	return (struct task_mapping){ .start = entry->start,
				      .end = entry->end,
				      .file_offset = entry->file_offset,
				      .path = source->path,
				      .file = source->file,
				      .attachment = source->attachment,
				      .mapped_ns = source->added_ns,
				      .has_build_id = source->misc & PERF_RECORD_MISC_MMAP_BUILD_ID,
				      .executable = !(source->misc & PERF_RECORD_MISC_MMAP_DATA),
				      .is_symbol = source->record_type == PERF_RECORD_KSYMBOL };
}

bool map_set_find(const struct map_set *set, uint64_t address, struct task_mapping *out)
{
	const struct map_entry *entry = map_tree_find(tree_of(set), address);

	if (entry)
		*out = mapping_of(entry);
	return entry;
}

struct visitor {
	int (*visit)(void *context, const struct task_mapping *mapping);
	void *context;
};

static int visit_if_attached(void *context, const struct map_entry *entry)
{
	const struct visitor *visitor = context;
	const struct task_mapping mapping = mapping_of(entry);

	return mapping.attachment ? visitor->visit(visitor->context, &mapping) : 0;
}

int map_set_visit_attached(const struct map_set *set, int (*visit)(void *context, const struct task_mapping *mapping),
			   void *context)
{
	return map_tree_walk(tree_of(set), visit_if_attached, &(struct visitor){ visit, context });
}

bool map_set_has_newer(const struct map_set *set, const struct map_description *map, uint64_t time_ns)
{
	return map_tree_has_newer(tree_of(set), map->start, map->end, time_ns);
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

struct covering {
	const struct map_tree *current;
	uint32_t pid;
	const struct record_sink *sink;
	uint64_t start, end; /* a run of the old files that is yet to be covered */
};

/* Covers the parts of the run that the current set leaves free. */
static int cover_run(const struct covering *covering)
{
	int rc = 0;

	for (uint64_t start = covering->start; start < covering->end && rc == 0;) {
		const struct map_entry *next = map_tree_next(covering->current, start);
		const uint64_t end = next ? min_u64(next->start, covering->end) : covering->end;

		rc = emit_cover(start, end, covering->pid, covering->sink);
		start = next ? next->end : end;
	}
	return rc;
}

static int extend_run(void *context, uint64_t start, uint64_t end)
{
	struct covering *covering = context;
	int rc = 0;

	if (start != covering->end) {
		rc = cover_run(covering);
		covering->start = start;
	}
	covering->end = end;
	return rc;
}

int map_set_emit_covers(const struct map_set *old, const struct map_set *current, uint32_t pid,
			const struct record_sink *sink)
{
	struct covering covering = { .current = tree_of(current), .pid = pid, .sink = sink };
	const int rc = map_tree_walk_files(tree_of(old), extend_run, &covering);

	return rc ? rc : cover_run(&covering);
}

struct emission {
	uint32_t pid, tid;
	const struct record_sink *sink;
};

static int emit_entry(void *context, const struct map_entry *entry)
{
	const struct emission *to = context;
	const struct map_source *source = entry->source;
	const struct perf_event_header header = { .type = source->record_type, .misc = source->misc };

	if (header.type == PERF_RECORD_KSYMBOL) {
		const struct record_ksymbol symbol = { .header = header,
						       .address = entry->start,
						       .length = (uint32_t)(entry->end - entry->start),
						       .type = (uint16_t)source->flags };
		return record_emit(to->sink, &symbol.header, sizeof(symbol), source->path);
	}

	/* An MMAP is the start of an MMAP2. */
	const struct record_mmap2 map = { .header = header,
					  .pid = to->pid,
					  .tid = to->tid,
					  .start = entry->start,
					  .length = entry->end - entry->start,
					  .file_offset = entry->file_offset,
					  .file = source->file,
					  .protection = source->protection,
					  .flags = source->flags };
	return record_emit(to->sink, &map.header,
			   header.type == PERF_RECORD_MMAP2 ? sizeof(map) : sizeof(struct record_mmap), source->path);
}

int map_set_emit(const struct map_set *set, uint32_t pid, uint32_t tid, const struct record_sink *sink)
{
	return map_tree_walk(tree_of(set), emit_entry, &(struct emission){ pid, tid, sink });
}
