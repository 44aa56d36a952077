#include "symbol/search.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "task/symbol_names.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOT_COUNT 3			  /* for debug files: --symfs, our own, and that of a live process */
#define FILE_TIME_LAG_NS (20 * NS_PER_MS) /* a file's times move by ticks */
#define MAX_CHECKSUMMED_BYTES (8 * GIB)

/* What makes a file the wanted debug file: its build id, or without one the checksum in the binary's link. */
struct debug_query {
	struct build_id id;
	uint32_t crc;
	enum debug_need need;
	const struct pack *pack;
};

void search_free(struct search *search)
{
	stores_free(&search->stores);
	buf_free(&search->path);
}

PRINTF_LIKE(1, 2) static int open_formatted(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	const int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return length < 0 || (size_t)length >= sizeof(path) ? -ENOENT : open_regular(path);
}

int search_open_in_process(const struct mapped_place *place, const char *path, unsigned int way)
{
	if (!place->tid)
		return -ENOENT;
	if (way == 0)
		return open_formatted("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, place->tid, place->start,
				      place->end);
	return way == 1 ? mapped_file_open_path(place->tid, path) : open_formatted("/proc/%" PRIu32 "/exe", place->tid);
}

static const char *take_binary(const struct dso *dso, int fd, bool is_copy, struct elf_file *out)
{
	const char *problem = elf_file_adopt(out, fd);

	if (problem || (is_copy ? binary_id_confirm_copy : binary_id_confirm)(&dso->identity, out->fd) == 0)
		return problem;
	elf_file_close(out);
	return dso_build_id(dso) ? "the file's build id differs from the recorded one, so it is not used"
				 : "the file is not the one that was recorded, so it is not used";
}

static bool take_from_stores(struct search *search, const struct dso *dso, const char *file, struct elf_file *out)
{
	struct store_walk walk = { dso->pack, &dso->id, file, 0 };

	*out = (struct elf_file){ .fd = -1 };
	for (int fd; stores_open_next(&search->stores, &walk, &search->path, &fd);) {
		if (!take_binary(dso, fd, true, out))
			return true;
	}
	return false;
}

static bool take_from_process(const struct dso *dso, struct elf_file *out)
{
	for (unsigned int way = 0; way < SEARCH_PROCESS_WAYS; way++) {
		if (!take_binary(dso, search_open_in_process(&dso->place, dso->path, way), false, out))
			return true;
	}
	return false;
}

/* A file that has come to its place since it was mapped may be a rebuild with the same id and other names. */
static void prefer_stored_names(struct search *search, const struct dso *dso, struct elf_file *found)
{
	struct elf_file stored;
	struct stat status;

	if (fstat(found->fd, &status) < 0 || ns_from_timespec(status.st_ctim) + FILE_TIME_LAG_NS < dso->mapped_ns ||
	    !take_from_stores(search, dso, STORE_ELF, &stored))
		return;

	const bool clashes = symbol_names_clash(symbol_names_of(found->fd), symbol_names_of(stored.fd));
	elf_file_close(clashes ? found : &stored);
	if (clashes)
		*found = stored;
}

static int open_under_symfs(const struct search *search, const char *path)
{
	return search->symfs ? open_formatted("%s%s", search->symfs, path) : -ENOENT;
}

const char *search_binary(struct search *search, const struct dso *dso, struct elf_file *out)
{
	if (!dso->id.size) {
		const int fd = open_under_symfs(search, dso->path);
		const char *problem = elf_file_adopt(out, fd);

		return fd == -ENOENT ? dso->problem : problem;
	}

	const char *problem = dso->pack ? NOT_PACKED : take_binary(dso, open_regular(dso->path), false, out);
	const char *limit = dso->pack ? NULL : out->limit;
	if (!dso->pack && (!problem || take_from_process(dso, out))) {
		prefer_stored_names(search, dso, out);
		return NULL;
	}
	if (take_from_stores(search, dso, STORE_ELF, out))
		return NULL;
	if (dso->pack)
		limit = out->limit;

	/* After the stores: without a build id, only the size of this copy can be compared. */
	const int fd = open_under_symfs(search, dso->path);
	const char *under_symfs = take_binary(dso, fd, true, out);
	if (fd != -ENOENT) {
		problem = under_symfs;
		limit = out->limit;
	}
	if (!problem || !take_binary(dso, debuginfod_fetch(&search->servers, &dso->id, DEBUGINFOD_BINARY), true, out))
		return NULL;
	out->limit = limit;
	return problem;
}

const char *search_vdso(struct search *search, const struct dso *dso, struct buf *memory, struct elf_file *out)
{
	size_t size;
	const void *own = own_vdso(&size);

	if (dso->pack)
		return take_from_stores(search, dso, STORE_VDSO, out) ? NULL : NOT_PACKED;
	buf_append(memory, own, size);
	if (!elf_file_from_memory(out, memory) &&
	    (dso->id.size ? build_id_matches(&dso->id, &out->id) : dso->is_running))
		return NULL;
	elf_file_close(out);
	search->path.failed |= memory->failed;
	return take_from_stores(search, dso, STORE_VDSO, out) ? NULL : "it is not the running kernel's";
}

bool search_module(struct search *search, const struct dso *dso, struct elf_file *out)
{
	return take_from_stores(search, dso, STORE_ELF, out) ||
	       (!dso->pack && dso->id.size && is_file_path(dso->path) &&
		!take_binary(dso, open_regular(dso->path), true, out));
}

bool elf_file_has(const struct elf_file *file, enum debug_need need)
{
	if (need != NEED_DWARF)
		return need == NEED_NOTHING || elf_find_section(file->elf, NULL, SHT_SYMTAB).scn;
	return elf_find_section(file->elf, ".debug_info", 0).scn || elf_find_section(file->elf, ".zdebug_info", 0).scn;
}

static bool has_crc(int fd, uint32_t wanted)
{
	uint8_t bytes[64 * KIB];
	struct stat status;
	uint32_t crc = 0;

	if (fstat(fd, &status) < 0 || (uint64_t)status.st_size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (off_t at = 0; at < status.st_size;) {
		const ssize_t got = pread(fd, bytes, sizeof(bytes), at);

		if (got <= 0)
			return false;
		crc = lzma_crc32(bytes, (size_t)got, crc);
		at += got;
	}
	return crc == wanted;
}

static bool take_debug_file(const struct debug_query *query, int fd, struct elf_file *out)
{
	if (!elf_file_adopt(out, fd) && elf_file_has(out, query->need) &&
	    (query->id.size ? build_id_matches(&query->id, &out->id) : has_crc(out->fd, query->crc)))
		return true;
	elf_file_close(out);
	return false;
}

static int open_under_root(const struct search *search, unsigned int root, uint32_t pid, const char *path)
{
	if (root == 0)
		return open_under_symfs(search, path);
	if (root == 1)
		return open_regular(path);
	return pid ? mapped_file_open_path(pid, path) : -ENOENT;
}

static bool take_under_roots(struct search *search, uint32_t pid, const struct debug_query *query, struct elf_file *out)
{
	for (unsigned int root = 0; root < (query->pack ? 1 : ROOT_COUNT); root++) {
		if (take_debug_file(query, open_under_root(search, root, pid, buf_text(&search->path)), out))
			return true;
	}
	return false;
}

static bool take_by_name(struct search *search, uint32_t pid, const struct build_id *name,
			 const struct debug_query *query, struct elf_file *out)
{
	/* A store's copy of the binary may be less stripped than the one that was found. */
	static const char *const files[] = { STORE_DEBUG, STORE_ELF };

	buf_truncate(&search->path, 0);
	store_binary_path(&search->path, DEBUG_ROOT, &query->id, NULL);
	buf_printf(&search->path, ".debug");
	if (query->id.size && take_under_roots(search, pid, query, out))
		return true;
	for (size_t file = 0; file < ARRAY_SIZE(files); file++) {
		struct store_walk walk = { query->pack, name, files[file], 0 };

		for (int fd; stores_open_next(&search->stores, &walk, &search->path, &fd);) {
			if (take_debug_file(query, fd, out))
				return true;
		}
	}
	return false;
}

static bool take_by_link(struct search *search, const struct dso *dso, const char *link,
			 const struct debug_query *query, struct elf_file *out)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	const int folder_length = (int)(file_name_of(dso->path) - dso->path);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		buf_truncate(&search->path, 0);
		buf_printf(&search->path, "%s%.*s%s%.*s", places[i][0], folder_length, dso->path, places[i][1],
			   PATH_MAX, link);
		if (take_under_roots(search, dso->place.tid, query, out))
			return true;
	}
	return false;
}

bool search_debug_file(struct search *search, const struct dso *dso, const struct elf_file *binary,
		       enum debug_need need, struct elf_file *out)
{
	struct debug_query query = { .id = binary->id, .need = need, .pack = dso->pack };
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &query.crc);

	*out = (struct elf_file){ .fd = -1 };
	if (!link && !query.id.size)
		return false;
	return take_by_name(search, dso->place.tid, query.id.size ? &query.id : &dso->id, &query, out) ||
	       (dso->kind == DSO_FILE && ((link && take_by_link(search, dso, link, &query, out)) ||
					  take_debug_file(&query, open_under_symfs(search, dso->path), out)));
}

bool search_fetch_debug_file(struct search *search, const struct elf_file *binary, enum debug_need need,
			     struct elf_file *out)
{
	const struct debug_query query = { .id = binary->id, .need = need };

	return take_debug_file(&query, debuginfod_fetch(&search->servers, &query.id, DEBUGINFOD_DEBUG_FILE), out);
}

static bool take_alt_by_link(struct search *search, const struct elf_file *debug, const char *link,
			     const struct debug_query *query, struct elf_file *out)
{
	char own[PATH_MAX] = "";

	if (link[0] != '/' && file_path_of(debug->fd, own) < 0)
		return false;
	buf_truncate(&search->path, 0);
	buf_printf(&search->path, "%.*s%.*s", (int)(file_name_of(own) - own), own, PATH_MAX, link);
	return take_under_roots(search, 0, query, out);
}

int search_alt_file(struct search *search, const struct dso *dso, const struct elf_file *debug, struct elf_file *out)
{
	/* It holds a path and a build id. libdwelf reads it only once all of the DWARF is loaded. */
	const struct elf_section section = elf_find_section(debug->elf, ".gnu_debugaltlink", 0);
	const Elf_Data *data = elf_section_data(&section);
	const size_t length = data ? strnlen(data->d_buf, data->d_size) + 1 : 0;
	struct debug_query query = { .need = NEED_NOTHING, .pack = dso->pack };

	*out = (struct elf_file){ .fd = -1 };
	if (!data || length >= data->d_size)
		return section.scn ? -ENOENT : 0;
	query.id.size = (uint8_t)min_u64(data->d_size - length, BUILD_ID_MAX_BYTES);
	memcpy(query.id.bytes, (const char *)data->d_buf + length, query.id.size);
	if (take_by_name(search, 0, &query.id, &query, out) ||
	    take_alt_by_link(search, debug, data->d_buf, &query, out))
		return 1;
	return take_debug_file(&query, debuginfod_fetch(&search->servers, &query.id, DEBUGINFOD_DEBUG_FILE), out)
		       ? 1
		       : -ENOENT;
}
