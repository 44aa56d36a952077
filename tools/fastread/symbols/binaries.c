/*
 * The symbols of programs, libraries and the vdso.
 */
#include "fastread/symbols/image.h"

#include "base/system/file.h"
#include "fastread/symbols/elf_limits.h"
#include "fastread/symbols/elf_symbols.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>

#define DEBUG_ROOT "/usr/lib/debug"

struct binary {
	int fd;
	Elf *elf;
	struct build_id id;
	const char *limit; /* the one that the file is past, or NULL */
};

static void binary_close(struct binary *binary)
{
	elf_end(binary->elf);
	binary->elf = NULL;
	file_close(&binary->fd);
}

/* Returns NULL, or why the file is of no use. */
static const char *binary_begin(struct binary *binary)
{
	binary->limit = elf_check_header(binary->fd);
	if (binary->limit)
		return binary->limit;
	/* Read, not mapped: a file that shrinks meanwhile must not raise SIGBUS. */
	binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	if (!binary->elf || elf_kind(binary->elf) != ELF_K_ELF)
		return "the file is not an ELF binary";
	binary->limit = elf_check_tables(binary->elf);
	if (!binary->limit && !build_id_from_elf(binary->elf, &binary->id))
		binary->id = (struct build_id){ 0 };
	return binary->limit;
}

/* Returns NULL, or why the file cannot be used. A wanted id of size 0 accepts any. */
static const char *binary_open(struct binary *binary, const struct buf *path, const struct build_id *wanted)
{
	*binary = (struct binary){ .fd = image_open_regular(path) };
	if (binary->fd < 0)
		return binary->fd == -ENOENT ? "the file is not on this machine" : "the file cannot be opened";

	const char *problem = binary_begin(binary);
	if (!problem && wanted->size && !image_id_matches(wanted, &binary->id))
		problem = "the file's build id differs from the recorded one, so it is not used";
	if (problem)
		binary_close(binary);
	return problem;
}

static const struct buf *set_path(struct buf *path, const char *root, const char *middle, const char *end)
{
	buf_truncate(path, 0);
	buf_printf(path, "%s%s%s", root ? root : "", middle, end);
	return path;
}

static const char *find_binary(struct binary *binary, const struct image *image, const char *symfs, struct buf *path)
{
	const char *problem = binary_open(binary, set_path(path, symfs, image->path, ""), &image->id);

	if (!problem || !image->id.size || binary->limit)
		return problem;
	/* A process that still runs has the very file, though it be deleted or in a container. */
	buf_truncate(path, 0);
	buf_printf(path, "/proc/%" PRIu32 "/root%s", image->pid, image->path);
	if (!binary_open(binary, path, &image->id))
		return NULL;
	buf_truncate(path, 0);
	buf_printf(path, "/proc/%" PRIu32 "/exe", image->pid);
	if (!binary_open(binary, path, &image->id))
		return NULL;
	return image_cache_path(image, "elf", path) && !binary_open(binary, path, &image->id) ? NULL : problem;
}

static bool add_debug_file(struct image *image, const struct buf *path, const struct build_id *id)
{
	struct binary debug;

	if (binary_open(&debug, path, id))
		return false;

	const bool found = elf_add_symbols(debug.elf, SHT_SYMTAB, &image->symbols);
	binary_close(&debug);
	return found;
}

/* Looks where gdb and perf look. Without a build id, nothing would show that a debug file belongs to the binary. */
static void add_debug_symbols(struct image *image, const struct binary *binary, const char *symfs, struct buf *path)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	const int folder_length = (int)(strrchr(image->path, '/') + 1 - image->path);
	const char *link = elf_debug_link(binary->elf);

	if (!binary->id.size)
		return;
	set_path(path, symfs, DEBUG_ROOT, "");
	image_append_id_path(&binary->id, path);
	buf_printf(path, ".debug");
	if (add_debug_file(image, path, &binary->id))
		return;
	for (size_t i = 0; link && i < ARRAY_SIZE(places); i++) {
		set_path(path, symfs, places[i][0], "");
		buf_printf(path, "%.*s%s%s", folder_length, image->path, places[i][1], link);
		if (add_debug_file(image, path, &binary->id))
			return;
	}
	if (image_cache_path(image, "debug", path))
		add_debug_file(image, path, &binary->id);
}

static void add_loaded_parts(struct image *image, Elf *elf)
{
	elf_add_symbols(elf, SHT_DYNSYM, &image->symbols);
	elf_add_stubs(elf, &image->symbols);
	elf_list_segments(elf, &image->segments);
}

const char *image_load_file(struct image *image, const struct image_search *search)
{
	struct buf path = { 0 };
	struct binary binary;

	elf_version(EV_CURRENT);

	const char *problem = find_binary(&binary, image, search->symfs, &path);
	if (!problem) {
		/* Among equal aliases the one added last wins, and that should be the full table's. */
		add_loaded_parts(image, binary.elf);
		if (!elf_add_symbols(binary.elf, SHT_SYMTAB, &image->symbols))
			add_debug_symbols(image, &binary, search->symfs, &path);
		binary_close(&binary);
	} else if (binary.limit) {
		problem = image_refuse(image, binary.limit);
	}
	image->segments.failed |= path.failed;
	buf_free(&path);
	return problem;
}

static bool add_own_vdso(struct image *image, bool same_release)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct build_id id = { 0 };
	struct buf copy = { 0 };

	if (!header)
		return false;
	buf_append(&copy, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);

	Elf *elf = copy.failed ? NULL : elf_memory((char *)copy.data, copy.size);
	if (elf)
		build_id_from_elf(elf, &id);

	const bool is_same = elf && (image->id.size ? image_id_matches(&image->id, &id) : same_release);
	if (is_same)
		add_loaded_parts(image, elf);
	elf_end(elf);
	image->segments.failed |= copy.failed;
	buf_free(&copy);
	return is_same;
}

const char *image_load_vdso(struct image *image, const struct image_search *search)
{
	const char *problem = "it is not the running kernel's";
	struct buf path = { 0 };
	struct binary binary;

	elf_version(EV_CURRENT);
	if (add_own_vdso(image, search->same_release))
		return NULL;
	if (image_cache_path(image, "vdso", &path) && !binary_open(&binary, &path, &image->id)) {
		add_loaded_parts(image, binary.elf);
		binary_close(&binary);
		problem = NULL;
	}
	buf_free(&path);
	return problem;
}
