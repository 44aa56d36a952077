#include "fastrec/report/stats_file.h"

#include "base/system/file.h"
#include "base/text/escape.h"
#include "fastrec/report/summary.h"
#include "io/write/path/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_MODE 0600

static int explain(const struct place *place, int rc, struct error *err)
{
	char path[PATH_MAX];

	return error_set(err, rc, "cannot write the statistics to %s: %s; check its folder, or change --stats-json",
			 place_path(place, place->name, path), strerror(-rc));
}

static bool is_the_output(const struct place *place, const char *output_path)
{
	char folder[PATH_MAX];
	struct stat status;

	return strcmp(place->name, file_name_of(output_path)) == 0 && file_folder_of(output_path, folder) == 0 &&
	       stat(folder, &status) == 0 && status.st_dev == place->folder.st_dev &&
	       status.st_ino == place->folder.st_ino;
}

/* What is there already must be a file of our own. Its mode is kept, which is how to let others read the figures. */
static int check_existing(struct stats_file *file, struct error *err)
{
	const struct place *place = &file->place;
	struct stat status;

	if (!place_look_up(place, *place->name ? place->name : ".", &status))
		return errno == ENOENT ? 0 : explain(place, -errno, err);
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EEXIST, "%s is %s, and would be replaced; give --stats-json a regular file",
				 place->path, S_ISLNK(status.st_mode) ? "a symbolic link" : "not a regular file");
	if (status.st_uid != geteuid())
		return error_set(err, -EEXIST, "%s belongs to another user; remove it, or change --stats-json",
				 place->path);
	file->mode = status.st_mode & 0666;
	return 0;
}

static int check_place(struct stats_file *file, const char *output_path, struct error *err)
{
	const struct place *place = &file->place;
	char draft_name[DRAFT_NAME_BYTES];

	if (strcmp(place->path, "-") == 0)
		return error_set_kind(
			err, ERROR_BAD_VALUE, -EINVAL,
			"--stats-json replaces a file, so it cannot go to standard output; give it a path");
	if (is_the_output(place, output_path))
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "--stats-json would overwrite the recording, %s; give it another path",
				      output_path);
	if (check_existing(file, err) < 0)
		return err->code;

	const int fd = draft_create(place, draft_name);
	if (fd < 0)
		return explain(place, fd, err);
	close(fd);
	unlinkat(place->folder_fd, draft_name, 0);
	return 0;
}

int stats_file_open(struct stats_file *file, const char *path, const char *output_path, struct error *err)
{
	*file = (struct stats_file){ .is_open = true, .mode = PRIVATE_MODE };

	int rc = place_open(&file->place, path);
	rc = rc < 0 ? explain(&file->place, rc, err) : check_place(file, output_path, err);
	if (rc < 0)
		stats_file_close(file);
	return rc;
}

void stats_file_close(struct stats_file *file)
{
	if (file->is_open)
		place_close(&file->place);
	file->is_open = false;
}

static int replace(const struct stats_file *file, const struct buf *text)
{
	const struct place *place = &file->place;
	char draft_name[DRAFT_NAME_BYTES];
	const int fd = text->failed ? -ENOMEM : draft_create(place, draft_name);

	if (fd < 0)
		return fd;

	int rc = file_write_all(fd, text->data, text->size);
	fchmod(fd, file->mode); /* not every file system has modes */
	if (close(fd) < 0 && rc == 0)
		rc = -errno;
	if (rc == 0 && renameat(place->folder_fd, draft_name, place->folder_fd, place->name) < 0)
		rc = -errno;
	if (rc < 0)
		unlinkat(place->folder_fd, draft_name, 0);
	return rc;
}

int stats_file_write(struct stats_file *file, const struct stats_snapshot *snapshot, struct error *err)
{
	struct buf text = { 0 };

	stats_append_json(&text, snapshot);

	const int rc = replace(file, &text);
	buf_free(&text);
	if (!file->has_written)
		draft_remove_all_abandoned(&file->place);
	file->has_written = true;
	return rc < 0 ? explain(&file->place, rc, err) : 0;
}

static void append_text(struct buf *out, const char *key, const char *text)
{
	buf_printf(out, ",\n  \"%s\": ", key);
	if (text)
		escape_json(out, text);
	else
		buf_printf(out, "null");
}

static void append_number(struct buf *out, const char *separator, const char *key, uint64_t value)
{
	buf_printf(out, "%s\"%s\": %" PRIu64, separator, key, value);
}

static void append_counts(struct buf *out, const char *separator, const struct record_counts *counts)
{
	append_number(out, separator, "samples", counts->samples);
	append_number(out, separator, "lost", counts->lost_samples);
	append_number(out, separator, "shed", counts->shed_samples);
	append_number(out, separator, "lost_tracking", counts->lost_tracking);
	append_number(out, separator, "late", counts->late);
	append_number(out, separator, "throttled", counts->throttled);
}

static void append_event(struct buf *out, const char *separator, const struct event_stats *event)
{
	buf_printf(out, "%s{ \"name\": ", separator);
	escape_json(out, event->name);
	if (event->running_share < 0)
		buf_printf(out, ", \"running_share\": null }");
	else
		buf_printf(out, ", \"running_share\": %.4f }", event->running_share);
}

void stats_append_json(struct buf *out, const struct stats_snapshot *snapshot)
{
	static const char next[] = ",\n  ";
	const struct run_stats *run = snapshot->run;

	append_number(out, "{\n  ", "version", STATS_FILE_VERSION);
	append_number(out, next, "pid", (uint64_t)getpid());
	append_text(out, "state", snapshot->state);
	append_text(out, "error", snapshot->error);
	append_text(out, "output", snapshot->output);
	append_text(out, "last_file", snapshot->last_file);
	append_number(out, next, "elapsed_ns", run->elapsed_ns);
	append_number(out, next, "files", run->files);
	append_number(out, next, "deleted_files", snapshot->deleted_files);
	append_number(out, next, "bytes", run->bytes);
	append_number(out, next, "raw_bytes", run->raw_bytes);
	buf_printf(out, "%s\"ratio\": %.3f", next, summary_ratio(run));
	buf_printf(out, "%s\"samples_per_second\": %.1f", next, summary_rate(&(struct run_stats){ 0 }, run));
	append_counts(out, next, &run->counts);
	append_number(out, next, "unwritten", run->unwritten_samples);
	append_number(out, next, "expired", run->expired_samples);
	append_number(out, next, "skipped_ticks", run->skipped_ticks);
	buf_printf(out, "%s\"loss_is_mixed\": %s", next, run->loss_is_mixed ? "true" : "false");
	append_number(out, next, "hook_failures", snapshot->hook_failures);
	append_number(out, next, "dropped_messages", snapshot->dropped_messages);
	buf_printf(out, "%s\"events\": [", next);
	for (size_t i = 0; i < run->event_count; i++)
		append_event(out, i ? ",\n    " : "\n    ", &run->events[i]);
	buf_printf(out, "\n  ]%s\"cpus\": [", next);
	for (size_t i = 0; i < run->cpu_count; i++) {
		append_number(out, i ? ",\n    { " : "\n    { ", "cpu", run->cpus[i].cpu);
		append_counts(out, ", ", &run->cpus[i].counts);
		buf_printf(out, " }");
	}
	buf_printf(out, "\n  ]\n}\n");
}
