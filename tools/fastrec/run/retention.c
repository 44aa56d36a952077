#include "fastrec/run/retention.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct kept_file {
	char *path;
	uint64_t device, inode, bytes;
	uint32_t sequence;
};

static struct kept_file *files(const struct retention *retention)
{
	return (struct kept_file *)retention->files.data;
}

static size_t file_count(const struct retention *retention)
{
	return retention->files.size / sizeof(struct kept_file);
}

void retention_init(struct retention *retention, struct retention_settings limits, uint64_t file_bytes,
		    struct file_user user, const struct notifier *notifier)
{
	*retention =
		(struct retention){ .limits = limits, .user = user, .notifier = notifier, .file_bytes = file_bytes };
}

void retention_free(struct retention *retention)
{
	for (size_t i = 0; i < file_count(retention); i++)
		free(files(retention)[i].path);
	buf_free(&retention->files);
}

int retention_add(struct retention *retention, const struct file_report *file, struct error *err)
{
	if (!retention->limits.max_files && !retention->limits.max_bytes)
		return 0;

	char *path = strdup(file->path);
	struct kept_file *kept = path ? buf_extend(&retention->files, sizeof(*kept)) : NULL;
	if (!kept) {
		free(path);
		return error_no_memory(err);
	}
	*kept = (struct kept_file){ path, file->device, file->inode, file->bytes, file->note.sequence };
	retention->file_bytes = max_u64(retention->file_bytes, file->bytes);
	return 0;
}

/* The size is compared too, as a file system may hand a freed inode number straight to the next file. */
static bool is_still_ours(const struct kept_file *file)
{
	struct stat status;

	return lstat(file->path, &status) == 0 && S_ISREG(status.st_mode) && status.st_dev == file->device &&
	       status.st_ino == file->inode && (uint64_t)status.st_size == file->bytes;
}

static void forget(struct retention *retention, size_t index)
{
	struct kept_file *file = &files(retention)[index];

	free(file->path);
	memmove(file, file + 1, (file_count(retention) - index - 1) * sizeof(*file));
	buf_truncate(&retention->files, retention->files.size - sizeof(*file));
}

static bool is_needed(const struct retention *retention, size_t index)
{
	return retention->user.needs(retention->user.context, files(retention)[index].sequence);
}

static void delete_file(struct retention *retention, size_t index)
{
	const struct kept_file *file = &files(retention)[index];

	if (!is_still_ours(file)) {
		notify(retention->notifier, NOTE_DETAIL, "%s has been moved or changed, and is left alone", file->path);
	} else if (unlink(file->path) < 0) {
		notify(retention->notifier, NOTE_WARNING, "cannot delete %s: %s; remove it by hand", file->path,
		       strerror(errno));
	} else {
		retention->deleted++;
		if (is_needed(retention, index))
			notify(retention->notifier, NOTE_WARNING,
			       "deleted %s before its hook had finished, to stay under --switch-max-bytes; raise that, "
			       "or make the hook faster",
			       file->path);
		else
			notify(retention->notifier, NOTE_DETAIL, "deleted %s", file->path);
	}
	forget(retention, index);
}

static void enforce_count(struct retention *retention)
{
	for (size_t i = 0; i + retention->limits.max_files < file_count(retention);) {
		if (is_needed(retention, i))
			i++;
		else
			delete_file(retention, i);
	}
}

static uint64_t kept_bytes(const struct retention *retention)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < file_count(retention); i++)
		bytes += files(retention)[i].bytes;
	return bytes;
}

/* Files that a hook has moved away take no room here, and must not cost the life of one that is left. */
static void forget_missing(struct retention *retention)
{
	for (size_t i = file_count(retention); i-- > 0;)
		if (!is_still_ours(&files(retention)[i]))
			forget(retention, i);
}

static void delete_down_to(struct retention *retention, uint64_t allowed_bytes, bool spare_needed)
{
	for (size_t i = 0; i + 1 < file_count(retention) && kept_bytes(retention) > allowed_bytes;) {
		if (spare_needed && is_needed(retention, i))
			i++;
		else
			delete_file(retention, i);
	}
}

static void enforce_bytes(struct retention *retention, bool recording)
{
	/* The next file waits for us. It may pass the size trigger by its last chunk and its ending. */
	const uint64_t room_bytes = recording ? retention->file_bytes + retention->file_bytes / 4 : 0;
	const uint64_t allowed_bytes = sub_or_zero(retention->limits.max_bytes, room_bytes);

	if (kept_bytes(retention) > allowed_bytes)
		forget_missing(retention);
	delete_down_to(retention, allowed_bytes, true);
	delete_down_to(retention, allowed_bytes, false);
	if (kept_bytes(retention) > allowed_bytes && !retention->warned_of_cap) {
		retention->warned_of_cap = true;
		notify(retention->notifier, NOTE_WARNING,
		       "one file takes about half of --switch-max-bytes, so the newest and the live one may exceed it; "
		       "raise it");
	}
}

void retention_enforce(struct retention *retention, bool recording)
{
	if (retention->limits.max_files)
		enforce_count(retention);
	if (retention->limits.max_bytes)
		enforce_bytes(retention, recording);
}
