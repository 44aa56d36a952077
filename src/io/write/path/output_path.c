#include "io/write/path/output_path.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "io/write/path/draft.h"
#include "io/write/path/lock.h"
#include "io/write/path/series.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATH_LIMIT (PATH_MAX - 1 - STAMP_LENGTH)

struct output_path {
	struct series *series;	   /* NULL for "-" */
	const struct place *place; /* the series' */
	bool stream, stamped;
	bool shared; /* other users can create files in the folder */
	int fd;
	char draft_name[DRAFT_NAME_BYTES]; /* of the unpublished file, on a file system without nameless ones */
	char *shown_path;		   /* PATH_MAX bytes after this structure, for output_path_name() */
};

static int explain_path(const char *path, int code, struct error *err)
{
	if (code == -ENOMEM)
		return error_no_memory(err);
	return error_set(err, code, "cannot write %s: %s; choose another place with -o", path, strerror(-code));
}

static int cannot_write(const struct output_path *output, int code, struct error *err)
{
	return explain_path(output_path_name(output), code, err);
}

/* Whether an existing entry may be moved aside or replaced. */
static int check_replaceable(const struct output_path *output, const struct stat *entry, const char *suffix,
			     struct error *err)
{
	const char *problem = NULL;

	if (S_ISLNK(entry->st_mode))
		problem = "is a symbolic link, which is never followed";
	else if (S_ISDIR(entry->st_mode))
		problem = "is a directory";
	else if (!S_ISREG(entry->st_mode))
		problem = "is not a regular file";
	else if (output->shared && entry->st_uid != geteuid())
		problem = "belongs to another user and lies in a shared folder";
	if (!problem)
		return 0;
	return error_set(err, -EEXIST, "%s%s %s; remove it, or name another file with -o", output_path_name(output),
			 suffix, problem);
}

/* Checks what has the output's name, and if `act`, gets it out of the way. */
static int clear_name(const struct output_path *output, bool act, struct error *err)
{
	const struct place *place = output->place;
	char old_name[SERIES_NAME_BYTES];
	struct stat entry, old;

	if (!place_look_up(place, place->name, &entry))
		return errno == ENOENT ? 0 : cannot_write(output, -errno, err);
	if (check_replaceable(output, &entry, "", err) < 0)
		return err->code;
	if (entry.st_size == 0)
		return !act || unlinkat(place->folder_fd, place->name, 0) == 0 ? 0 : cannot_write(output, -errno, err);

	snprintf(old_name, sizeof(old_name), "%s.old", place->name);
	if (place_look_up(place, old_name, &old) && check_replaceable(output, &old, ".old", err) < 0)
		return err->code;
	if (!act || renameat(place->folder_fd, place->name, place->folder_fd, old_name) == 0)
		return 0;

	const int code = errno;
	const char *path = output_path_name(output);
	return error_set(err, -code, "cannot move %s to %s.old: %s; remove it, or name another file with -o", path,
			 path, strerror(code));
}

static int open_folder(struct output_path *output, const char *path, struct error *err)
{
	const int rc = series_open(&output->series, path);

	if (rc < 0)
		return explain_path(path, rc, err);

	const struct place *place = output->place = &output->series->place;
	if (!*place->name)
		return explain_path(path, *path ? -EISDIR : -ENOENT, err);
	if (strlen(place->name) + (output->stamped ? 1 + STAMP_LENGTH : 0) > NAME_MAX)
		return explain_path(path, -ENAMETOOLONG, err);
	output->shared = (place->folder.st_mode & (S_IWOTH | S_ISVTX)) ||
			 ((place->folder.st_mode & S_IWGRP) && place->folder.st_uid != geteuid());
	return 0;
}

/* Whether the path is a pipe or a device, or a link to one such as /dev/stdout, that nobody else can have planted. */
static bool names_a_stream(const struct output_path *output, bool *is_stdout)
{
	const struct place *place = output->place;
	struct stat entry, target, out;

	if (!place_look_up(place, place->name, &entry) || S_ISREG(entry.st_mode))
		return false;
	if (output->shared && (S_ISLNK(entry.st_mode) || entry.st_uid != geteuid()))
		return false;
	if (fstatat(place->folder_fd, place->name, &target, 0) < 0)
		return false;
	*is_stdout = fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == target.st_dev && out.st_ino == target.st_ino;
	return *is_stdout || S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode);
}

static int open_stream(struct output_path *output, bool is_stdout, struct error *err)
{
	output->stream = true;
	if (output->stamped)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "%s is a stream, which cannot be rotated or renamed; name a file with -o",
				      output_path_name(output));
	/* A named pipe that has no reader yet is opened when there is something to write. */
	output->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
			       : openat(output->place->folder_fd, output->place->name,
					O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (output->fd < 0)
		return errno == ENXIO ? 0 : cannot_write(output, -errno, err);
	if (isatty(output->fd))
		return error_set(err, -EINVAL, "%s is a terminal; pipe it to a reader, or name a file with -o",
				 output_path_name(output));
	fcntl(output->fd, F_SETPIPE_SZ, (int)MIB); /* fewer, larger writes, where it is allowed */
	return 0;
}

static int prepare(struct output_path *output, const char *path, struct error *err)
{
	bool is_stdout = false;

	if (strlen(path) >= PATH_LIMIT)
		return error_set(err, -ENAMETOOLONG, "the output path is too long; choose a shorter one with -o");
	if (strcmp(path, "-") == 0)
		return open_stream(output, true, err);
	if (open_folder(output, path, err) < 0)
		return err->code;
	if (names_a_stream(output, &is_stdout))
		return open_stream(output, is_stdout, err);
	/* The surest test of a folder is to create the first file in it, which nobody sees yet. */
	if (series_lock(output->series, err) < 0 || clear_name(output, false, err) < 0 ||
	    output_path_begin(output, err) < 0)
		return err->code;
	if (*output->draft_name)
		draft_remove_all_abandoned(output->place);
	return 0;
}

int output_path_open(struct output_path **out, const char *path, bool stamped, struct error *err)
{
	struct output_path *output = malloc(sizeof(*output) + PATH_MAX);

	if (!output)
		return error_no_memory(err);
	*output = (struct output_path){ .stamped = stamped, .fd = -1, .shown_path = (char *)(output + 1) };
	if (prepare(output, path, err) < 0) {
		output_path_close(output);
		return err->code;
	}
	if (stamped)
		tzset();
	*out = output;
	return 0;
}

void output_path_close(struct output_path *output)
{
	if (!output)
		return;
	if (*output->draft_name)
		unlinkat(output->place->folder_fd, output->draft_name, 0);
	file_close(&output->fd);
	series_release(output->series);
	free(output);
}

bool output_path_is_stream(const struct output_path *output)
{
	return output->stream;
}

struct series *output_path_series(const struct output_path *output)
{
	return output->stream ? NULL : output->series;
}

void output_path_use_stamps(struct output_path *output)
{
	output->stamped = true;
}

const char *output_path_name(const struct output_path *output)
{
	if (!output->series)
		return "standard output";
	return output->stream ? output->place->path : series_path(output->series, 0, output->shown_path);
}

/* Returns the descriptor of a locked file that is nameless or a draft, or a negative errno. */
static int create_file(struct output_path *output)
{
	const int fd = file_create_nameless(output->place->folder_fd, ".");

	if (fd < 0)
		return draft_create(output->place, output->draft_name);
	lock_set(fd, LOCK_KEY_FILE);
	return fd;
}

static int await_reader(const struct place *fifo)
{
	const int fd = openat(fifo->folder_fd, fifo->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int output_path_begin(struct output_path *output, struct error *err)
{
	if (output->fd < 0)
		output->fd = output->stream ? await_reader(output->place) : create_file(output);
	return output->fd < 0 ? cannot_write(output, output->fd, err) : output->fd;
}

/* Makes the open file NAME, if that is free. */
static int take_name(struct output_path *output)
{
	const struct place *place = output->place;
	const int rc = *output->draft_name ? file_rename_if_free(place->folder_fd, output->draft_name, place->name)
					   : file_give_name(output->fd, place->folder_fd, place->name);

	if (rc == 0)
		*output->draft_name = '\0';
	return rc;
}

int output_path_publish(struct output_path *output, struct error *err)
{
	if (output->stream)
		return 0;
	if (clear_name(output, true, err) < 0)
		return err->code;

	const int rc = take_name(output);
	return rc < 0 ? cannot_write(output, rc, err) : 0;
}

static int take_stamp(struct output_path *output, bool has_name, struct file_report *report, struct error *err)
{
	const char *other_name = *output->draft_name ? output->draft_name : NULL;
	const int rc = series_stamp(output->series, output->fd, has_name ? output->place->name : other_name,
				    clock_now_ns(CLOCK_REALTIME), &report->stamp);

	if (rc < 0)
		return error_set(err, rc, "cannot give %s its time stamp: %s; check the folder's space and permissions",
				 output_path_name(output), strerror(-rc));
	*output->draft_name = '\0';
	return 0;
}

/* The kernel gives no new name to a file that has lost its last, so the open file is replaced with a copy. */
static int restore(struct output_path *output, struct error *err)
{
	const int deleted_fd = output->fd;
	const int copy_fd = create_file(output);
	const int rc = copy_fd < 0 ? copy_fd : file_copy(deleted_fd, copy_fd);

	if (copy_fd >= 0) {
		output->fd = copy_fd;
		close(deleted_fd);
	}
	if (rc < 0)
		return error_set(err, -ENOENT,
				 "%s was deleted while it was being written, and cannot be restored: %s; delete only "
				 "finished files",
				 output_path_name(output), strerror(-rc));
	return 0;
}

static int name_finished_file(struct output_path *output, struct file_report *report, struct error *err)
{
	struct stat status, entry;

	if (fstat(output->fd, &status) < 0)
		return cannot_write(output, -errno, err);
	report->restored = status.st_nlink == 0;
	if (report->restored && restore(output, err) < 0)
		return err->code;
	if (report->restored && fstat(output->fd, &status) < 0)
		return cannot_write(output, -errno, err);
	report->device = status.st_dev;
	report->inode = status.st_ino;

	/* If somebody has moved the file, whatever is called NAME now is not ours to rename, report or replace. */
	const bool has_name = series_look_up(output->series, 0, &entry) && entry.st_dev == status.st_dev &&
			      entry.st_ino == status.st_ino;
	if (!output->stamped && (has_name || take_name(output) == 0))
		return 0;
	return take_stamp(output, has_name, report, err);
}

int output_path_finish(struct output_path *output, struct file_report *report, struct error *err)
{
	int rc = output->stream ? 0 : name_finished_file(output, report, err);

	if (output->stream)
		snprintf(report->path, sizeof(report->path), "%s", output->series ? output->place->path : "-");
	else
		series_path(output->series, report->stamp, report->path);
	/* A network file system may report a failed write only now. */
	if (close(output->fd) < 0 && errno != EINTR && rc == 0)
		rc = cannot_write(output, -errno, err);
	output->fd = -1;
	return rc;
}
