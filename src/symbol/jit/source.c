#include "symbol/jit/source.h"

#include "base/system/file.h"
#include "task/store_layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define INDEX_MAX_BYTES (64 * MIB)
#define STORED_MAX_BYTES (2 * PERF_MAP_MAX_BYTES) /* with the times */
#define NO_STORE UINT64_MAX

static void empty(struct jit_sources *sources, struct jit_source *source)
{
	sources->bytes -= code_map_bytes(&source->map.codes);
	perf_map_free(&source->map);
	source->text_bytes = 0;
}

static void sweep(struct jit_sources *sources, bool frees_all)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&sources->by_key, &cursor));) {
		struct jit_source *source = slot->pointer;

		if (source->references && !frees_all)
			continue;
		map64_remove(&sources->by_key, source->key);
		empty(sources, source);
		free(source);
		cursor--; /* the last slot has taken its place */
	}
}

void sources_sweep(struct jit_sources *sources)
{
	sweep(sources, false);
}

void sources_free(struct jit_sources *sources)
{
	sweep(sources, true);
	map64_free(&sources->by_key);
	buf_free(&sources->stores);
	used_free(&sources->used);
}

/* Goes through the copies of one item. Set the first two fields, and zero the rest. */
struct copy_walk {
	uint64_t run_id;
	const char *name;
	size_t next_store; /* an offset in sources->stores */
	const struct pack *pack;

	uint64_t place;	      /* tells the current store or pack from the others */
	struct extent extent; /* the caller closes the descriptor */
};

static bool open_stored(struct copy_walk *walk, const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	walk->extent = (struct extent){ file_open_entry(AT_FDCWD, path), 0, (uint64_t)status.st_size };
	return walk->extent.fd >= 0;
}

static bool open_packed(struct copy_walk *walk, const char *path)
{
	struct pack_member *member = pack_find(walk->pack, path);

	if (!member || !pack_verify(walk->pack, member))
		return false;
	walk->extent = member->extent;
	walk->extent.fd = fcntl(member->extent.fd, F_DUPFD_CLOEXEC, 0);
	return walk->extent.fd >= 0;
}

/* The folder that the next store has, on the machine or within its pack. NULL after the last. */
static const char *next_folder(const struct jit_sources *sources, struct copy_walk *walk)
{
	if (sources->packs) {
		walk->pack = walk->pack ? walk->pack->next : sources->packs;
		walk->place = (uintptr_t)walk->pack;
		return walk->pack ? PACK_STORE : NULL;
	}
	if (walk->next_store >= sources->stores.size)
		return NULL;

	const char *folder = buf_text(&sources->stores) + walk->next_store;
	walk->place = walk->next_store;
	walk->next_store += strlen(folder) + 1;
	return folder;
}

static bool open_next_copy(struct jit_sources *sources, struct copy_walk *walk)
{
	struct buf path = { 0 };
	bool is_open = false;

	for (const char *folder; !is_open && (folder = next_folder(sources, walk));) {
		buf_truncate(&path, 0);
		store_jit_path(&path, folder, walk->run_id, walk->name);
		is_open = !path.failed && (walk->pack ? open_packed : open_stored)(walk, buf_text(&path));
	}
	sources->failed |= path.failed;
	buf_free(&path);
	return is_open;
}

void sources_read_index(struct jit_sources *sources, uint64_t run_id, uint32_t pid, struct buf *out)
{
	char name[ITEM_NAME_BYTES];
	struct copy_walk walk = { .run_id = run_id, .name = name };

	index_name(pid, name);
	while (open_next_copy(sources, &walk)) {
		const size_t start = out->size;
		const uint64_t size = walk.extent.size;
		char *text = size && size <= INDEX_MAX_BYTES ? buf_extend(out, size) : NULL;

		if (text) {
			const ssize_t got = pread(walk.extent.fd, text, size, (off_t)walk.extent.offset);
			const char *newline = memrchr(text, '\n', strnlen(text, got < 0 ? 0 : (size_t)got));

			buf_truncate(out, start + (newline ? (size_t)(newline + 1 - text) : 0));
		}
		file_close(&walk.extent.fd);
	}
	sources->failed |= out->failed;
}

static struct jit_source *get(struct jit_sources *sources, uint64_t run_id, const char *name, uint64_t store)
{
	const uint64_t key = XXH3_64bits_withSeed(name, strlen(name), run_id + store * GOLDEN_RATIO);
	struct map64_slot *slot = map64_find(&sources->by_key, key);
	struct jit_source *source = slot ? slot->pointer : calloc(1, sizeof(*source));

	if (!slot && source)
		slot = map64_insert(&sources->by_key, key);
	if (!slot) {
		free(source);
		sources->failed = true;
		return NULL;
	}
	slot->pointer = source;
	source->key = key;
	source->references++;
	return source;
}

static void feed(struct jit_sources *sources, struct jit_source *source, const char *text, size_t size)
{
	const struct code_map *codes = &source->map.codes;

	source->text_bytes += size;
	sources->bytes -= code_map_bytes(codes);
	perf_map_feed(&source->map, text, size);
	sources->bytes += code_map_bytes(codes);
	sources->failed |= codes->failed;
	if (codes->is_too_large)
		source->problem = JIT_TOO_MANY_NAMES;
	else if (sources->bytes > SOURCES_MAX_BYTES)
		source->problem = JIT_NO_ROOM;
}

static void read_stored(struct jit_sources *sources, struct jit_source *source, const struct copy_walk *copy)
{
	const struct extent *extent = &copy->extent;
	char text[64 * KIB];

	if (extent->size > STORED_MAX_BYTES)
		source->problem = JIT_TOO_LARGE;
	while (!source->problem && source->text_bytes < extent->size) {
		const ssize_t got = pread(extent->fd, text, min_u64(sizeof(text), extent->size - source->text_bytes),
					  (off_t)(extent->offset + source->text_bytes));

		if (got <= 0) {
			source->problem = JIT_UNREADABLE;
			break;
		}
		used_extend(&sources->used, copy->run_id, copy->name, source->text_bytes, text, (size_t)got);
		feed(sources, source, text, (size_t)got);
	}
	if (jit_problem_is_limit(source->problem))
		empty(sources, source);
}

struct jit_source *sources_get_stored(struct jit_sources *sources, uint64_t run_id, const char *name)
{
	struct copy_walk walk = { .run_id = run_id, .name = name }, best = { .extent.fd = -1 };

	/* An item only grows, so the longest copy is the latest. */
	while (open_next_copy(sources, &walk)) {
		const bool is_better = best.extent.fd < 0 || walk.extent.size > best.extent.size;

		file_close(is_better ? &best.extent.fd : &walk.extent.fd);
		if (is_better)
			best = walk;
	}

	struct jit_source *source = best.extent.fd < 0 ? NULL : get(sources, run_id, name, best.place);
	if (source)
		read_stored(sources, source, &best);
	file_close(&best.extent.fd);
	return source;
}

struct jit_source *sources_get_found(struct jit_sources *sources, uint64_t run_id, const char *name, int fd,
				     const struct map_status *status, const struct dump_clock *clock)
{
	struct jit_source *source = get(sources, run_id, name, NO_STORE);
	struct buf text = { 0 };

	if (!source)
		return NULL;
	source->follower.is_dump = clock != NULL;
	if (follower_look(&source->follower, fd, status)) {
		empty(sources, source);
		source->problem = JIT_FINE;
	}
	for (bool has_more = true; has_more && !source->problem;) {
		buf_truncate(&text, 0);
		source->problem = follower_read(&source->follower, fd, clock, true, &text, &has_more);
		used_write(&sources->used, run_id, name, source->text_bytes, buf_text(&text), text.size);
		feed(sources, source, buf_text(&text), text.size);
	}
	if (jit_problem_is_limit(source->problem))
		empty(sources, source);
	sources->failed |= text.failed;
	buf_free(&text);
	return source;
}
