#include "io/write/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "io/write/draft.h"
#include "io/write/lock.h"
#include "io/write/series.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATH_LIMIT (PATH_MAX - 1 - STAMP_LENGTH)

struct destination {
	struct series *series;	   /* NULL for "-" */
	const struct place *place; /* the series' */
	bool stream, stamped;
	bool shared; /* other users can create files in the folder */
	int fd;
	char draft_name[DRAFT_NAME_BYTES]; /* of the unpublished file, on a file system without nameless ones */
	char *shown_path;		   /* PATH_MAX bytes after this structure, for destination_name() */
};

static int explain_path(const char *path, int code, struct error *err)
{
	if (code == -ENOMEM)
		return error_no_memory(err);
	return error_set(err, code, "cannot write %s: %s; choose another place with -o", path, strerror(-code));
}

static int cannot_write(const struct destination *destination, int code, struct error *err)
{
	return explain_path(destination_name(destination), code, err);
}

/* Whether an existing entry may be moved aside or replaced. */
static int check_replaceable(const struct destination *destination, const struct stat *entry, const char *suffix,
			     struct error *err)
{
	const char *problem = NULL;

	if (S_ISLNK(entry->st_mode))
		problem = "is a symbolic link, which is never followed";
	else if (S_ISDIR(entry->st_mode))
		problem = "is a directory";
	else if (!S_ISREG(entry->st_mode))
		problem = "is not a regular file";
	else if (destination->shared && entry->st_uid != geteuid())
		problem = "belongs to another user and lies in a shared folder";
	if (!problem)
		return 0;
	return error_set(err, -EEXIST, "%s%s %s; remove it, or name another file with -o",
			 destination_name(destination), suffix, problem);
}

/* Checks what has the output's name, and if `act`, gets it out of the way. */
static int clear_name(const struct destination *destination, bool act, struct error *err)
{
	const struct place *place = destination->place;
	char old_name[SERIES_NAME_BYTES];
	struct stat entry, old;

	if (!place_look_up(place, place->name, &entry))
		return errno == ENOENT ? 0 : cannot_write(destination, -errno, err);
	if (check_replaceable(destination, &entry, "", err) < 0)
		return err->code;
	if (entry.st_size == 0)
		return !act || unlinkat(place->folder_fd, place->name, 0) == 0 ? 0
									       : cannot_write(destination, -errno, err);

	snprintf(old_name, sizeof(old_name), "%s.old", place->name);
	if (place_look_up(place, old_name, &old) && check_replaceable(destination, &old, ".old", err) < 0)
		return err->code;
	if (!act || renameat(place->folder_fd, place->name, place->folder_fd, old_name) == 0)
		return 0;

	const int code = errno;
	const char *path = destination_name(destination);
	return error_set(err, -code, "cannot move %s to %s.old: %s; remove it, or name another file with -o", path,
			 path, strerror(code));
}

static int open_folder(struct destination *destination, const char *path, struct error *err)
{
	const int rc = series_open(&destination->series, path);

	if (rc < 0)
		return explain_path(path, rc, err);

	const struct place *place = destination->place = &destination->series->place;
	if (!*place->name)
		return explain_path(path, *path ? -EISDIR : -ENOENT, err);
	if (strlen(place->name) + (destination->stamped ? 1 + STAMP_LENGTH : 0) > NAME_MAX)
		return explain_path(path, -ENAMETOOLONG, err);
	destination->shared = (place->folder.st_mode & (S_IWOTH | S_ISVTX)) ||
			      ((place->folder.st_mode & S_IWGRP) && place->folder.st_uid != geteuid());
	return 0;
}

/* Whether the path is a pipe or a device, or a link to one such as /dev/stdout, that nobody else can have planted. */
static bool names_a_stream(const struct destination *destination, bool *is_stdout)
{
	const struct place *place = destination->place;
	struct stat entry, target, out;

	if (!place_look_up(place, place->name, &entry) || S_ISREG(entry.st_mode))
		return false;
	if (destination->shared && (S_ISLNK(entry.st_mode) || entry.st_uid != geteuid()))
		return false;
	if (fstatat(place->folder_fd, place->name, &target, 0) < 0)
		return false;
	*is_stdout = fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == target.st_dev && out.st_ino == target.st_ino;
	return *is_stdout || S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode);
}

static int open_stream(struct destination *destination, bool is_stdout, struct error *err)
{
	destination->stream = true;
	if (destination->stamped)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "%s is a stream, which cannot be rotated or renamed; name a file with -o",
				      destination_name(destination));
	/* A named pipe that has no reader yet is opened when there is something to write. */
	destination->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
				    : openat(destination->place->folder_fd, destination->place->name,
					     O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (destination->fd < 0)
		return errno == ENXIO ? 0 : cannot_write(destination, -errno, err);
	if (isatty(destination->fd))
		return error_set(err, -EINVAL, "%s is a terminal; pipe it to a reader, or name a file with -o",
				 destination_name(destination));
	fcntl(destination->fd, F_SETPIPE_SZ, (int)MIB); /* fewer, larger writes, where it is allowed */
	return 0;
}

static int prepare(struct destination *destination, const char *path, struct error *err)
{
	bool is_stdout = false;

	if (strlen(path) >= PATH_LIMIT)
		return error_set(err, -ENAMETOOLONG, "the output path is too long; choose a shorter one with -o");
	if (strcmp(path, "-") == 0)
		return open_stream(destination, true, err);
	if (open_folder(destination, path, err) < 0)
		return err->code;
	if (names_a_stream(destination, &is_stdout))
		return open_stream(destination, is_stdout, err);
	/* The surest test of a folder is to create the first file in it, which nobody sees yet. */
	if (series_lock(destination->series, err) < 0 || clear_name(destination, false, err) < 0 ||
	    destination_begin(destination, err) < 0)
		return err->code;
	if (*destination->draft_name)
		draft_remove_all_abandoned(destination->place);
	return 0;
}

int destination_open(struct destination **out, const char *path, bool stamped, struct error *err)
{
	struct destination *destination = malloc(sizeof(*destination) + PATH_MAX);

	if (!destination)
		return error_no_memory(err);
	*destination = (struct destination){ .stamped = stamped, .fd = -1, .shown_path = (char *)(destination + 1) };
	if (prepare(destination, path, err) < 0) {
		destination_close(destination);
		return err->code;
	}
	if (stamped)
		tzset();
	*out = destination;
	return 0;
}

void destination_close(struct destination *destination)
{
	if (!destination)
		return;
	if (*destination->draft_name)
		unlinkat(destination->place->folder_fd, destination->draft_name, 0);
	file_close(&destination->fd);
	series_release(destination->series);
	free(destination);
}

bool destination_is_stream(const struct destination *destination)
{
	return destination->stream;
}

struct series *destination_series(const struct destination *destination)
{
	return destination->stream ? NULL : destination->series;
}

void destination_use_stamps(struct destination *destination)
{
	destination->stamped = true;
}

const char *destination_name(const struct destination *destination)
{
	if (!destination->series)
		return "standard output";
	return destination->stream ? destination->place->path
				   : series_path(destination->series, 0, destination->shown_path);
}

/* Returns the descriptor of a locked file that is nameless or a draft, or a negative errno. */
static int create_file(struct destination *destination)
{
	const int fd = file_create_nameless(destination->place->folder_fd, ".");

	if (fd < 0)
		return draft_create(destination->place, destination->draft_name);
	lock_set(fd, LOCK_KEY_FILE);
	return fd;
}

static int await_reader(const struct place *fifo)
{
	const int fd = openat(fifo->folder_fd, fifo->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int destination_begin(struct destination *destination, struct error *err)
{
	if (destination->fd < 0)
		destination->fd = destination->stream ? await_reader(destination->place) : create_file(destination);
	return destination->fd < 0 ? cannot_write(destination, destination->fd, err) : destination->fd;
}

/* Makes the open file NAME, if that is free. */
static int take_name(struct destination *destination)
{
	const struct place *place = destination->place;
	const int rc = *destination->draft_name
			       ? file_rename_if_free(place->folder_fd, destination->draft_name, place->name)
			       : file_give_name(destination->fd, place->folder_fd, place->name);

	if (rc == 0)
		*destination->draft_name = '\0';
	return rc;
}

int destination_publish(struct destination *destination, struct error *err)
{
	if (destination->stream)
		return 0;
	if (clear_name(destination, true, err) < 0)
		return err->code;

	const int rc = take_name(destination);
	return rc < 0 ? cannot_write(destination, rc, err) : 0;
}

static int take_stamp(struct destination *destination, bool has_name, struct file_report *report, struct error *err)
{
	const char *other_name = *destination->draft_name ? destination->draft_name : NULL;
	const int rc =
		series_stamp(destination->series, destination->fd, has_name ? destination->place->name : other_name,
			     clock_now_ns(CLOCK_REALTIME), &report->stamp);

	if (rc < 0)
		return error_set(err, rc, "cannot give %s its time stamp: %s; check the folder's space and permissions",
				 destination_name(destination), strerror(-rc));
	*destination->draft_name = '\0';
	return 0;
}

/* The kernel gives no new name to a file that has lost its last, so the open file is replaced with a copy. */
static int restore(struct destination *destination, struct error *err)
{
	const int deleted_fd = destination->fd;
	const int copy_fd = create_file(destination);
	const int rc = copy_fd < 0 ? copy_fd : file_copy(deleted_fd, copy_fd);

	if (copy_fd >= 0) {
		destination->fd = copy_fd;
		close(deleted_fd);
	}
	if (rc < 0)
		return error_set(err, -ENOENT,
				 "%s was deleted while it was being written, and cannot be restored: %s; delete only "
				 "finished files",
				 destination_name(destination), strerror(-rc));
	return 0;
}

static int name_finished_file(struct destination *destination, struct file_report *report, struct error *err)
{
	struct stat status, entry;

	if (fstat(destination->fd, &status) < 0)
		return cannot_write(destination, -errno, err);
	report->restored = status.st_nlink == 0;
	if (report->restored && restore(destination, err) < 0)
		return err->code;
	if (report->restored && fstat(destination->fd, &status) < 0)
		return cannot_write(destination, -errno, err);
	report->device = status.st_dev;
	report->inode = status.st_ino;

	/* If somebody has moved the file, whatever is called NAME now is not ours to rename, report or replace. */
	const bool has_name = series_look_up(destination->series, 0, &entry) && entry.st_dev == status.st_dev &&
			      entry.st_ino == status.st_ino;
	if (!destination->stamped && (has_name || take_name(destination) == 0))
		return 0;
	return take_stamp(destination, has_name, report, err);
}

int destination_finish(struct destination *destination, struct file_report *report, struct error *err)
{
	int rc = destination->stream ? 0 : name_finished_file(destination, report, err);

	if (destination->stream)
		snprintf(report->path, sizeof(report->path), "%s",
			 destination->series ? destination->place->path : "-");
	else
		series_path(destination->series, report->stamp, report->path);
	/* A network file system may report a failed write only now. */
	if (close(destination->fd) < 0 && errno != EINTR && rc == 0)
		rc = cannot_write(destination, -errno, err);
	destination->fd = -1;
	return rc;
}
