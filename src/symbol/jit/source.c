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

static void empty(struct sources *sources, struct source *source)
{
	sources->bytes -= code_map_bytes(&source->map.codes);
	perf_map_free(&source->map);
	source->text_bytes = 0;
}

static void sweep(struct sources *sources, bool frees_all)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&sources->by_key, &cursor));) {
		struct source *source = slot->pointer;

		if (source->references && !frees_all)
			continue;
		map64_remove(&sources->by_key, source->key);
		empty(sources, source);
		free(source);
		cursor--; /* the last slot has taken its place */
	}
}

void sources_sweep(struct sources *sources)
{
	sweep(sources, false);
}

void sources_free(struct sources *sources)
{
	sweep(sources, true);
	map64_free(&sources->by_key);
	buf_free(&sources->stores);
	used_free(&sources->used);
}

/* `store` is an offset in sources->stores. Returns a descriptor of a regular file, or -1. */
static int open_item(struct sources *sources, size_t store, uint64_t run_id, const char *name, uint64_t *size)
{
	struct buf path = { 0 };
	struct stat status;
	int fd = -1;

	store_jit_path(&path, buf_text(&sources->stores) + store, run_id, name);
	sources->failed |= path.failed;
	if (!path.failed && lstat(buf_text(&path), &status) == 0 && S_ISREG(status.st_mode)) {
		fd = file_open_entry(AT_FDCWD, buf_text(&path));
		*size = (uint64_t)status.st_size;
	}
	buf_free(&path);
	return fd < 0 ? -1 : fd;
}

static size_t next_store(const struct sources *sources, size_t store)
{
	return store + strlen(buf_text(&sources->stores) + store) + 1;
}

void sources_read_index(struct sources *sources, uint64_t run_id, uint32_t pid, struct buf *out)
{
	char name[ITEM_NAME_BYTES];

	index_name(pid, name);
	for (size_t store = 0; store < sources->stores.size; store = next_store(sources, store)) {
		const size_t start = out->size;
		uint64_t size = 0;
		int fd = open_item(sources, store, run_id, name, &size);
		char *text = fd >= 0 && size && size <= INDEX_MAX_BYTES ? buf_extend(out, size) : NULL;

		if (text) {
			const ssize_t got = pread(fd, text, size, 0);
			const char *newline = memrchr(text, '\n', strnlen(text, got < 0 ? 0 : (size_t)got));

			buf_truncate(out, start + (newline ? (size_t)(newline + 1 - text) : 0));
		}
		file_close(&fd);
	}
	sources->failed |= out->failed;
}

static struct source *get(struct sources *sources, uint64_t run_id, const char *name, uint64_t store)
{
	const uint64_t key = XXH3_64bits_withSeed(name, strlen(name), run_id + store * GOLDEN_RATIO);
	struct map64_slot *slot = map64_find(&sources->by_key, key);
	struct source *source = slot ? slot->pointer : calloc(1, sizeof(*source));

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

static void feed(struct sources *sources, struct source *source, uint64_t run_id, const char *name, const char *text,
		 size_t size)
{
	const struct code_map *codes = &source->map.codes;

	used_write(&sources->used, run_id, name, source->text_bytes, text, size);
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

static void read_stored(struct sources *sources, struct source *source, uint64_t run_id, const char *name, int fd,
			uint64_t size)
{
	char text[64 * KIB];

	if (size > STORED_MAX_BYTES)
		source->problem = JIT_TOO_LARGE;
	while (!source->problem && source->text_bytes < size) {
		const ssize_t got = pread(fd, text, sizeof(text), (off_t)source->text_bytes);

		if (got <= 0)
			source->problem = JIT_UNREADABLE;
		else
			feed(sources, source, run_id, name, text, (size_t)got);
	}
	if (jit_problem_is_limit(source->problem))
		empty(sources, source);
}

struct source *sources_get_stored(struct sources *sources, uint64_t run_id, const char *name)
{
	uint64_t best_store = NO_STORE, best_size = 0;
	int best_fd = -1;

	/* An item only grows, so the longest copy is the latest. */
	for (size_t store = 0; store < sources->stores.size; store = next_store(sources, store)) {
		uint64_t size = 0;
		int fd = open_item(sources, store, run_id, name, &size);

		if (fd < 0 || (best_fd >= 0 && size <= best_size)) {
			file_close(&fd);
			continue;
		}
		file_close(&best_fd);
		best_fd = fd;
		best_store = store;
		best_size = size;
	}

	struct source *source = best_fd < 0 ? NULL : get(sources, run_id, name, best_store);
	if (source)
		read_stored(sources, source, run_id, name, best_fd, best_size);
	file_close(&best_fd);
	return source;
}

struct source *sources_get_found(struct sources *sources, uint64_t run_id, const char *name, int fd,
				 const struct map_status *status, const struct dump_clock *clock)
{
	struct source *source = get(sources, run_id, name, NO_STORE);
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
		feed(sources, source, run_id, name, buf_text(&text), text.size);
	}
	if (jit_problem_is_limit(source->problem))
		empty(sources, source);
	sources->failed |= text.failed;
	buf_free(&text);
	return source;
}
