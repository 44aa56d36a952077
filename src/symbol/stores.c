#include "symbol/stores.h"

#include <errno.h>

void stores_free(struct stores *stores)
{
	dictionary_free(&stores->known);
	buf_free(&stores->folders);
}

int stores_add(struct stores *stores, const char *folder)
{
	const size_t count = stores->known.count;
	const char *kept = dictionary_text(&stores->known, folder);

	if (stores->known.count > count)
		buf_append(&stores->folders, &kept, sizeof(kept));
	return stores->known.failed || stores->folders.failed ? -ENOMEM : stores->known.count > count;
}

bool stores_path(const struct stores *stores, size_t index, const struct build_id *id, const char *file,
		 struct buf *out)
{
	const char *const *folders = (const void *)stores->folders.data;

	if (!id->size || index >= stores->folders.size / sizeof(*folders))
		return false;
	buf_truncate(out, 0);
	store_binary_path(out, folders[index], id, file);
	return true;
}

void store_append_name(const struct build_id *id, struct buf *out)
{
	char key[STORE_KEY_BYTES] = "";

	store_key_text(id, key);
	buf_printf(out, STORE_LINKS "/%.2s/%s", key, key + 2);
}
