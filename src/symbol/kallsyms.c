#include "symbol/kallsyms.h"

#include "base/system/file.h"
#include "symbol/line_reader.h"
#include "task/proc/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define FIRST_SYMBOL " _stext"	    /* only per-CPU variables, which no boot moves, can come before it */
#define LAST_SYMBOL " _einittext"   /* of those that are code */
#define KERNEL_SYMBOL_MAX_BYTES MIB /* kallsyms gives no sizes, and the last symbol has no successor */

static void kallsyms_free(struct kallsyms *kallsyms)
{
	dictionary_free_with_values(&kallsyms->owners, buf_destroy);
	kallsyms->kernel = NULL;
}

void kallsyms_cache_free(struct kallsyms_cache *cache)
{
	kallsyms_free(&cache->named);
	kallsyms_free(&cache->running);
	buf_free(&cache->modules);
}

/* The lines of a module, or for "" the kernel's, which may be new. NULL if out of memory. */
static struct buf *add_owner(struct kallsyms *kallsyms, const char *name, size_t length)
{
	struct dictionary_entry *entry = dictionary_add(&kallsyms->owners, name, length);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct buf));
	return entry ? entry->pointer : NULL;
}

/* A line is ADDRESS TYPE NAME, and then [MODULE] unless it is the kernel's. */
static int add_line(void *context, const char *line)
{
	struct kallsyms *kallsyms = context;
	const size_t length = (size_t)(strchrnul(line, '[') - line);
	const char *owner = line + length + (line[length] != 0);
	struct buf *lines = *owner ? add_owner(kallsyms, owner, strcspn(owner, "]")) : kallsyms->kernel;

	if (!lines)
		return -ENOMEM;
	buf_append(lines, line, length);
	if (!buf_extend(lines, 1))
		return -ENOMEM;
	return kallsyms->owners.count > KALLSYMS_MAX_OWNERS ? -EFBIG : 0;
}

/* Takes over a descriptor, or takes a negative errno in its place. */
static void kallsyms_adopt(struct kallsyms *kallsyms, int fd)
{
	kallsyms->is_read = true;
	kallsyms->kernel = add_owner(kallsyms, "", 0);
	kallsyms->code = fd < 0 ? fd : read_lines(fd, KALLSYMS_MAX_BYTES, add_line, kallsyms);
	file_close(&fd);
	if (kallsyms->code)
		kallsyms_free(kallsyms);
}

/* Reads the file, which may be a pipe, unless one has been read. Returns kallsyms->code. */
static int kallsyms_read(struct kallsyms *kallsyms, const char *path)
{
	if (kallsyms->is_read)
		return kallsyms->code;

	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	kallsyms_adopt(kallsyms, fd < 0 ? -errno : fd);
	return kallsyms->code;
}

/* The lines of a module, or for "" the kernel's, each ended by a NUL and without the module's name. NULL if none. */
static const struct buf *kallsyms_lines(const struct kallsyms *kallsyms, const char *owner)
{
	const struct dictionary_entry *entry = dictionary_find(&kallsyms->owners, owner, strlen(owner));

	return entry ? entry->pointer : NULL;
}

static void add_symbols(struct binary *binary, const struct buf *lines, const char *anchor)
{
	const size_t anchor_length = strlen(anchor);
	const char *const lines_end = buf_text(lines) + lines->size;
	const char *name;
	uint64_t address;

	for (const char *line = buf_text(lines); line < lines_end; line += strlen(line) + 1) {
		if (!proc_parse_symbol(line, &address, &name) || !address)
			continue;

		const size_t length = strcspn(name, " \t\r");
		if (anchor_length == length && memcmp(name, anchor, length) == 0)
			binary->anchor = address;

		const char type = name[-2];
		const uint64_t end = address + min_u64(KERNEL_SYMBOL_MAX_BYTES, UINT64_MAX - address);
		if (strchr("TtWwDdBbRr", type) && name[0] != '$')
			symbol_table_add(&binary->symbols,
					 (struct symbol){ .start = address, .end = end, .is_open_ended = true }, name,
					 length);
	}
}

static void read_running(struct kallsyms_cache *cache)
{
	kallsyms_free(&cache->running);
	cache->running = (struct kallsyms){ 0 };
	buf_free(&cache->modules);
	modules_list(&cache->modules);
	kallsyms_read(&cache->running, "/proc/kallsyms");
}

void kallsyms_preload(struct kallsyms_cache *cache)
{
	if (!cache->named_path && !cache->running.is_read)
		read_running(cache);
}

static bool is_running(const struct dso *dso)
{
	struct build_id id;

	if (!dso->id.size)
		return dso->is_running;
	return build_id_from_kernel(dso->path, &id) == 0 && build_id_matches(&dso->id, &id);
}

/* A reader without privilege sees 0 for each. */
static bool has_addresses(const struct buf *lines)
{
	const char *const lines_end = buf_text(lines) + lines->size;
	const char *name;
	uint64_t address;

	for (const char *line = buf_text(lines); line < lines_end; line += strlen(line) + 1) {
		if (proc_parse_symbol(line, &address, &name) && address)
			return true;
	}
	return false;
}

/* One DSO's lines, and where they were found. */
struct listing {
	char module[MODULE_NAME_BYTES]; /* "" for the kernel */
	const struct buf *lines;	/* NULL if there are none with addresses */
	struct kallsyms *source, stored;
	const char *problem;
	int code; /* of the last file that was read */
};

static bool take_lines(struct listing *listing, struct kallsyms *kallsyms, const char *path)
{
	listing->source = kallsyms;
	listing->code = kallsyms_read(kallsyms, path);

	const struct buf *lines = kallsyms_lines(kallsyms, listing->module);
	listing->lines = lines && has_addresses(lines) ? lines : NULL;
	return listing->lines;
}

/* A live pipe can have a module that was loaded, or loaded again, since /proc/kallsyms was read. */
static bool take_running(struct listing *listing, const struct dso *dso, struct kallsyms_cache *cache)
{
	const uint64_t address = dso->kind == DSO_MODULE ? module_address_of(dso->path) : 0;

	if (!cache->running.is_read || (address && address != modules_address_of(&cache->modules, dso->path)))
		read_running(cache);
	return take_lines(listing, &cache->running, "/proc/kallsyms");
}

static void take_from_stores(struct listing *listing, const struct dso *dso, const struct stores *stores)
{
	struct store_walk walk = { dso->pack, &dso->id, STORE_KALLSYMS, 0 };
	struct buf path = { 0 };

	for (int fd; !listing->lines && stores_open_next(stores, &walk, &path, &fd);) {
		if (fd < 0)
			continue;
		kallsyms_free(&listing->stored);
		listing->stored = (struct kallsyms){ 0 };
		kallsyms_adopt(&listing->stored, fd);
		take_lines(listing, &listing->stored, buf_text(&path));
	}
	if (path.failed)
		listing->code = -ENOMEM;
	buf_free(&path);
}

static int keep_first_symbol(void *context, const char *line)
{
	const char *name = strrchr(line, ' ');

	if (!name || strcmp(name, FIRST_SYMBOL) != 0)
		return 0;
	buf_append(context, line, strlen(line) + 1);
	return -ECANCELED;
}

/* Whether the lines are all there, and at the addresses that /proc/kallsyms has. */
static bool is_current(const struct buf *lines)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	struct buf first = { 0 };

	if (fd >= 0)
		read_lines(fd, KALLSYMS_MAX_BYTES, keep_first_symbol, &first);
	file_close(&fd);

	const bool matches = first.size && memmem(lines->data, lines->size, first.data, first.size) &&
			     memmem(lines->data, lines->size, LAST_SYMBOL, sizeof(LAST_SYMBOL));
	buf_free(&first);
	return matches;
}

/* The kernel takes a tenth of a second to print all of /proc/kallsyms. */
static bool take_current_copy(struct listing *listing, const struct dso *dso, const struct stores *stores)
{
	take_from_stores(listing, dso, stores);
	if (listing->lines && !is_current(listing->lines))
		listing->lines = NULL;
	return listing->lines;
}

/* The caller frees listing->stored. */
static void find_lines(struct listing *listing, const struct dso *dso, struct kallsyms_cache *cache,
		       const struct stores *stores)
{
	*listing = (struct listing){ .problem = "kallsyms has no addresses for it" };
	if (dso->kind == DSO_MODULE && !module_name_of(dso->path, listing->module))
		return;
	if (cache->named_path) {
		if (!take_lines(listing, &cache->named, cache->named_path) && listing->code)
			listing->problem = "the --kallsyms file cannot be read";
		return;
	}
	if (dso->pack)
		listing->problem = NOT_PACKED "; give --kallsyms";
	else if (!is_running(dso))
		listing->problem = "it is not the running kernel's build; give --kallsyms";
	else if (dso->kind == DSO_KERNEL && !cache->running.is_read && take_current_copy(listing, dso, stores))
		return;
	else if (!take_running(listing, dso, cache) && listing->code)
		listing->problem = "/proc/kallsyms cannot be read";
	else if (dso->kind == DSO_KERNEL)
		listing->problem = "/proc/kallsyms hides the addresses; run as root, or give --kallsyms";
	take_from_stores(listing, dso, stores);
}

static struct build_id key_of(const struct buf *lines, uint64_t anchor)
{
	const XXH128_hash_t hash = XXH3_128bits_withSeed(lines->data, lines->size, anchor);
	struct build_id key = { .size = sizeof(hash) };

	memcpy(key.bytes, &hash, sizeof(hash));
	return key;
}

const char *kallsyms_load(struct binary *binary, struct kallsyms_cache *cache, const struct stores *stores)
{
	const struct dso *dso = binary->dso;
	/* The kernel's path is "[kernel.kallsyms]" and the name of the symbol whose address the recording gives. */
	const char *bracket = dso->kind == DSO_KERNEL ? strchr(dso->path, ']') : NULL;
	struct listing listing;

	find_lines(&listing, dso, cache, stores);
	if (listing.lines)
		add_symbols(binary, listing.lines, bracket ? bracket + 1 : STORE_MODULE_BASE);
	if (listing.lines && dso->kind == DSO_MODULE && listing.source == &cache->running)
		binary->anchor = module_address_of(dso->path);
	if (listing.lines && !binary->key.size)
		binary->key = key_of(listing.lines, binary->anchor ? binary->anchor : dso->place.start);
	binary->symbols.names.failed |= listing.code == -ENOMEM;
	if (listing.code == -EFBIG)
		binary->limit = "kallsyms has more than the limit of 128 MiB or 65,536 modules";
	kallsyms_free(&listing.stored);
	return listing.lines ? NULL : listing.problem;
}

bool kallsyms_write(const struct binary *binary, struct kallsyms_cache *cache, const struct stores *stores,
		    struct buf *out)
{
	struct listing listing;

	find_lines(&listing, binary->dso, cache, stores);
	/* Without an anchor, the lines are of the recorded boot. */
	if (listing.lines && *listing.module && listing.source != &listing.stored)
		buf_printf(out, "%016" PRIx64 " a " STORE_MODULE_BASE "\t[%s]\n",
			   binary->anchor ? binary->anchor : binary->dso->place.start, listing.module);
	for (size_t at = 0; listing.lines && at < listing.lines->size;) {
		const char *line = buf_text(listing.lines) + at;

		buf_printf(out, *listing.module ? "%s[%s]\n" : "%s%s\n", line, listing.module);
		at += strlen(line) + 1;
	}
	kallsyms_free(&listing.stored);
	return listing.lines;
}
