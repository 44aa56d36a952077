#include "symbol/binary.h"

#include "go/go_binary.h"
#include "symbol/elf_symbols.h"
#include "symbol/mini_debuginfo.h"
#include "task/elf_limits.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A binary's files while they are open. */
struct files {
	struct elf_file main, debug, alt;
	struct buf vdso;
};

void binary_free(struct binary *binary)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&binary->sources, &cursor));)
		free(slot->pointer);
	map64_free(&binary->sources);
	symbol_table_free(&binary->symbols);
	buf_free(&binary->segments);
	dwarf_source_destroy(binary->dwarf);
	buf_free(&binary->go_bytes);
	unwind_rules_destroy(binary->rules);
}

/* Whichever it returns, close_files() must follow. */
static const char *open_main(struct files *files, const struct dso *dso, struct search *search)
{
	*files = (struct files){ .main.fd = -1, .debug.fd = -1, .alt.fd = -1 };
	return dso->kind == DSO_VDSO ? search_vdso(search, dso, &files->vdso, &files->main)
				     : search_binary(search, dso, &files->main);
}

static void close_files(struct files *files)
{
	elf_file_close(&files->main);
	elf_file_close(&files->debug);
	elf_file_close(&files->alt);
	buf_free(&files->vdso);
}

static bool open_debug(struct files *files, const struct dso *dso, struct search *search, enum debug_need need)
{
	return search_debug_file(search, dso, &files->main, need, &files->debug) ||
	       search_fetch_debug_file(search, &files->main, need, &files->debug);
}

/* For a stripped binary. The network comes last. */
static void add_other_symbols(struct binary *binary, struct files *files, struct search *search)
{
	if (!search_debug_file(search, binary->dso, &files->main, NEED_SYMBOLS, &files->debug)) {
		const int rc = mini_debuginfo_add_symbols(files->main.elf, &binary->symbols);

		if (rc == -EFBIG)
			binary->limit = "its MiniDebugInfo is larger than the limit of 256 MiB";
		if (rc != -ENOENT || elf_add_go_symbols(files->main.elf, &binary->symbols) ||
		    !search_fetch_debug_file(search, &files->main, NEED_SYMBOLS, &files->debug))
			return;
	}
	binary->has_debug_symbols = elf_add_symbols(files->debug.elf, SHT_SYMTAB, &binary->symbols);
}

static struct build_id key_of(const struct elf_file *file)
{
	struct build_id key = file->id;
	struct stat status;

	if (key.size || fstat(file->fd, &status) < 0)
		return key;

	const struct binary_id id = binary_id_stamped(file->fd, &(union mapped_file_id){ .inode = status.st_ino });
	return binary_id_key(&id, &key) ? key : file->id;
}

const char *binary_load(struct binary *binary, struct search *search)
{
	struct files files;
	const char *problem = open_main(&files, binary->dso, search);
	Elf *elf = files.main.elf;

	binary->limit = files.main.limit;
	if (!problem) {
		if (!binary->key.size)
			binary->key = key_of(&files.main);
		binary->is_program = elf_is_program(elf);
		elf_list_segments(elf, &binary->segments);
		/* Among equal aliases the one added last wins, and that should be the full table's. */
		elf_add_symbols(elf, SHT_DYNSYM, &binary->symbols);
		elf_add_stubs(elf, &binary->symbols);
		if (!elf_add_symbols(elf, SHT_SYMTAB, &binary->symbols))
			add_other_symbols(binary, &files, search);
	}
	close_files(&files);
	return problem;
}

void binary_load_rules(struct binary *binary, struct search *search, const struct unwind_arch *arch)
{
	const bool is_vdso = binary->dso->kind == DSO_VDSO;
	struct files files;

	binary->rules_arch = arch;
	if (!open_main(&files, binary->dso, search) &&
	    unwind_rules_create(&binary->rules, arch, files.main.elf, files.main.fd, is_vdso) == 0 && !is_vdso &&
	    !elf_find_section(files.main.elf, ".debug_frame", 0).scn &&
	    search_debug_file(search, binary->dso, &files.main, NEED_NOTHING, &files.debug)) {
		unwind_rules_add_debug_file(binary->rules, files.debug.elf);
		binary->has_debug_rules = elf_find_section(files.debug.elf, ".debug_frame", 0).scn;
	}
	close_files(&files);
}

/* The file that has the DWARF, or NULL. The vdso's own is not used, as its memory does not last. */
static struct elf_file *open_dwarf(struct files *files, const struct dso *dso, struct search *search)
{
	if (dso->kind == DSO_FILE && elf_file_has(&files->main, NEED_DWARF))
		return &files->main;
	return open_debug(files, dso, search, NEED_DWARF) ? &files->debug : NULL;
}

static int spend(uint64_t *budget_bytes, uint64_t bytes)
{
	if (bytes > *budget_bytes)
		return -EFBIG;
	*budget_bytes -= bytes;
	return 0;
}

static int load_dwarf(struct binary *binary, struct elf_file *file, struct elf_file *alt, struct search *search,
		      uint64_t *budget_bytes)
{
	int rc = search_alt_file(search, binary->dso, file, alt);

	if (rc >= 0)
		rc = spend(budget_bytes, elf_dwarf_bytes(file->elf, *budget_bytes) +
						 (alt->elf ? elf_dwarf_bytes(alt->elf, *budget_bytes) : 0));
	return rc < 0 ? rc : dwarf_source_create(&binary->dwarf, file, alt);
}

static int load_go_table(struct binary *binary, Elf *elf, uint64_t *budget_bytes)
{
	if (!go_binary_find_table(elf, ELF_MAX_TABLE_BYTES, &binary->go))
		return 0;
	if (spend(budget_bytes, binary->go.size) < 0)
		return -EFBIG;
	buf_append(&binary->go_bytes, binary->go.bytes, binary->go.size);
	binary->go.bytes = binary->go_bytes.data;
	return binary->go_bytes.failed ? -ENOMEM : 0;
}

int binary_load_source(struct binary *binary, struct search *search, uint64_t *budget_bytes)
{
	struct files files;
	int rc = 0;

	binary->has_sought_source = true;
	if (!open_main(&files, binary->dso, search)) {
		struct elf_file *file = open_dwarf(&files, binary->dso, search);

		rc = file ? load_dwarf(binary, file, &files.alt, search, budget_bytes)
			  : load_go_table(binary, files.main.elf, budget_bytes);
	}
	close_files(&files);
	return rc;
}

static int visit_open_files(const struct files *files, const struct binary *binary, binary_file_visitor *visit,
			    void *context)
{
	const struct dso *dso = binary->dso;
	const struct binary_file list[] = {
		{ dso, &binary->key, dso->kind == DSO_VDSO ? STORE_VDSO : STORE_ELF, files->main.fd, files->vdso.data,
		  files->vdso.size },
		{ dso, files->main.id.size ? &files->main.id : &binary->key, STORE_DEBUG, files->debug.fd, NULL, 0 },
		{ dso, &files->alt.id, STORE_DEBUG, files->alt.fd, NULL, 0 },
	};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(list); i++) {
		if (list[i].key->size && (list[i].fd >= 0 || list[i].size))
			rc = visit(context, &list[i]);
	}
	return rc;
}

int binary_list_files(const struct binary *binary, struct search *search, bool with_dwarf, binary_file_visitor *visit,
		      void *context)
{
	struct files files;
	int rc = -ENOENT;

	if (!open_main(&files, binary->dso, search)) {
		const struct elf_file *dwarf = with_dwarf ? open_dwarf(&files, binary->dso, search) : NULL;

		if (dwarf)
			search_alt_file(search, binary->dso, dwarf, &files.alt);
		if (binary->has_debug_symbols && !files.debug.elf)
			open_debug(&files, binary->dso, search, NEED_SYMBOLS);
		if (binary->has_debug_rules && !files.debug.elf)
			search_debug_file(search, binary->dso, &files.main, NEED_NOTHING, &files.debug);
		rc = visit_open_files(&files, binary, visit, context);
	}
	close_files(&files);
	return rc;
}
