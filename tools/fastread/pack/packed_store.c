#include "fastread/pack/packed_store.h"

#include "base/system/file.h"
#include "fastread/pack/strip.h"
#include "task/symbol_names.h"

#include <errno.h>

struct packed_store {
	struct tar_writer *writer;
	const struct notifier *notifier;
	bool with_dwarf;
	struct dictionary written; /* by path. An ELF file's entry has its struct symbol_names as two numbers */
	struct buf path, target;
	const char *jit_folder;
};

/* Sets store->path. Returns NULL if out of memory. */
static struct dictionary_entry *entry_of(struct packed_store *store, const struct binary_file *file, const char *item,
					 bool *is_new)
{
	const size_t known = store->written.count;

	buf_truncate(&store->path, 0);
	buf_printf(&store->path, PACK_STORE "/");
	store_append_folder(file->key, file->dso->kind == DSO_KERNEL, &store->path);
	buf_printf(&store->path, "/%s", item);

	struct dictionary_entry *entry =
		store->path.failed ? NULL : dictionary_add(&store->written, store->path.data, store->path.size);
	*is_new = store->written.count > known;
	return entry;
}

static int add_link(struct packed_store *store, const struct binary_file *file)
{
	bool is_new;

	if (!entry_of(store, file, "", &is_new))
		return -ENOMEM;
	/* One byte names a folder of links, but no link in it. */
	if (!is_new || file->key->size < 2)
		return 0;
	buf_truncate(&store->path, 0);
	store_binary_path(&store->path, PACK_STORE, file->key, NULL);
	buf_truncate(&store->target, 0);
	buf_printf(&store->target, "../../");
	store_append_folder(file->key, file->dso->kind == DSO_KERNEL, &store->target);
	if (store->path.failed || store->target.failed)
		return -ENOMEM;
	tar_writer_add_link(store->writer, buf_text(&store->path), buf_text(&store->target));
	return 0;
}

static int add_open_file(struct packed_store *store, const struct binary_file *file)
{
	struct tar_file member = { .path = buf_text(&store->path), .source = dso_label(file->dso) };
	int stripped_fd = store->with_dwarf ? -ENODATA : strip_dwarf(file->fd, file->key);

	if (stripped_fd < 0 && stripped_fd != -ENODATA)
		notify(store->notifier, NOTE_WARNING, "cannot take the DWARF out of %s: %s; it is packed whole",
		       member.source, strerror(-stripped_fd));

	const int rc = extent_of_file(stripped_fd < 0 ? file->fd : stripped_fd, &member.extent);
	if (rc == 0)
		tar_writer_add_file(store->writer, &member);
	file_close(&stripped_fd);
	return rc;
}

/* Inputs that are packs may each have their own file for one id. A stripped copy gets the other for its debug file. */
static int add_item(struct packed_store *store, const struct binary_file *file)
{
	const struct symbol_names names = file->fd < 0 ? (struct symbol_names){ 0 } : symbol_names_of(file->fd);
	bool is_new;
	struct dictionary_entry *entry = entry_of(store, file, file->item, &is_new);

	if (entry && !is_new && !entry->samples && names.size)
		entry = entry_of(store, file, STORE_DEBUG, &is_new);
	if (!entry)
		return -ENOMEM;
	if (!is_new &&
	    symbol_names_clash(names, (struct symbol_names){ (uint32_t)entry->samples, (uint32_t)entry->period }))
		return error_set(&store->writer->failure, -EEXIST,
				 "the inputs have two builds of %s with one build id; pack them apart",
				 dso_label(file->dso));
	if (!is_new)
		return 0;
	entry->samples = names.size;
	entry->period = names.hash;
	if (file->fd >= 0)
		return add_open_file(store, file);
	tar_writer_add_bytes(store->writer, buf_text(&store->path), file->bytes, file->size);
	return 0;
}

static int add_binary_file(void *context, const struct binary_file *file)
{
	struct packed_store *store = context;
	int rc = add_item(store, file);

	if (rc == 0)
		rc = add_link(store, file);
	return rc == 0 && store->writer->failure.code ? -ECANCELED : rc;
}

static int add_jit_item(void *context, const char *name, const void *bytes, size_t size)
{
	struct packed_store *store = context;

	buf_truncate(&store->path, 0);
	buf_printf(&store->path, "%s/%s", store->jit_folder, name);
	if (store->path.failed)
		return -ENOMEM;
	tar_writer_add_bytes(store->writer, buf_text(&store->path), bytes, size);
	return 0;
}

void packed_store_write(struct tar_writer *writer, struct resolver *resolver, bool with_dwarf,
			const struct notifier *notifier)
{
	struct packed_store store = {
		.writer = writer, .notifier = notifier, .with_dwarf = with_dwarf, .jit_folder = PACK_STORE
	};
	int rc = jit_names_list_used(resolver_jit_names(resolver), add_jit_item, &store);

	store.jit_folder = PACK_PERF_MAPS;
	if (rc == 0)
		rc = jit_names_list_perf_maps(resolver_jit_names(resolver), add_jit_item, &store);
	if (rc == 0)
		rc = resolver_list_files(resolver, with_dwarf, add_binary_file, &store);
	if (rc < 0 && !writer->failure.code)
		error_set(&writer->failure, rc, "cannot gather the symbols for %s: %s", writer->output.path,
			  strerror(-rc));
	dictionary_free(&store.written);
	buf_free(&store.path);
	buf_free(&store.target);
}
