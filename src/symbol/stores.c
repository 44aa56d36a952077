#include "symbol/stores.h"

#include "symbol/elf_file.h"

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

void store_append_folder(const struct build_id *id, bool is_kernel, struct buf *out)
{
	char key[STORE_KEY_BYTES];

	buf_printf(out, "%s/%s", is_kernel ? STORE_KERNELS : STORE_BINARIES, store_key_text(id, key));
}

struct pack_member *store_find_packed(const struct pack *pack, const struct build_id *id, const char *item,
				      struct buf *path)
{
	struct pack_member *member = NULL;

	for (int is_kernel = 0; !member && is_kernel < 2; is_kernel++) {
		buf_truncate(path, 0);
		buf_printf(path, PACK_STORE "/");
		store_append_folder(id, is_kernel, path);
		buf_printf(path, "/%s", item);
		member = pack_find(pack, buf_text(path));
	}
	return member;
}

bool stores_open_next(const struct stores *stores, struct store_walk *walk, struct buf *path, int *fd)
{
	const char *const *folders = (const void *)stores->folders.data;
	const size_t index = walk->next++;

	if (!walk->id->size || index >= (walk->pack ? 1 : stores->folders.size / sizeof(*folders)))
		return false;
	if (walk->pack) {
		*fd = pack_extract(walk->pack, store_find_packed(walk->pack, walk->id, walk->item, path));
		return true;
	}
	buf_truncate(path, 0);
	store_binary_path(path, folders[index], walk->id, walk->item);
	*fd = open_regular(buf_text(path));
	return true;
}
