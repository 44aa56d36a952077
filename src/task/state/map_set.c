#include "task/state/map_set.h"

#include "task/mapping_path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RANK_SHIFT 60
#define EARLY_SHARE 8  /* a set's first mappings fill one part in this many of it */
#define RECENT_SHARE 4 /* and its latest ones */
#define SEARCHED_ENTRIES 16

/*
 * The order in which a full set drops mappings. Code starts as early or recent, and gets another rank when it is no
 * longer recent. A *rare* one then differs in size or path from the mapping that is being added: what comes and goes
 * in great numbers is mostly alike.
 */
enum rank {
	RANK_DATA,
	RANK_ANONYMOUS,
	RANK_RARE_ANONYMOUS,
	RANK_FILE,
	RANK_RARE_FILE,
	RANK_EARLY,
	RANK_SAMPLED,
	RANK_RECENT = MAP_WORTH_RECENT >> RANK_SHIFT,
};

/* A set is the root of a tree, under a type that keeps callers from its nodes. */
static const struct map_tree *tree_of(const struct map_set *set)
{
	return (const void *)set;
}

static bool is_code(const struct map_source *source)
{
	return !(source->misc & PERF_RECORD_MISC_MMAP_DATA);
}

/* Whether it is a kind of memory that programs move their code to, for its huge pages. */
static bool may_hold_moved_code(const char *path)
{
	static const char *const starts[] = { "//anon", "/anon_hugepage", "/SYSV", "[anon" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (strncmp(path, starts[i], strlen(starts[i])) == 0)
			return true;
	}
	return false;
}

/* Without a source if nothing of it is in the range. */
static struct map_piece clip(struct map_piece piece, uint64_t start, uint64_t end)
{
	start = max_u64(start, piece.start);
	end = min_u64(end, piece.end);
	if (start >= end)
		return (struct map_piece){ 0 };
	return (struct map_piece){ start, end, piece.file_offset + (start - piece.start), piece.source };
}

static struct map_piece whole_of(const struct map_entry *entry)
{
	return (struct map_piece){ entry->start, entry->end, entry->file_offset, entry->source };
}

static struct map_piece covered_by(const struct map_entry *entry)
{
	return clip(entry->source->covered, entry->start, entry->end);
}

static struct map_piece file_code_of(const struct map_entry *entry)
{
	const struct map_source *source = entry->source;

	return source->is_file && is_code(source) && !may_hold_moved_code(source->path) ? whole_of(entry)
											: covered_by(entry);
}

static bool continues(const struct map_piece *first, const struct map_piece *next)
{
	return next->start == first->end && next->file_offset == first->file_offset + (first->end - first->start) &&
	       memcmp(&next->source->file, &first->source->file, sizeof(first->source->file)) == 0 &&
	       strcmp(next->source->path, first->source->path) == 0;
}

/* The first run of a file's code in the range, also where that is covered already. The caller gets a reference. */
static struct map_piece find_file_code(const struct map_tree *tree, uint64_t start, uint64_t end)
{
	const struct map_entry *entry = map_tree_next(tree, start);
	struct map_piece run = { 0 };

	for (size_t i = 0; i < SEARCHED_ENTRIES && entry && entry->start < end; i++) {
		const struct map_piece piece = clip(file_code_of(entry), start, end);

		if (!run.source)
			run = piece;
		else if (piece.source && continues(&run, &piece))
			run.end = piece.end;
		entry = map_tree_next(tree, entry->end);
	}
	if (run.source)
		run.source->references++;
	return run;
}

static struct map_source *source_create(struct map_pool *pool, const struct map_description *map)
{
	const size_t length = strnlen(map->path, PATH_MAX - 1);
	struct map_source *source = malloc(sizeof(*source) + length + 1);

	if (!source)
		return NULL;
	*source = (struct map_source){ .added_ns = pool->now_ns,
				       .file = map->file,
				       .attachment = pool->attachment,
				       .references = 1,
				       .protection = map->protection,
				       .flags = map->flags,
				       .record_type = map->record_type,
				       .misc = map->misc,
				       .is_file = is_file_path(map->path) };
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
	return (struct map_entry){ start, end, entry->file_offset + (start - entry->start), entry->source,
				   entry->worth };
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

/* Of two with one rank, the older goes first. But of code without samples, what was mapped first tends to last. */
static uint64_t worth_of(struct map_pool *pool, enum rank rank)
{
	const uint64_t serial = pool->serial++;
	const bool keeps_older = rank > RANK_DATA && rank < RANK_SAMPLED;

	return (uint64_t)rank << RANK_SHIFT | (keeps_older ? (UINT64_C(1) << RANK_SHIFT) - 1 - serial : serial);
}

/* Makes it the newest of RANK_SAMPLED, and returns true, if it has samples that its worth does not count yet. */
static bool rank_if_sampled(struct map_pool *pool, struct map_tree **tree, const struct map_entry *entry)
{
	/* Relaxed, as is its partner task_mapping_note_sample(): it guards no data. */
	const uint8_t use = atomic_load_explicit(&entry->source->use, memory_order_relaxed);

	if (!is_code(entry->source) || use == MAP_UNSAMPLED ||
	    (use == MAP_SAMPLED_EARLIER && entry->worth >> RANK_SHIFT == RANK_SAMPLED))
		return false;
	atomic_store_explicit(&entry->source->use, MAP_SAMPLED_EARLIER, memory_order_relaxed);
	*tree = map_tree_set_worth(&pool->store, *tree, entry->start, worth_of(pool, RANK_SAMPLED));
	return true;
}

static struct map_tree *rank_oldest_recent(struct map_pool *pool, struct map_tree *tree,
					   const struct map_description *added)
{
	const struct map_entry *oldest = map_tree_least_worth(tree, true);
	const bool is_rare = oldest->end - oldest->start != added->end - added->start ||
			     strcmp(oldest->source->path, added->path) != 0;
	const enum rank common = oldest->source->is_file ? RANK_FILE : RANK_ANONYMOUS;
	const enum rank rare = oldest->source->is_file ? RANK_RARE_FILE : RANK_RARE_ANONYMOUS;

	if (rank_if_sampled(pool, &tree, oldest))
		return tree;
	return map_tree_set_worth(&pool->store, tree, oldest->start, worth_of(pool, is_rare ? rare : common));
}

static struct map_tree *drop_least(struct map_pool *pool, struct map_tree *tree)
{
	/* Workers may mark mappings as fast as they are ranked, so no mapping gets more than one turn. */
	for (size_t turns = map_tree_count(tree); turns && map_tree_reserve(&pool->store, tree) == 0; turns--) {
		if (!rank_if_sampled(pool, &tree, map_tree_least_worth(tree, false)))
			break;
	}

	const struct map_entry *least = map_tree_least_worth(tree, false);
	pool->forgotten++;
	return map_tree_cut(&pool->store, tree, least->start, least->end);
}

static enum rank first_rank(const struct map_pool *pool, const struct map_tree *tree, const struct map_source *source)
{
	if (!is_code(source))
		return RANK_DATA;
	return map_tree_count(tree) < pool->set_limit / EARLY_SHARE ? RANK_EARLY : RANK_RECENT;
}

int map_set_add(struct map_pool *pool, struct map_set **set, const struct map_description *map,
		enum map_overlap overlap)
{
	struct map_store *store = &pool->store;

	if (map_tree_reserve(store, tree_of(*set)) < 0)
		return -ENOMEM;

	struct map_source *source = source_create(pool, map);
	if (!source)
		return -ENOMEM;
	if (may_hold_moved_code(map->path))
		source->covered = find_file_code(tree_of(*set), map->start, map->end);

	struct map_tree *tree = clear_range(store, (void *)*set, map, overlap);
	/* Each loop runs twice at most: when a mapping was split. */
	for (int i = 0; i < 2 && tree && tree->recent_count >= pool->set_limit / RECENT_SHARE; i++)
		tree = rank_oldest_recent(pool, tree, map);
	while (tree && tree->count >= pool->set_limit)
		tree = drop_least(pool, tree);

	const struct map_entry added = { map->start, map->end, map->file_offset, source,
					 worth_of(pool, first_rank(pool, tree, source)) };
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

/* The part of the entry that holds the address: what covers a file's code, or what lies before or after that. */
static struct task_mapping mapping_of(const struct map_set *set, const struct map_entry *entry, uint64_t address)
{
	struct map_source *source = entry->source;
	const struct map_piece covered = covered_by(entry);
	const bool is_covered = covered.source && address >= covered.start && address < covered.end;
	struct map_piece piece = is_covered ? covered : whole_of(entry);

	if (covered.source && address < covered.start) {
		piece.end = covered.start;
	} else if (covered.source && address >= covered.end) {
		piece.file_offset += covered.end - piece.start;
		piece.start = covered.end;
	}
	return (struct task_mapping){ .start = piece.start,
				      .end = piece.end,
				      .file_offset = piece.file_offset,
				      .path = source->path,
				      .covered_path = is_covered ? covered.source->path : NULL,
				      .file = piece.source->file,
				      .set = set,
				      .use = &source->use,
				      .attachment = piece.source->attachment,
				      .mapped_ns = source->added_ns,
				      .has_build_id = piece.source->misc & PERF_RECORD_MISC_MMAP_BUILD_ID,
				      .executable = is_code(source),
				      .is_symbol = source->record_type == PERF_RECORD_KSYMBOL };
}

bool map_set_find(const struct map_set *set, uint64_t address, struct task_mapping *out)
{
	const struct map_entry *entry = map_tree_find(tree_of(set), address);

	if (entry)
		*out = mapping_of(set, entry, address);
	return entry;
}

bool map_set_find_code_beside(const struct map_set *set, uint64_t address, bool above, struct task_mapping *out)
{
	for (size_t i = 0; i < SEARCHED_ENTRIES; i++) {
		const struct map_entry *entry = map_tree_nearest_file(tree_of(set), address, above);

		if (!entry)
			break;
		address = entry->start;
		if (file_code_of(entry).source == entry->source)
			return map_set_find(set, address, out);
	}
	return false;
}

struct visitor {
	const struct map_set *set;
	int (*visit)(void *context, const struct task_mapping *mapping);
	void *context;
};

static int visit_if_attached(void *context, const struct map_entry *entry)
{
	const struct visitor *visitor = context;
	const struct task_mapping mapping =
		mapping_of(visitor->set, entry, max_u64(entry->start, covered_by(entry).start));

	return mapping.attachment ? visitor->visit(visitor->context, &mapping) : 0;
}

int map_set_visit_attached(const struct map_set *set, int (*visit)(void *context, const struct task_mapping *mapping),
			   void *context)
{
	return map_tree_walk(tree_of(set), visit_if_attached, &(struct visitor){ set, visit, context });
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

static int emit_piece(const struct emission *to, struct map_piece piece)
{
	const struct map_source *source = piece.source;
	const struct perf_event_header header = { .type = source->record_type, .misc = source->misc };

	if (header.type == PERF_RECORD_KSYMBOL) {
		const struct record_ksymbol symbol = { .header = header,
						       .address = piece.start,
						       .length = (uint32_t)(piece.end - piece.start),
						       .type = (uint16_t)source->flags };
		return record_emit(to->sink, &symbol.header, sizeof(symbol), source->path);
	}

	/* An MMAP is the start of an MMAP2. */
	const struct record_mmap2 map = { .header = header,
					  .pid = to->pid,
					  .tid = to->tid,
					  .start = piece.start,
					  .length = piece.end - piece.start,
					  .file_offset = piece.file_offset,
					  .file = source->file,
					  .protection = source->protection,
					  .flags = source->flags };
	return record_emit(to->sink, &map.header,
			   header.type == PERF_RECORD_MMAP2 ? sizeof(map) : sizeof(struct record_mmap), source->path);
}

static int emit_entry(void *context, const struct map_entry *entry)
{
	const struct map_piece covered = covered_by(entry);
	const int rc = covered.source ? emit_piece(context, covered) : 0;

	return rc ? rc : emit_piece(context, whole_of(entry));
}

int map_set_emit(const struct map_set *set, uint32_t pid, uint32_t tid, const struct record_sink *sink)
{
	return map_tree_walk(tree_of(set), emit_entry, &(struct emission){ pid, tid, sink });
}
