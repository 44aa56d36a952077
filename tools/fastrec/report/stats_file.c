#include "fastrec/report/stats_file.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "fastrec/report/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_MODE 0600

struct draft {
	char name[64];
	int fd;
};

/* Returns a descriptor of the folder that holds path, or a negative errno. */
static int open_folder(const char *path)
{
	char folder[PATH_MAX];

	if (file_folder_of(path, folder) < 0)
		return -ENAMETOOLONG;

	const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* A hidden name, since callers take any NAME.* for a finished recording. O_EXCL never follows a link. */
static int create_draft(const struct stats_file *file, struct draft *draft)
{
	snprintf(draft->name, sizeof(draft->name), ".fastrec-%d-%" PRIx64, (int)getpid(),
		 clock_now_ns(CLOCK_MONOTONIC));
	draft->fd = openat(file->folder_fd, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
	return draft->fd < 0 ? -errno : 0;
}

static int explain(const char *path, int rc, struct error *err)
{
	return error_set(err, rc, "cannot write the statistics to %s: %s; check its folder, or change --stats-json",
			 path, strerror(-rc));
}

static bool is_the_output(const struct stats_file *file, const char *output_path)
{
	struct stat ours, theirs;

	if (strcmp(file->name, file_name_of(output_path)) != 0)
		return false;

	int fd = open_folder(output_path);
	const bool same = fd >= 0 && fstat(fd, &theirs) == 0 && fstat(file->folder_fd, &ours) == 0 &&
			  ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
	file_close(&fd);
	return same;
}

/* What is there already must be a file of our own. Its mode is kept, which is how to let others read the figures. */
static int check_existing(struct stats_file *file, struct error *err)
{
	struct stat status;

	if (fstatat(file->folder_fd, *file->name ? file->name : ".", &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : explain(file->path, -errno, err);
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EEXIST, "%s is %s, and would be replaced; give --stats-json a regular file",
				 file->path, S_ISLNK(status.st_mode) ? "a symbolic link" : "not a regular file");
	if (status.st_uid != geteuid())
		return error_set(err, -EEXIST, "%s belongs to another user; remove it, or change --stats-json",
				 file->path);
	file->mode = status.st_mode & 0666;
	return 0;
}

static int check_place(struct stats_file *file, const char *output_path, struct error *err)
{
	struct draft draft;

	if (strcmp(file->path, "-") == 0)
		return error_set_kind(
			err, ERROR_BAD_VALUE, -EINVAL,
			"--stats-json replaces a file, so it cannot go to standard output; give it a path");
	if (is_the_output(file, output_path))
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "--stats-json would overwrite the recording, %s; give it another path",
				      output_path);
	if (check_existing(file, err) < 0)
		return err->code;

	const int rc = create_draft(file, &draft);
	if (rc < 0)
		return explain(file->path, rc, err);
	close(draft.fd);
	unlinkat(file->folder_fd, draft.name, 0);
	return 0;
}

int stats_file_open(struct stats_file *file, const char *path, const char *output_path, struct error *err)
{
	const int folder_fd = open_folder(path);

	if (folder_fd < 0)
		return explain(path, folder_fd, err);
	*file = (struct stats_file){ path, file_name_of(path), folder_fd, PRIVATE_MODE };

	const int rc = check_place(file, output_path, err);
	if (rc < 0)
		stats_file_close(file);
	return rc;
}

void stats_file_close(struct stats_file *file)
{
	if (file->path)
		close(file->folder_fd);
	*file = (struct stats_file){ 0 };
}

static int replace(const struct stats_file *file, const struct buf *text)
{
	struct draft draft;
	int rc = text->failed ? -ENOMEM : create_draft(file, &draft);

	if (rc < 0)
		return rc;
	rc = file_write_all(draft.fd, text->data, text->size);
	fchmod(draft.fd, file->mode); /* not every file system has modes */
	if (close(draft.fd) < 0 && rc == 0)
		rc = -errno;
	if (rc == 0 && renameat(file->folder_fd, draft.name, file->folder_fd, file->name) < 0)
		rc = -errno;
	if (rc < 0)
		unlinkat(file->folder_fd, draft.name, 0);
	return rc;
}

int stats_file_write(const struct stats_file *file, const struct stats_snapshot *snapshot, struct error *err)
{
	struct buf text = { 0 };

	stats_append_json(&text, snapshot);

	const int rc = replace(file, &text);
	buf_free(&text);
	return rc < 0 ? explain(file->path, rc, err) : 0;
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
	buf_printf(out, "%s\"cpus\": [", next);
	for (size_t i = 0; i < run->cpu_count; i++) {
		append_number(out, i ? ",\n    { " : "\n    { ", "cpu", run->cpus[i].cpu);
		append_counts(out, ", ", &run->cpus[i].counts);
		buf_printf(out, " }");
	}
	buf_printf(out, "\n  ]\n}\n");
}
