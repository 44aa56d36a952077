#include "symbol/loader.h"

#include <errno.h>
#include <stdlib.h>

/* Without an id, a DSO shares its binary with no other. The kernel's path names its anchor. */
struct binary_key {
	const struct dso *owner;
	const char *kernel_path;
	uint64_t packed_files; /* 0 outside a pack */
	struct build_id id;
	enum dso_kind kind;
};

static void destroy(void *binary)
{
	if (binary)
		binary_free(binary);
	free(binary);
}

void loader_free(struct loader *loader)
{
	dictionary_free_with_values(&loader->binaries, destroy);
	kallsyms_cache_free(&loader->kallsyms);
	search_free(&loader->search);
}

/* Returns NULL, or why the binary has no symbols. */
static const char *read_symbols(struct loader *loader, struct binary *binary)
{
	const char *problem = NULL;

	if (loader->symbol_bytes >= LOADER_MAX_BYTES)
		binary->limit = "the symbols of other images have reached the limit of 4 GiB";
	else if (dso_is_elf(binary->dso))
		problem = binary_load(binary, &loader->search);
	else
		problem = kallsyms_load(binary, &loader->kallsyms, &loader->search.stores);
	if (binary->symbols.is_too_large)
		binary->limit = "its symbols take more than the limit of 1 GiB";
	/* They count even if they are refused, so that many such DSOs cannot each take the time to load. */
	loader->symbol_bytes += symbol_table_bytes(&binary->symbols);
	return binary->limit ? binary->limit : problem;
}

static bool load_new(struct loader *loader, struct dso *dso, struct dictionary_entry *entry)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return false;
	binary->dso = dso;
	binary->key = dso->id;

	const char *problem = read_symbols(loader, binary);
	if (binary->limit || (problem && dso->is_refused)) {
		notify(&loader->notifier, NOTE_WARNING, "%s gets no symbols: %s", dso->name, dso_refuse(dso, problem));
		symbol_table_free(&binary->symbols);
	}

	const bool has_memory =
		symbol_table_sort(&binary->symbols) && !binary->segments.failed && !loader->search.path.failed;
	if (problem) {
		dso->problem = problem;
		destroy(binary);
	} else {
		entry->pointer = binary;
	}
	return has_memory;
}

/* A run may be in a thousand packs, each with the same libc. */
static uint64_t hash_packed_files(const struct dso *dso, struct buf *scratch)
{
	static const char *const items[] = { STORE_ELF, STORE_DEBUG, STORE_VDSO, STORE_KALLSYMS };
	uint64_t hash = 1;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		const struct pack_member *member = store_find_packed(dso->pack, &dso->id, items[i], scratch);

		hash *= GOLDEN_RATIO;
		if (member)
			hash += member->has_checksum ? member->checksum : (uintptr_t)member;
	}
	return hash;
}

bool loader_load(struct loader *loader, struct dso *dso)
{
	struct binary_key key;

	memset(&key, 0, sizeof(key));
	key.owner = dso->id.size ? NULL : dso;
	key.kernel_path = dso->kind == DSO_KERNEL ? dso->path : NULL;
	key.packed_files = dso->pack ? hash_packed_files(dso, &loader->search.path) : 0;
	key.id = dso->id;
	key.kind = dso->kind;
	dso->searches++;

	struct dictionary_entry *entry = dictionary_add(&loader->binaries, &key, sizeof(key));
	const bool has_memory = entry && (entry->pointer || load_new(loader, dso, entry));
	dso->binary = entry ? entry->pointer : NULL;
	return has_memory;
}

bool loader_load_source(struct loader *loader, struct binary *binary)
{
	uint64_t left_bytes = LOADER_MAX_DWARF_BYTES - loader->dwarf_bytes;
	const int rc = binary_load_source(binary, &loader->search, &left_bytes);

	loader->dwarf_bytes = LOADER_MAX_DWARF_BYTES - left_bytes;
	if (rc < 0 && rc != -ENOMEM)
		notify(&loader->notifier, NOTE_WARNING, "%s gets no source lines: %s", binary->dso->name,
		       rc == -EFBIG ? "the DWARF of all images would pass the limit of 4 GiB"
		       : rc == -ENOENT
			       ? "the file that its .gnu_debugaltlink names is missing; install its debug package"
			       : "libdw cannot read its DWARF");
	return rc != -ENOMEM && !loader->search.path.failed;
}

void loader_load_rules(struct loader *loader, struct binary *binary, const struct unwind_arch *arch)
{
	binary->has_sought_rules = true;
	if (loader->dwarf_bytes < LOADER_MAX_DWARF_BYTES)
		binary_load_rules(binary, &loader->search, arch);
	if (binary->rules)
		loader->dwarf_bytes =
			min_u64(loader->dwarf_bytes + unwind_rules_bytes(binary->rules), LOADER_MAX_DWARF_BYTES);
}

static int list_kallsyms(struct loader *loader, const struct binary *binary, binary_file_visitor *visit, void *context)
{
	const struct dso *dso = binary->dso;
	struct elf_file module;
	struct buf text = { 0 };
	int rc = kallsyms_write(binary, &loader->kallsyms, &loader->search.stores, &text) ? 0 : -ENOENT;

	if (text.failed)
		rc = -ENOMEM;
	if (rc == 0)
		rc = visit(context,
			   &(struct binary_file){ dso, &binary->key, STORE_KALLSYMS, -1, text.data, text.size });
	if (rc == 0 && dso->kind == DSO_MODULE && search_module(&loader->search, dso, &module)) {
		rc = visit(context, &(struct binary_file){ dso, &binary->key, STORE_ELF, module.fd, NULL, 0 });
		elf_file_close(&module);
	}
	buf_free(&text);
	return rc;
}

int loader_list_files(struct loader *loader, bool with_dwarf, binary_file_visitor *visit, void *context)
{
	struct dictionary_walk walk = { 0 };
	int rc = 0;

	for (const struct dictionary_entry *entry; rc == 0 && (entry = dictionary_next(&loader->binaries, &walk));) {
		const struct binary *binary = entry->pointer;

		if (!binary)
			continue;
		rc = dso_is_elf(binary->dso) ? binary_list_files(binary, &loader->search, with_dwarf, visit, context)
					     : list_kallsyms(loader, binary, visit, context);
		if (rc == -ENOENT) {
			notify(&loader->notifier, NOTE_WARNING, "%s has gone since its symbols were read",
			       dso_label(binary->dso));
			rc = 0;
		}
	}
	return rc;
}
