#include "fastrec/run/retention.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static struct kept_file *files(const struct retention *retention)
{
	return (struct kept_file *)retention->files.data;
}

/* Those that are gone included. */
static size_t entry_count(const struct retention *retention)
{
	return retention->files.size / sizeof(struct kept_file);
}

void retention_init(struct retention *retention, const struct series *series, struct retention_settings limits,
		    uint64_t file_bytes, const struct notifier *notifier)
{
	*retention = (struct retention){
		.limits = limits, .series = series, .notifier = notifier, .file_bytes = file_bytes
	};
}

void retention_free(struct retention *retention)
{
	buf_free(&retention->files);
}

int retention_add(struct retention *retention, const struct kept_file *file, struct error *err)
{
	if (!retention->limits.max_files && !retention->limits.max_bytes)
		return 0;
	buf_append(&retention->files, file, sizeof(*file));
	if (retention->files.failed)
		return error_no_memory(err);
	retention->count++;
	retention->count_within++;
	retention->bytes += file->bytes;
	if (!file->earlier)
		retention->file_bytes = max_u64(retention->file_bytes, file->bytes);
	return 0;
}

/* The size is compared too, as a file system may hand a freed inode number straight to the next file. */
static bool is_ours(const struct retention *retention, struct kept_file *file)
{
	struct file_note note;
	struct stat entry;

	if (!series_look_up(retention->series, file->stamp, &entry) || !S_ISREG(entry.st_mode) ||
	    entry.st_dev != file->device || entry.st_ino != file->inode || (uint64_t)entry.st_size != file->bytes)
		return false;
	if (file->earlier && !file->has_note)
		file->has_note = series_read_note(retention->series, file->stamp, &note) > 0;
	return !file->earlier || file->has_note;
}

static void forget(struct retention *retention, size_t index)
{
	struct kept_file *file = &files(retention)[index];

	file->gone = true;
	retention->count--;
	retention->count_within -= index >= retention->within_count;
	retention->bytes -= file->bytes;
	while (retention->oldest < entry_count(retention) && files(retention)[retention->oldest].gone)
		retention->oldest++;
}

/* Once most entries are gone, so that each is moved only a few times on average. */
static void compact(struct retention *retention)
{
	size_t kept = 0;

	if (retention->count >= entry_count(retention) / 2)
		return;
	for (size_t i = retention->oldest; i < entry_count(retention); i++)
		if (!files(retention)[i].gone)
			files(retention)[kept++] = files(retention)[i];
	buf_truncate(&retention->files, kept * sizeof(struct kept_file));
	retention->within_count = kept - retention->count_within;
	retention->oldest = retention->unchecked = 0;
}

static void delete_file(struct retention *retention, size_t index)
{
	struct kept_file *file = &files(retention)[index];
	char name[SERIES_NAME_BYTES], path[PATH_MAX];

	series_path(retention->series, file->stamp, path);
	if (!is_ours(retention, file)) {
		notify(retention->notifier, NOTE_DETAIL, "%s is not as fastrec left it, and is left alone", path);
	} else if (unlinkat(retention->series->place.folder_fd, series_name(retention->series, file->stamp, name), 0) <
		   0) {
		notify(retention->notifier, NOTE_WARNING, "cannot delete %s: %s; remove it by hand", path,
		       strerror(errno));
	} else {
		retention->deleted++;
		series_clear_pending(retention->series, file->stamp);
		if (file->needed)
			notify(retention->notifier, NOTE_WARNING,
			       "deleted %s before its hook had finished, to stay under --switch-max-bytes; raise that, "
			       "or make the hook faster",
			       path);
		else
			notify(retention->notifier, NOTE_DETAIL, "deleted %s", path);
	}
	forget(retention, index);
}

void retention_release(struct retention *retention, uint64_t stamp)
{
	struct kept_file *file = retention->count ? bsearch(&stamp, files(retention), entry_count(retention),
							    sizeof(*file), stamp_compare)
						  : NULL;

	if (!file || file->gone)
		return;

	const size_t index = (size_t)(file - files(retention));
	file->needed = false;
	if (index < retention->within_count)
		delete_file(retention, index);
	else if (!is_ours(retention, file))
		forget(retention, index); /* the hook has moved it away */
}

/*
 * Files that were moved away, or are not fastrec's, must not cost the life of one that is left. Each call goes on
 * where the last one stopped, from newer files to older ones.
 */
static void forget_missing(struct retention *retention)
{
	uint64_t present = 0;

	while (present < min_u64(retention->count, RETENTION_CHECKED_FILES)) {
		if (retention->unchecked <= retention->oldest)
			retention->unchecked = entry_count(retention);

		struct kept_file *file = &files(retention)[--retention->unchecked];
		if (file->gone)
			continue;
		if (is_ours(retention, file))
			present++;
		else
			forget(retention, retention->unchecked);
	}
}

static bool has_too_many(const struct retention *retention)
{
	return retention->limits.max_files && retention->count_within > retention->limits.max_files;
}

static void enforce_count(struct retention *retention)
{
	while (has_too_many(retention)) {
		const size_t index = retention->within_count++;
		const struct kept_file *file = &files(retention)[index];

		retention->count_within -= !file->gone;
		if (!file->gone && !file->needed)
			delete_file(retention, index);
	}
}

static void delete_down_to(struct retention *retention, uint64_t allowed_bytes, bool spare_needed)
{
	uint64_t unseen = retention->count;

	for (size_t i = retention->oldest; unseen > 1 && retention->bytes > allowed_bytes; i++) {
		const struct kept_file *file = &files(retention)[i];

		unseen -= !file->gone;
		if (!file->gone && !(spare_needed && file->needed))
			delete_file(retention, i);
	}
}

static void enforce_bytes(struct retention *retention, uint64_t allowed_bytes)
{
	delete_down_to(retention, allowed_bytes, true);
	delete_down_to(retention, allowed_bytes, false);
	if (retention->bytes > allowed_bytes && !retention->warned_of_cap) {
		retention->warned_of_cap = true;
		notify(retention->notifier, NOTE_WARNING,
		       "one file takes about half of --switch-max-bytes, so the newest and the live one may exceed it; "
		       "raise it");
	}
}

/* What the cap leaves to finished files. */
static uint64_t allowance(const struct retention *retention, bool recording)
{
	/* The next file waits for us. It may pass the size trigger by its last batch and its ending. */
	const uint64_t room_bytes = recording ? retention->file_bytes + retention->file_bytes / 4 : 0;

	if (!retention->limits.max_bytes)
		return UINT64_MAX;
	return sub_or_zero(retention->limits.max_bytes, room_bytes + retention->store_bytes);
}

void retention_enforce(struct retention *retention, bool recording)
{
	const uint64_t allowed_bytes = allowance(retention, recording);

	if (has_too_many(retention) || retention->bytes > allowed_bytes) {
		forget_missing(retention);
		enforce_count(retention);
		enforce_bytes(retention, allowed_bytes);
	}
	compact(retention);
}

bool retention_make_room(struct retention *retention, uint64_t bytes, bool recording)
{
	const uint64_t allowed_bytes = allowance(retention, recording);

	if (bytes > allowed_bytes)
		return false;
	if (retention->bytes > allowed_bytes - bytes) {
		forget_missing(retention);
		delete_down_to(retention, allowed_bytes - bytes, true);
		compact(retention);
	}
	if (retention->bytes > allowed_bytes - bytes)
		return false;
	retention->store_bytes += bytes;
	return true;
}

uint64_t retention_oldest_stamp(const struct retention *retention)
{
	return retention->count ? files(retention)[retention->oldest].stamp : 0;
}

uint64_t retention_newest_stamp(const struct retention *retention)
{
	for (size_t i = entry_count(retention); i-- > 0;)
		if (!files(retention)[i].gone)
			return files(retention)[i].stamp;
	return 0;
}
