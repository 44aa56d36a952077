#include "fastrec/run/storing.h"

#include "base/container/hash.h"
#include "base/system/file.h"
#include "base/threads/thread.h"
#include "base/time/clock.h"

#define STALL_NS (5 * NS_PER_S)
#define WAIT_NS (60 * NS_PER_S)
#define CHECK_NS (500 * NS_PER_MS)
#define START_NS (2 * NS_PER_S)

static const struct notifier *notifier_of(const struct storing *storing)
{
	return &storing->files->options->recorder.notifier;
}

/* Device numbers change between boots, and an inode number alone is the same on many file systems. */
static uint64_t id_of(const struct series *series)
{
	const uint64_t inode = series->place.folder.st_ino;
	char path[PATH_MAX];

	if (file_path_of(series->place.folder_fd, path) < 0)
		series_path(series, 0, path);
	return hash_bytes(hash_bytes(series->key, &inode, sizeof(inode)), path, strlen(path));
}

/* Half of the cap, but never the room of the live file and of one finished file. 0 is no limit. */
static uint64_t share_of(const struct options *options)
{
	const uint64_t cap = options->retention.max_bytes, file_bytes = options->recorder.rotation.file_bytes;

	return cap ? min_u64(cap / 2, cap - 2 * file_bytes - file_bytes / 2) : 0;
}

static bool deletes_files(const struct options *options)
{
	return (options->retention.max_bytes || options->retention.max_files) &&
	       (options->recorder.rotation.enabled || options->recorder.output.timestamp_name);
}

static void tell_oldest_file(const struct storing *storing)
{
	const uint64_t stamp = retention_oldest_stamp(&storing->files->retention);

	if (storing->is_bounded)
		store_set_oldest_file(storing->store, stamp ? stamp : storing->newest_stamp + 1);
}

/* What earlier runs hold in the store must be known before the first file takes any room. */
static void count_earlier_items(const struct storing *storing)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + START_NS;
	struct store_status status;

	while ((status = store_poll(storing->store)).is_busy && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
		waker_wait(store_fd(storing->store), -1, sub_or_zero(deadline_ns, clock_now_ns(CLOCK_MONOTONIC)));
	storing->files->retention.store_bytes = status.bytes;
	retention_enforce(&storing->files->retention, true);
}

void storing_start(struct storing *storing, struct store *store, struct files *files)
{
	const struct options *options = files->options;
	struct store_bounds bounds = { 0 };
	struct error err;

	*storing = (struct storing){ .store = store, .files = files, .is_bounded = deletes_files(options) };
	if (!store)
		return;
	storing->newest_stamp = retention_newest_stamp(&files->retention);
	if (storing->is_bounded)
		bounds = (struct store_bounds){ id_of(files->series), options->retention.all_runs,
						storing->newest_stamp, share_of(options) };
	tell_oldest_file(storing);
	if (store_start(store, storing->is_bounded ? &bounds : NULL, &err) < 0) {
		notify(notifier_of(storing), NOTE_WARNING, "no binaries are kept: %s", err.text);
		storing->store = NULL;
		return;
	}
	files->hooks.ready_files = 0;
	if (bounds.all_runs && bounds.share_bytes)
		count_earlier_items(storing);
}

void storing_add_file(struct storing *storing, const struct file_report *file)
{
	if (!storing->store)
		return;
	storing->finished_files = (uint64_t)file->note.sequence + 1;
	storing->newest_stamp = max_u64(storing->newest_stamp, file->stamp);
	tell_oldest_file(storing);
	store_add_file(storing->store, file->note.sequence, file->stamp);
}

void storing_finish(struct storing *storing)
{
	storing->is_finishing = true;
}

void storing_give_up(struct storing *storing)
{
	if (!storing->store)
		return;
	store_stop(storing->store);
	storing->store = NULL;
	storing->is_waiting = false;
	storing->files->hooks.ready_files = UINT64_MAX;
}

static void stop_waiting(struct storing *storing)
{
	if (!storing->has_warned)
		notify(notifier_of(storing), NOTE_WARNING,
		       "gave up waiting for binaries to be copied to %s, so it may lack some; check its file system "
		       "and "
		       "theirs, or give -N to keep no binaries",
		       store_dir(storing->store));
	storing->has_warned = true;
	storing->ready_files = storing->finished_files;
	storing->is_waiting = false;
	if (storing->is_finishing)
		storing_give_up(storing);
}

/* While the store stays stalled, later files do not wait at all. */
static void limit_wait(struct storing *storing, bool is_new, uint64_t now_ns)
{
	const uint64_t cpu_ns = store_cpu_ns(storing->store);

	if (is_new)
		storing->waiting_since_ns = now_ns;
	if (cpu_ns != storing->cpu_ns || (is_new && !storing->is_stalled))
		storing->progress_ns = now_ns;
	storing->cpu_ns = cpu_ns;
	storing->checked_ns = now_ns;
	storing->is_stalled = now_ns - storing->progress_ns >= STALL_NS;
	if (storing->is_stalled || now_ns - storing->waiting_since_ns >= WAIT_NS)
		stop_waiting(storing);
}

void storing_poll(struct storing *storing, uint64_t now_ns)
{
	if (!storing->store)
		return;
	tell_oldest_file(storing);

	struct retention *retention = &storing->files->retention;
	const struct store_status status = store_poll(storing->store);
	retention->store_bytes = status.bytes;
	if (status.wanted_bytes) {
		store_answer(storing->store,
			     retention_make_room(retention, status.wanted_bytes, !storing->is_finishing));
		tell_oldest_file(storing);
	}

	const bool is_new = !storing->is_waiting || status.files > storing->ready_files;
	storing->ready_files = max_u64(storing->ready_files, status.files);
	storing->is_waiting =
		storing->ready_files < storing->finished_files || (storing->is_finishing && status.is_busy);
	if (storing->is_waiting)
		limit_wait(storing, is_new, now_ns);
	if (storing->store)
		storing->files->hooks.ready_files = storing->ready_files;
}

int storing_fd(const struct storing *storing)
{
	return storing->store ? store_fd(storing->store) : -1;
}

uint64_t storing_deadline_ns(const struct storing *storing)
{
	return storing->is_waiting ? storing->checked_ns + CHECK_NS : TIME_NEVER;
}
