#include "io/write/path/series.h"

#include "base/container/hash.h"
#include "base/system/file.h"
#include "base/time/clock.h"
#include "io/read/data_reader.h"
#include "io/write/path/draft.h"
#include "io/write/path/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* With the key in place of NAME, so that a mark's name is never too long. */
#define MARK_PREFIX_FORMAT ".fastrec-pending-%016" PRIx64 "."
#define MARK_NAME_BYTES 64

struct lister {
	const struct series *series;
	struct series_listing *listing;
	char file_prefix[SERIES_NAME_BYTES], mark_prefix[MARK_NAME_BYTES];
	uint64_t now_stamp, last_stamp;
};

int series_open(struct series **out, const char *path)
{
	struct series *series = calloc(1, sizeof(*series));

	if (!series)
		return -ENOMEM;
	series->references = 1;

	const int rc = place_open(&series->place, path);
	if (rc < 0) {
		series_release(series);
		return rc;
	}
	/* A lock uses the top bits of its key, which the last bytes of a name hardly reach without the product. */
	series->key = hash_bytes(HASH_START, series->place.name, strlen(series->place.name)) * GOLDEN_RATIO;
	*out = series;
	return 0;
}

struct series *series_retain(struct series *series)
{
	series->references++;
	return series;
}

void series_release(struct series *series)
{
	if (!series || --series->references)
		return;
	place_close(&series->place);
	free(series);
}

/* A folder's locks are local to one machine, and need the right to read it. The live file's own lock does not. */
static pid_t live_file_holder(const struct place *place)
{
	struct stat entry;

	if (!place_look_up(place, place->name, &entry) || !S_ISREG(entry.st_mode))
		return 0;

	int fd = file_open_entry(place->folder_fd, place->name);
	const pid_t holder = fd < 0 ? 0 : lock_acquire(fd, LOCK_KEY_FILE);
	file_close(&fd);
	return holder;
}

int series_lock(const struct series *series, struct error *err)
{
	pid_t holder = lock_acquire(series->place.folder_fd, series->key);

	if (!holder)
		holder = live_file_holder(&series->place);
	if (!holder)
		return 0;
	return error_set(err, -EBUSY, "%s is in use by another fastrec, pid %d; stop it, or name another file with -o",
			 series->place.path, (int)holder);
}

void series_unlock(const struct series *series)
{
	lock_clear(series->place.folder_fd);
}

const char *series_name(const struct series *series, uint64_t stamp, char name[static SERIES_NAME_BYTES])
{
	char text[STAMP_LENGTH + 1] = "";

	if (stamp)
		stamp_format(stamp, text);
	snprintf(name, SERIES_NAME_BYTES, "%s%s%s", series->place.name, stamp ? "." : "", text);
	return name;
}

const char *series_path(const struct series *series, uint64_t stamp, char path[static PATH_MAX])
{
	char name[SERIES_NAME_BYTES];

	return place_path(&series->place, series_name(series, stamp, name), path);
}

bool series_look_up(const struct series *series, uint64_t stamp, struct stat *entry)
{
	char name[SERIES_NAME_BYTES];

	return place_look_up(&series->place, series_name(series, stamp, name), entry);
}

static const char *mark_name(const struct series *series, uint64_t stamp, char name[static MARK_NAME_BYTES])
{
	char text[STAMP_LENGTH + 1];

	stamp_format(stamp, text);
	snprintf(name, MARK_NAME_BYTES, MARK_PREFIX_FORMAT "%s", series->key, text);
	return name;
}

/* Returns whether it made the mark. Without one, as on a full disk, the hook still runs unless this run is killed. */
static bool mark_pending(const struct series *series, uint64_t stamp)
{
	char name[MARK_NAME_BYTES];
	const int fd = openat(series->place.folder_fd, mark_name(series, stamp, name),
			      O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

void series_clear_pending(const struct series *series, uint64_t stamp)
{
	char name[MARK_NAME_BYTES];

	unlinkat(series->place.folder_fd, mark_name(series, stamp, name), 0);
}

int series_stamp(struct series *series, int fd, const char *old_name, uint64_t time_ns, uint64_t *stamp)
{
	const int folder_fd = series->place.folder_fd;
	char name[SERIES_NAME_BYTES];
	int rc;

	do {
		series->last_stamp = max_u64(stamp_of_time(time_ns), series->last_stamp + 1);
		series_name(series, series->last_stamp, name);

		const bool marked = series->marks_pending && mark_pending(series, series->last_stamp);
		rc = old_name ? file_rename_if_free(folder_fd, old_name, name) : file_give_name(fd, folder_fd, name);
		if (rc < 0 && marked)
			series_clear_pending(series, series->last_stamp);
	} while (rc == -EEXIST);
	*stamp = rc == 0 ? series->last_stamp : 0;
	return rc;
}

static uint64_t stamp_after(const char *prefix, const char *name)
{
	const size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 ? stamp_parse(name + length) : 0;
}

static bool is_our_file(const struct series *series, const char *name)
{
	struct stat entry;

	return place_look_up(&series->place, name, &entry) && S_ISREG(entry.st_mode) && entry.st_uid == geteuid();
}

static void list_entry(void *context, const char *name)
{
	struct lister *lister = context;
	const uint64_t stamp = stamp_after(lister->file_prefix, name);
	const uint64_t marked = stamp_after(lister->mark_prefix, name);

	if (stamp) {
		buf_append_u64(&lister->listing->stamps, stamp);
		/* Another user's file must not push our stamps into the future. */
		if (stamp > lister->last_stamp && (stamp < lister->now_stamp || is_our_file(lister->series, name)))
			lister->last_stamp = stamp;
	} else if (marked && is_our_file(lister->series, name)) {
		buf_append_u64(&lister->listing->pending, marked);
	} else {
		draft_remove_if_abandoned(&lister->series->place, name);
	}
}

static void sort_stamps(struct buf *stamps)
{
	if (stamps->size)
		qsort(stamps->data, stamps->size / sizeof(uint64_t), sizeof(uint64_t), stamp_compare);
}

static void clear_marks_without_file(const struct series *series, struct buf *pending)
{
	struct stat entry;
	size_t kept = 0;

	for (size_t at = 0; at < pending->size; at += sizeof(uint64_t)) {
		const uint64_t stamp = load_u64(pending->data + at);

		if (!series_look_up(series, stamp, &entry)) {
			series_clear_pending(series, stamp);
			continue;
		}
		store_u64(pending->data + kept, stamp);
		kept += sizeof(stamp);
	}
	buf_truncate(pending, kept);
}

int series_list(struct series *series, struct series_listing *listing, struct error *err)
{
	struct lister lister = { .series = series,
				 .listing = listing,
				 .now_stamp = stamp_of_time(clock_now_ns(CLOCK_REALTIME)),
				 .last_stamp = series->last_stamp };

	snprintf(lister.file_prefix, sizeof(lister.file_prefix), "%s.", series->place.name);
	snprintf(lister.mark_prefix, sizeof(lister.mark_prefix), MARK_PREFIX_FORMAT, series->key);

	const int rc = file_list(series->place.folder_fd, list_entry, &lister);
	if (rc == -ENOMEM || listing->stamps.failed || listing->pending.failed)
		return error_no_memory(err);
	if (rc < 0 && rc != -EACCES)
		return error_set(err, rc, "cannot list the folder of %s: %s; choose another place with -o",
				 series->place.path, strerror(-rc));
	series->last_stamp = lister.last_stamp;
	sort_stamps(&listing->stamps);
	sort_stamps(&listing->pending);
	clear_marks_without_file(series, &listing->pending);
	return 0;
}

void series_listing_free(struct series_listing *listing)
{
	buf_free(&listing->stamps);
	buf_free(&listing->pending);
}

/* Two reads, where a data_reader would load every feature: this is asked of thousands of files at a start. */
static int read_note(int fd, struct file_note *note)
{
	struct file_header header = { 0 };

	*note = (struct file_note){ 0 };
	if (pread(fd, &header, sizeof(header), 0) < 0)
		return -errno;

	uint64_t offset = header.data.offset + header.data.size;
	for (size_t i = 0; i < ARRAY_SIZE(header.features); i++)
		offset += sizeof(struct file_section) * (uint64_t)__builtin_popcountll(header.features[i]);
	if (header.magic != PERF_MAGIC || header.size != sizeof(header) || offset > INT64_MAX / 2)
		return 0;
	if (pread(fd, note, sizeof(*note), (off_t)offset) < 0)
		return -errno;
	if (memcmp(note->magic, FILE_NOTE_MAGIC, sizeof(note->magic)) != 0)
		return 0;
	/* An older note is shorter. */
	if (note->size < sizeof(*note))
		memset((uint8_t *)note + note->size, 0, sizeof(*note) - note->size);
	return 1;
}

int series_read_note(const struct series *series, uint64_t stamp, struct file_note *note)
{
	char name[SERIES_NAME_BYTES];
	const int fd = file_open_entry(series->place.folder_fd, series_name(series, stamp, name));

	if (fd < 0)
		return fd;

	const int rc = read_note(fd, note);
	close(fd);
	return rc;
}

static void append_command_line(const struct data_info *info, struct buf *words)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_CMDLINE);
	const uint32_t count = cursor_u32(&cursor);

	for (uint32_t i = 0; i < count && !cursor.overrun; i++) {
		const uint32_t size = cursor_u32(&cursor);
		const char *word = cursor_padded_text(&cursor, size);

		if (!cursor.overrun)
			buf_append(words, word, strlen(word) + 1);
	}
}

int series_read_command_line(const struct series *series, uint64_t stamp, struct buf *words)
{
	char name[SERIES_NAME_BYTES];
	const int fd = file_open_entry(series->place.folder_fd, series_name(series, stamp, name));
	struct data_reader *reader = NULL;
	struct error err;

	if (fd < 0)
		return fd;

	const int rc = data_reader_open_fd(&reader, fd, name, &err);
	if (rc == 0)
		append_command_line(data_reader_info(reader), words);
	data_reader_close(reader);
	close(fd);
	return words->failed ? -ENOMEM : rc;
}
