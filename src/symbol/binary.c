#include "symbol/binary.h"

#include "base/system/file.h"
#include "symbol/elf_limits.h"
#include "symbol/elf_symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define DEBUG_ROOT "/usr/lib/debug"

struct binary {
	int fd;
	Elf *elf;
	struct build_id id;
	const char *limit; /* the one that the file is past, or NULL */
};

/* A path from a recording may lead to a device or a FIFO, which must not be opened. Negative errno on failure. */
static int open_regular(const struct buf *path)
{
	struct stat status;

	if (path->failed)
		return -ENOMEM;
	if (stat(buf_text(path), &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOENT;

	const int fd = open(buf_text(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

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
	*binary = (struct binary){ .fd = open_regular(path) };
	if (binary->fd < 0)
		return binary->fd == -ENOENT ? "the file is not on this machine" : "the file cannot be opened";

	const char *problem = binary_begin(binary);
	if (!problem && wanted->size && !dso_id_matches(wanted, &binary->id))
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

static const char *find_binary(struct binary *binary, const struct dso *dso, const char *symfs, struct buf *path)
{
	const char *problem = binary_open(binary, set_path(path, symfs, dso->path, ""), &dso->id);

	if (!problem || !dso->id.size || binary->limit)
		return problem;
	/* If the process still runs, /proc leads to its file even if that is deleted or in a container. */
	buf_truncate(path, 0);
	buf_printf(path, "/proc/%" PRIu32 "/root%s", dso->pid, dso->path);
	if (!binary_open(binary, path, &dso->id))
		return NULL;
	buf_truncate(path, 0);
	buf_printf(path, "/proc/%" PRIu32 "/exe", dso->pid);
	if (!binary_open(binary, path, &dso->id))
		return NULL;
	return dso_cache_path(dso, "elf", path) && !binary_open(binary, path, &dso->id) ? NULL : problem;
}

static bool add_debug_file(struct dso *dso, const struct buf *path, const struct build_id *id)
{
	struct binary debug;

	if (binary_open(&debug, path, id))
		return false;

	const bool found = elf_add_symbols(debug.elf, SHT_SYMTAB, &dso->symbols);
	binary_close(&debug);
	return found;
}

/* Looks where gdb and perf look. Without a build id, nothing would show that a debug file belongs to the binary. */
static void add_debug_symbols(struct dso *dso, const struct binary *binary, const char *symfs, struct buf *path)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	const int folder_length = (int)(strrchr(dso->path, '/') + 1 - dso->path);
	const char *link = elf_debug_link(binary->elf);

	if (!binary->id.size)
		return;
	set_path(path, symfs, DEBUG_ROOT, "");
	dso_append_id_path(&binary->id, path);
	buf_printf(path, ".debug");
	if (add_debug_file(dso, path, &binary->id))
		return;
	for (size_t i = 0; link && i < ARRAY_SIZE(places); i++) {
		set_path(path, symfs, places[i][0], "");
		buf_printf(path, "%.*s%s%s", folder_length, dso->path, places[i][1], link);
		if (add_debug_file(dso, path, &binary->id))
			return;
	}
	if (dso_cache_path(dso, "debug", path))
		add_debug_file(dso, path, &binary->id);
}

static void add_loaded_parts(struct dso *dso, Elf *elf)
{
	elf_add_symbols(elf, SHT_DYNSYM, &dso->symbols);
	elf_add_stubs(elf, &dso->symbols);
	elf_list_segments(elf, &dso->segments);
}

const char *binary_load_file(struct dso *dso, const char *symfs)
{
	struct buf path = { 0 };
	struct binary binary;

	elf_version(EV_CURRENT);

	const char *problem = find_binary(&binary, dso, symfs, &path);
	if (!problem) {
		/* Among equal aliases the one added last wins, and that should be the full table's. */
		add_loaded_parts(dso, binary.elf);
		if (!elf_add_symbols(binary.elf, SHT_SYMTAB, &dso->symbols))
			add_debug_symbols(dso, &binary, symfs, &path);
		binary_close(&binary);
	} else if (binary.limit) {
		problem = dso_refuse(dso, binary.limit);
	}
	dso->segments.failed |= path.failed;
	buf_free(&path);
	return problem;
}

static bool add_own_vdso(struct dso *dso, bool same_release)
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

	const bool is_same = elf && (dso->id.size ? dso_id_matches(&dso->id, &id) : same_release);
	if (is_same)
		add_loaded_parts(dso, elf);
	elf_end(elf);
	dso->segments.failed |= copy.failed;
	buf_free(&copy);
	return is_same;
}

const char *binary_load_vdso(struct dso *dso, bool same_release)
{
	const char *problem = "it is not the running kernel's";
	struct buf path = { 0 };
	struct binary binary;

	elf_version(EV_CURRENT);
	if (add_own_vdso(dso, same_release))
		return NULL;
	if (dso_cache_path(dso, "vdso", &path) && !binary_open(&binary, &path, &dso->id)) {
		add_loaded_parts(dso, binary.elf);
		binary_close(&binary);
		problem = NULL;
	}
	buf_free(&path);
	return problem;
}
