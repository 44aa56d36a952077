#include "symbol/store/items.h"

#include "base/system/file.h"
#include "symbol/store/elf_parts.h"
#include "symbol/store/folder.h"
#include "symbol/store/kernel_symbols.h"
#include "task/store_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define JIT_FOLDER_BYTES (sizeof(STORE_JIT) + 17)

/* The work on one binary. */
struct entry_work {
	struct items *items;
	const struct sampled_binary *binary;
	struct build_id id;
	char key[STORE_KEY_BYTES];
	int entry_fd;	   /* negative if there is no entry */
	struct need *need; /* NULL if the entry stays for good */
	struct cache_draft draft;
	uint64_t draft_bytes;
};

static int reserve(struct items *items, uint64_t bytes, uint64_t limit_bytes)
{
	if (!items->share_bytes || !bytes)
		return 0;
	if (items->needs.bytes + items->reserved_bytes + bytes > limit_bytes ||
	    !items->make_room(items->context, bytes))
		return -ENOBUFS;
	items->reserved_bytes += bytes;
	return 0;
}

static uint64_t overhead_of(const struct need *need)
{
	return need->bytes || need->is_inherited ? 0 : NEED_OVERHEAD_BYTES;
}

/* Returns the descriptor of a new item in the draft. A debug file must not take the room of later binaries. */
static int begin_item(struct entry_work *work, const char *item, uint64_t bytes)
{
	struct items *items = work->items;
	const uint64_t limit_bytes = strcmp(item, STORE_DEBUG) == 0 ? items->share_bytes / 2 : items->share_bytes;
	int rc = bytes > ITEM_MAX_BYTES ? -E2BIG : cache_check_space(&items->cache, bytes);

	if (rc == 0 && work->need)
		rc = reserve(items, bytes + (work->draft_bytes ? 0 : overhead_of(work->need)), limit_bytes);
	return rc < 0 ? rc : cache_draft_add(&items->cache, &work->draft, item);
}

static int end_item(struct entry_work *work, const char *item, uint64_t bytes, int fd, int rc)
{
	if (close(fd) < 0 && rc == 0)
		rc = -errno;
	if (rc < 0)
		unlinkat(work->draft.fd, item, 0);
	else
		work->draft_bytes += bytes;
	return rc;
}

static int write_item(struct entry_work *work, const char *item, const void *bytes, size_t size)
{
	const int fd = begin_item(work, item, size);

	return fd < 0 ? fd : end_item(work, item, size, fd, file_write_all(fd, bytes, size));
}

static int copy_item(struct entry_work *work, const char *item, int from_fd)
{
	const struct binary_id *id = &work->binary->id;
	struct stat before;

	/* The copy is checked too. This saves deleting recordings to make room for the wrong file. */
	const int rc = source_io_examine(&work->items->io, id, from_fd, &before);
	if (rc < 0)
		return rc;

	const int fd = begin_item(work, item, (uint64_t)before.st_size);
	return fd < 0 ? fd
		      : end_item(work, item, (uint64_t)before.st_size, fd,
				 source_io_copy(&work->items->io, id, from_fd, &before, fd));
}

/* A crash can cut an item short, and perf's hard link changes with the file that it was made of. */
static int open_sound_copy(const struct entry_work *work, const char *item)
{
	int fd = work->entry_fd < 0 ? -1 : file_open_entry(work->entry_fd, item);

	if (fd >= 0 && (binary_id_confirm_copy(&work->binary->id, fd) < 0 || !elf_parts_read(fd).is_whole))
		file_close(&fd);
	return fd;
}

static bool has_sound_copy(const struct entry_work *work, const char *item)
{
	int fd = open_sound_copy(work, item);
	const bool found = fd >= 0;

	file_close(&fd);
	return found;
}

/* What a bounded run adds to an entry that stays for good is never deleted, so it adds only what names depend on. */
static bool may_add_extras(const struct entry_work *work)
{
	return work->need || !work->items->is_bounded;
}

static bool is_hard_link(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink > 1;
}

static int add_debug_file(struct entry_work *work, int copy_fd, int sampled_fd)
{
	if (!may_add_extras(work) || has_sound_copy(work, STORE_DEBUG))
		return 0;

	int fd = source_io_open_debug_file(&work->items->io, work->binary, copy_fd, sampled_fd);
	const int rc = fd >= 0 ? copy_item(work, STORE_DEBUG, fd) : fd == -EINPROGRESS ? fd : 0;
	source_io_close(&work->items->io, &fd);
	return rc == -ENOBUFS ? 0 : rc;
}

static int add_elf(struct entry_work *work, int sampled_fd)
{
	int stored_fd = open_sound_copy(work, STORE_ELF);
	int rc = 0;

	if (stored_fd < 0)
		rc = sampled_fd < 0 ? -ENODATA : copy_item(work, STORE_ELF, sampled_fd);
	else if (is_hard_link(stored_fd) && may_add_extras(work))
		rc = copy_item(work, STORE_ELF, stored_fd);
	if (rc == 0)
		rc = add_debug_file(work, stored_fd < 0 ? sampled_fd : stored_fd, sampled_fd);
	file_close(&stored_fd);
	return rc;
}

static int add_vdso(struct entry_work *work)
{
	size_t size;
	const void *image = own_vdso(&size);

	if (has_sound_copy(work, STORE_VDSO))
		return 0;
	return size ? write_item(work, STORE_VDSO, image, size) : -ENODATA;
}

/* perf also saves the lines when their addresses are hidden. The last line's is never truly zero. */
static bool has_sound_kallsyms(const struct entry_work *work)
{
	int fd = work->entry_fd < 0 ? -1 : file_open_entry(work->entry_fd, STORE_KALLSYMS);
	char tail[1024] = "";
	struct stat status;
	ssize_t size = 0;

	if (fd >= 0 && fstat(fd, &status) == 0)
		size = pread(fd, tail, sizeof(tail) - 1,
			     (off_t)sub_or_zero((uint64_t)status.st_size, sizeof(tail) - 1));
	file_close(&fd);
	if (size <= 0 || tail[size - 1] != '\n')
		return false;
	tail[size - 1] = '\0';

	const char *last = strrchr(tail, '\n');
	return strtoull(last ? last + 1 : tail, NULL, 16) != 0;
}

static int add_kallsyms(struct entry_work *work)
{
	struct items *items = work->items;
	const bool is_kernel = work->binary->kind == BINARY_KERNEL;
	struct buf lines = { 0 };

	if (has_sound_kallsyms(work))
		return 0;
	if (items->kallsyms_is_hidden)
		return -ENODATA;

	/* Reading takes the kernel a tenth of a second, so it is not repeated for each file while there is no room. */
	int rc = is_kernel ? cache_check_space(&items->cache, items->kallsyms_bytes) : 0;
	if (rc == 0 && is_kernel && work->need && items->share_bytes &&
	    items->needs.bytes + items->kallsyms_bytes > items->share_bytes)
		rc = -ENOBUFS;
	if (rc < 0)
		return rc;
	rc = kernel_symbols_read(work->binary->path, &work->id, &lines);
	items->kallsyms_is_hidden = rc == -EACCES;
	if (rc == 0 && is_kernel)
		items->kallsyms_bytes = lines.size + NEED_OVERHEAD_BYTES;
	if (rc == 0)
		rc = write_item(work, STORE_KALLSYMS, lines.data, lines.size);
	buf_free(&lines);
	return items->kallsyms_is_hidden ? -ENODATA : rc;
}

/* perf names a module's samples from its file. */
static int add_module(struct entry_work *work)
{
	int rc = add_kallsyms(work);

	if (rc < 0 && rc != -ENODATA)
		return rc;

	int fd = source_io_open_module(&work->items->io, work->binary);
	if (fd >= 0 || fd == -EINPROGRESS)
		rc = fd < 0 ? fd : add_elf(work, fd);
	source_io_close(&work->items->io, &fd);
	return rc;
}

static int add_items(struct entry_work *work)
{
	switch (work->binary->kind) {
	case BINARY_VDSO:
		return add_vdso(work);
	case BINARY_KERNEL:
		return add_kallsyms(work);
	case BINARY_MODULE:
		return add_module(work);
	case BINARY_FILE:
		break;
	}
	return add_elf(work, work->binary->fd);
}

/* With the lock held. Afterwards, no other recorder deletes the entry. */
static int claim(struct entry_work *work, uint32_t sequence)
{
	struct items *items = work->items;

	work->entry_fd = cache_find(&items->cache, work->key, work->binary->kind == BINARY_KERNEL);
	if (work->entry_fd < 0 && work->entry_fd != -ENOENT)
		return work->entry_fd;
	if (!items->is_bounded)
		expiry_clear(&items->cache, work->key);
	else if (work->entry_fd < 0 || expiry_is_set(&items->cache, work->key))
		return needs_add(&items->needs, work->key, sequence, &work->need);
	return 0;
}

/* With the lock held. Another recorder may have made the entry in the meantime. */
static int publish(struct entry_work *work)
{
	const struct cache *cache = &work->items->cache;
	const bool is_kernel = work->binary->kind == BINARY_KERNEL;
	int rc = 0;

	file_close(&work->entry_fd);
	work->entry_fd = cache_find(cache, work->key, is_kernel);
	if (work->entry_fd < 0 && work->entry_fd != -ENOENT)
		return work->entry_fd;
	if (!work->items->is_bounded)
		expiry_clear(cache, work->key);
	else if (work->need && work->entry_fd < 0)
		rc = expiry_set(cache, work->key);
	return rc < 0 ? rc : cache_publish(cache, &work->draft, work->key, is_kernel, work->entry_fd);
}

/* An entry that another series made counts too, as this one may be the last to need it. */
static int count_existing_entry(struct entry_work *work)
{
	struct items *items = work->items;

	if (!work->need || work->entry_fd < 0 || !overhead_of(work->need))
		return 0;

	const uint64_t bytes = folder_bytes(work->entry_fd) + NEED_OVERHEAD_BYTES;
	const int rc = reserve(items, bytes, items->share_bytes);
	if (rc == 0)
		needs_set_bytes(&items->needs, work->need, bytes);
	items->reserved_bytes = 0;
	return rc;
}

static void update_count(struct entry_work *work)
{
	struct items *items = work->items;
	struct need *need = work->need;

	if (need && work->draft_bytes && !need->is_inherited)
		needs_set_bytes(&items->needs, need, cache_entry_bytes(&items->cache, work->key) + NEED_OVERHEAD_BYTES);
	else if (need && work->draft_bytes)
		needs_set_bytes(&items->needs, need, need->bytes + work->draft_bytes);
	else if (need && overhead_of(need))
		needs_drop(&items->needs, need);
	items->reserved_bytes = 0;
}

int items_keep_binary(struct items *items, const struct sampled_binary *binary, uint32_t sequence)
{
	struct entry_work work = { .items = items, .binary = binary, .entry_fd = -1, .draft.fd = -1 };

	/* One byte names a folder of links, but no link in it. */
	if (!binary_id_key(&binary->id, &work.id) || work.id.size < 2)
		return -ENODATA;
	store_key_text(&work.id, work.key);

	int rc = cache_open(&items->cache);
	if (rc < 0)
		return rc;
	cache_lock(&items->cache);
	rc = claim(&work, sequence);
	cache_unlock(&items->cache);
	if (rc == 0)
		rc = count_existing_entry(&work);
	if (rc == 0)
		rc = add_items(&work);
	if (work.draft_bytes) {
		cache_lock(&items->cache);
		const int published = publish(&work);
		cache_unlock(&items->cache);
		rc = published < 0 ? published : rc;
	}
	cache_draft_close(&items->cache, &work.draft);
	update_count(&work);
	file_close(&work.entry_fd);
	return rc;
}

static int open_jit_item(const struct items *items, uint64_t run_id, const char *name, int flags)
{
	char folder[JIT_FOLDER_BYTES];

	snprintf(folder, sizeof(folder), STORE_JIT "/%016" PRIx64, run_id);
	return folder_open_file(items->cache.fd, folder, name, flags);
}

/* Leaves *out NULL unless the run is bounded. */
static int add_jit_need(struct items *items, uint64_t run_id, const char *name, uint32_t sequence, struct need **out)
{
	char full_name[NAME_MAX + 1];

	snprintf(full_name, sizeof(full_name), "%016" PRIx64 ".%s", run_id, name);
	return items->is_bounded ? needs_add(&items->needs, full_name, sequence, out) : 0;
}

static int append_whole(const struct items *items, uint64_t run_id, const char *name, const void *bytes, size_t size,
			uint64_t *offset)
{
	int fd = open_jit_item(items, run_id, name, O_WRONLY | O_CREAT);

	if (fd < 0)
		return fd;

	const off_t end = lseek(fd, 0, SEEK_END);
	int rc = end < 0 ? -errno : 0;
	if (rc == 0)
		rc = (uint64_t)end + size > ITEM_MAX_BYTES ? -E2BIG : file_write_all(fd, bytes, size);
	if (rc < 0 && end >= 0 && ftruncate(fd, end) < 0)
		rc = -errno;
	*offset = (uint64_t)end;
	file_close(&fd);
	return rc;
}

int items_append_jit(struct items *items, uint64_t run_id, const char *name, const void *bytes, size_t size,
		     uint32_t sequence, uint64_t *offset)
{
	struct need *need = NULL;
	int rc = cache_open(&items->cache);

	if (rc == 0)
		rc = cache_check_space(&items->cache, size);
	if (rc == 0)
		rc = add_jit_need(items, run_id, name, sequence, &need);
	if (rc == 0 && need)
		rc = reserve(items, size + overhead_of(need), items->share_bytes);
	if (rc == 0)
		rc = append_whole(items, run_id, name, bytes, size, offset);
	if (need && rc == 0)
		needs_set_bytes(&items->needs, need, need->bytes + size + overhead_of(need));
	else if (need && overhead_of(need))
		needs_drop(&items->needs, need);
	items->reserved_bytes = 0;
	return rc;
}

int items_need_jit(struct items *items, uint64_t run_id, const char *name, uint32_t sequence)
{
	struct need *need;
	const int rc = cache_open(&items->cache);
	const int fd = rc < 0 ? rc : open_jit_item(items, run_id, name, O_RDONLY);

	if (fd < 0)
		return fd;
	close(fd);
	return add_jit_need(items, run_id, name, sequence, &need);
}
