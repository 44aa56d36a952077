#include "fastrec/run/files.h"

#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastrec/run/leftover.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct notifier *notifier_of(const struct files *files)
{
	return &files->options->recorder.notifier;
}

static void release_file(void *retention, uint64_t stamp)
{
	retention_release(retention, stamp);
}

void files_init(struct files *files, const struct options *options, const struct child_state *child_state,
		struct series *series)
{
	*files = (struct files){ .options = options, .series = series ? series_retain(series) : NULL };
	hooks_init(&files->hooks, options, child_state, series,
		   (struct hook_listener){ release_file, &files->retention });
	retention_init(&files->retention, series, options->retention, options->recorder.rotation.file_bytes,
		       notifier_of(files));
}

void files_free(struct files *files)
{
	series_listing_free(&files->earlier);
	retention_free(&files->retention);
	hooks_free(&files->hooks);
	series_release(files->series);
}

static bool may_stamp(const struct options *options)
{
	return options->recorder.rotation.enabled || options->recorder.output.timestamp_name;
}

/* A run that does not stamp files leaves the hook to the next one that does. */
static int stamp_leftover(struct files *files, const struct leftover *leftover, struct error *err)
{
	const bool runs_hook = may_stamp(files->options) && files->options->hooks.on_file;
	struct series *series = files->series;
	char path[PATH_MAX];
	uint64_t stamp;

	series->marks_pending = runs_hook || leftover->had_hook;

	const int rc = series_stamp(series, -1, series->place.name, leftover->time_ns, &stamp);
	if (rc < 0)
		return error_set(
			err, rc,
			"%s was left by a recorder that was killed, and cannot be given its time stamp: %s; move "
			"it away, or name another file with -o",
			series->place.path, strerror(-rc));
	notify(notifier_of(files), NOTE_WARNING,
	       "%s was left by a recorder that was killed; it is kept as %s (%" PRIu64 " samples)", series->place.path,
	       series_path(series, stamp, path), leftover->samples);
	buf_append_u64(&files->earlier.stamps, stamp);
	if (series->marks_pending)
		buf_append_u64(&files->earlier.pending, stamp);
	if (files->earlier.stamps.failed || files->earlier.pending.failed)
		return error_no_memory(err);
	/* Only another user's file can have a later stamp. */
	qsort(files->earlier.stamps.data, files->earlier.stamps.size / sizeof(stamp), sizeof(stamp), stamp_compare);
	return 0;
}

static bool look_up_own(const struct files *files, uint64_t stamp, struct stat *entry)
{
	return series_look_up(files->series, stamp, entry) && S_ISREG(entry->st_mode) && entry->st_uid == geteuid();
}

static bool is_pending(const struct series_listing *listing, uint64_t stamp)
{
	return listing->pending.size && bsearch(&stamp, listing->pending.data, listing->pending.size / sizeof(stamp),
						sizeof(stamp), stamp_compare);
}

static int adopt(struct files *files, uint64_t stamp, struct error *err)
{
	const struct options *options = files->options;
	const bool needs_hook = may_stamp(options) && options->hooks.on_file && is_pending(&files->earlier, stamp);
	const struct hook_job job = { .kind = HOOK_FILE, .has_file = true, .recovered = true, .stamp = stamp };
	struct stat entry;

	if ((!needs_hook && !options->retention.all_runs) || !look_up_own(files, stamp, &entry))
		return 0;

	const struct kept_file kept = { .stamp = stamp,
					.device = entry.st_dev,
					.inode = entry.st_ino,
					.bytes = (uint64_t)entry.st_size,
					.needed = needs_hook && hooks_add(&files->hooks, &job),
					.earlier = true };
	return options->retention.all_runs ? retention_add(&files->retention, &kept, err) : 0;
}

int files_take_over(struct files *files, struct error *err)
{
	const struct options *options = files->options;
	const struct buf *stamps = &files->earlier.stamps;
	struct leftover leftover;

	if (!files->series)
		return 0;
	if (leftover_find(files->series, may_stamp(options), &leftover, err) < 0)
		return err->code;
	/* Most runs are one-off ones, and need not list a folder that may be large. */
	if ((may_stamp(options) || options->retention.all_runs || leftover.found) &&
	    series_list(files->series, &files->earlier, err) < 0)
		return err->code;
	if (leftover.found && stamp_leftover(files, &leftover, err) < 0)
		return err->code;
	files->earlier_end_ns = stamps->size ? clock_now_ns(CLOCK_REALTIME) : 0;
	files->series->marks_pending = options->hooks.on_file != NULL;
	for (size_t at = 0; at < stamps->size; at += sizeof(uint64_t))
		if (adopt(files, load_u64(stamps->data + at), err) < 0)
			return err->code;
	retention_enforce(&files->retention, true);
	return 0;
}

static void report_uncounted(const struct files *files)
{
	const struct buf *stamps = &files->earlier.stamps;
	uint64_t count = 0, bytes = 0;
	struct buf size = { 0 };
	struct stat entry;

	for (size_t at = 0; at < stamps->size; at += sizeof(uint64_t)) {
		if (look_up_own(files, load_u64(stamps->data + at), &entry)) {
			count++;
			bytes += (uint64_t)entry.st_size;
		}
	}
	if (!count)
		return;
	units_format_size(&size, bytes);
	notify(notifier_of(files), NOTE_WARNING,
	       "earlier runs left %s in %" PRIu64 " file%s, which this run neither counts nor deletes; add "
	       "--switch-max-all-runs to include them",
	       buf_text(&size), count, plural(count));
	buf_free(&size);
}

void files_report_earlier(struct files *files)
{
	const struct retention_settings *limits = &files->options->retention;

	if ((limits->max_bytes || limits->max_files) && !limits->all_runs && !files->options->quiet)
		report_uncounted(files);
	series_listing_free(&files->earlier);
}

int files_add(struct files *files, const struct file_report *file, struct error *err)
{
	const struct hook_job job = { .kind = HOOK_FILE,
				      .has_file = true,
				      .stamp = file->stamp,
				      .sequence = file->note.sequence,
				      .bytes = file->bytes,
				      .counts = file->note.counts };
	const struct kept_file kept = { .stamp = file->stamp,
					.device = file->device,
					.inode = file->inode,
					.bytes = file->bytes,
					.needed = hooks_add(&files->hooks, &job) };

	files->has_last = true;
	files->last_stamp = file->stamp;
	if (file->restored)
		notify(notifier_of(files), NOTE_WARNING,
		       "the live file was deleted, and has been restored as %s; delete only finished files",
		       file->path);

	const int rc = file->stamp ? retention_add(&files->retention, &kept, err) : 0;
	retention_enforce(&files->retention, file->followed);
	return rc;
}

void files_finish(struct files *files)
{
	retention_enforce(&files->retention, false);
}

void files_unlock(const struct files *files)
{
	if (files->series)
		series_unlock(files->series);
}

const char *files_output_path(const struct files *files, char path[static PATH_MAX])
{
	if (files->series)
		return series_path(files->series, 0, path);
	snprintf(path, PATH_MAX, "%s", files->options->recorder.output.path);
	return path;
}

const char *files_last_path(const struct files *files, char path[static PATH_MAX])
{
	return files->has_last ? series_path(files->series, files->last_stamp, path) : NULL;
}
