#include "symbol/jit/used.h"

#include "task/store_layout.h"

#include <errno.h>
#include <stdlib.h>

void used_free(struct used *used)
{
	dictionary_free_with_values(&used->items, buf_destroy);
	dictionary_free(&used->lines);
}

static struct buf *item_of(struct used *used, uint64_t run_id, const char *name)
{
	struct buf path = { 0 };

	store_jit_path(&path, "", run_id, name);

	/* The name is what follows the first slash. */
	struct dictionary_entry *entry =
		path.failed ? NULL : dictionary_add(&used->items, path.data + 1, path.size - 1);
	buf_free(&path);
	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct buf));
	used->failed |= !entry || !entry->pointer;
	return entry ? entry->pointer : NULL;
}

void used_write(struct used *used, uint64_t run_id, const char *name, uint64_t offset, const void *bytes, size_t size)
{
	struct buf *item = used->is_on ? item_of(used, run_id, name) : NULL;

	if (!item || offset > item->size)
		return;
	buf_truncate(item, offset);
	buf_append(item, bytes, size);
	used->failed |= item->failed;
}

void used_extend(struct used *used, uint64_t run_id, const char *name, uint64_t offset, const void *bytes, size_t size)
{
	const struct buf *item = used->is_on ? item_of(used, run_id, name) : NULL;

	if (item && item->size < offset + size)
		used_write(used, run_id, name, offset, bytes, size);
}

void used_add_line(struct used *used, uint64_t run_id, uint32_t pid, struct index_line line)
{
	const uint64_t key[] = { run_id, pid, line.word, line.begin_ns, line.value };
	char name[ITEM_NAME_BYTES];

	if (!used->is_on || dictionary_find(&used->lines, key, sizeof(key)))
		return;
	index_name(pid, name);

	struct buf *index = item_of(used, run_id, name);
	if (index)
		index_print(index, line);
	used->failed |= !index || index->failed || !dictionary_add(&used->lines, key, sizeof(key));
}

static int by_path(const void *left, const void *right)
{
	return strcmp((*(struct dictionary_entry *const *)left)->key, (*(struct dictionary_entry *const *)right)->key);
}

int used_list(struct used *used, jit_item_visitor *visit, void *context)
{
	struct dictionary_entry **entries = used->failed ? NULL : dictionary_sorted(&used->items, by_path);
	int rc = entries ? 0 : -ENOMEM;

	for (size_t i = 0; rc == 0 && i < used->items.count; i++) {
		const struct buf *item = entries[i]->pointer;

		rc = visit(context, entries[i]->key, buf_text(item), item->size);
	}
	free(entries);
	return rc;
}
