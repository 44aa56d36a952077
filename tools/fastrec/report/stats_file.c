#include "fastrec/report/stats_file.h"

#include "base/system/file.h"
#include "common/stack_json.h"
#include "fastrec/report/summary.h"
#include "io/write/path/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_MODE 0600
#define OUTER_SPACING ((struct json_spacing){ "\n  ", ",\n  ", "\n" })
#define LIST_SPACING ((struct json_spacing){ "\n    ", ",\n    ", "\n  " })
#define ITEM_SPACING ((struct json_spacing){ " ", ", ", " " })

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

static void add_counts(struct json *json, const struct record_counts *counts)
{
	json_u64(json, "samples", counts->samples);
	json_u64(json, "lost", counts->lost_samples);
	json_u64(json, "shed", counts->shed_samples);
	json_u64(json, "lost_tracking", counts->lost_tracking);
	json_u64(json, "late", counts->late);
	json_u64(json, "throttled", counts->throttled);
}

static void add_events(struct json *json, const struct run_stats *run)
{
	struct json list = json_begin_array(json, "events", LIST_SPACING);

	for (size_t i = 0; i < run->event_count; i++) {
		const struct event_stats *event = &run->events[i];
		struct json item = json_begin_object(&list, NULL, ITEM_SPACING);

		json_text(&item, "name", event->name);
		if (event->running_share < 0)
			json_null(&item, "running_share");
		else
			json_double(&item, "running_share", event->running_share, 4);
		json_end(&item);
	}
	json_end(&list);
}

static void add_cpus(struct json *json, const struct run_stats *run)
{
	struct json list = json_begin_array(json, "cpus", LIST_SPACING);

	for (size_t i = 0; i < run->cpu_count; i++) {
		struct json item = json_begin_object(&list, NULL, ITEM_SPACING);

		json_u64(&item, "cpu", run->cpus[i].cpu);
		add_counts(&item, &run->cpus[i].counts);
		json_end(&item);
	}
	json_end(&list);
}

void stats_append_json(struct buf *out, const struct stats_snapshot *snapshot)
{
	const struct run_stats *run = snapshot->run;
	struct json json = json_begin(out, OUTER_SPACING);

	json_u64(&json, "version", STATS_FILE_VERSION);
	json_u64(&json, "pid", (uint64_t)getpid());
	json_text(&json, "state", snapshot->state);
	json_text(&json, "error", snapshot->error);
	json_text(&json, "output", snapshot->output);
	json_text(&json, "last_file", snapshot->last_file);
	json_u64(&json, "elapsed_ns", run->elapsed_ns);
	json_u64(&json, "files", run->files);
	json_u64(&json, "deleted_files", snapshot->deleted_files);
	json_u64(&json, "bytes", run->bytes);
	json_u64(&json, "raw_bytes", run->raw_bytes);
	json_double(&json, "ratio", summary_ratio(run), 3);
	json_double(&json, "samples_per_second", summary_rate(&(struct run_stats){ 0 }, run), 1);
	add_counts(&json, &run->counts);
	json_u64(&json, "unwritten", run->unwritten_samples);
	json_u64(&json, "expired", run->expired_samples);
	json_u64(&json, "skipped_ticks", run->skipped_ticks);
	json_bool(&json, "loss_is_mixed", run->loss_is_mixed);
	json_u64(&json, "hook_failures", snapshot->hook_failures);
	json_u64(&json, "dropped_messages", snapshot->dropped_messages);
	stack_json_add(&json, &run->stacks);
	add_events(&json, run);
	add_cpus(&json, run);
	json_end(&json);
	buf_append(out, "\n", 1);
}
