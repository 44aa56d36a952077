#include "io/write/destination.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_REPLACE 1 /* RENAME_NOREPLACE */
#define NAME_BYTES (NAME_MAX + 1 + STAMP_LENGTH + 1)

struct destination {
	char path[PATH_MAX - 1 - STAMP_LENGTH];
	const char *name; /* the last part of path */
	bool stream, stamped;
	bool shared; /* other users can create files in the folder */
	int folder_fd;
	int fd;
	char hidden_name[48]; /* of the unpublished file, on a file system that cannot make nameless ones */
	uint64_t last_stamp;
};

static int cannot_write(const struct destination *destination, int code, struct error *err)
{
	return error_set(err, code, "cannot write %s: %s; choose another place with -o", destination->path,
			 strerror(-code));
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
	return error_set(err, -EEXIST, "%s%s %s; remove it, or name another file with -o", destination->path, suffix,
			 problem);
}

static bool look_up(const struct destination *destination, const char *name, struct stat *entry)
{
	return fstatat(destination->folder_fd, name, entry, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Checks what has the output's name, and if `act`, gets it out of the way. */
static int clear_name(const struct destination *destination, bool act, struct error *err)
{
	const int folder = destination->folder_fd;
	char old_name[NAME_BYTES];
	struct stat entry, old;

	if (!look_up(destination, destination->name, &entry))
		return errno == ENOENT ? 0 : cannot_write(destination, -errno, err);
	if (check_replaceable(destination, &entry, "", err) < 0)
		return err->code;
	if (entry.st_size == 0)
		return !act || unlinkat(folder, destination->name, 0) == 0 ? 0 : cannot_write(destination, -errno, err);

	snprintf(old_name, sizeof(old_name), "%s.old", destination->name);
	if (look_up(destination, old_name, &old) && check_replaceable(destination, &old, ".old", err) < 0)
		return err->code;
	if (act && renameat(folder, destination->name, folder, old_name) < 0)
		return error_set(err, -errno, "cannot move %s to %s.old: %s; remove it, or name another file with -o",
				 destination->path, destination->path, strerror(errno));
	return 0;
}

static int open_folder(struct destination *destination, struct error *err)
{
	char folder[PATH_MAX];
	struct stat status;

	destination->name = file_name_of(destination->path);
	file_folder_of(destination->path, folder);
	destination->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (destination->folder_fd < 0 || fstat(destination->folder_fd, &status) < 0)
		return cannot_write(destination, -errno, err);
	if (!*destination->name)
		return cannot_write(destination, destination->name != destination->path ? -EISDIR : -ENOENT, err);
	if (strlen(destination->name) + (destination->stamped ? 1 + STAMP_LENGTH : 0) > NAME_MAX)
		return cannot_write(destination, -ENAMETOOLONG, err);
	destination->shared =
		(status.st_mode & (S_IWOTH | S_ISVTX)) || ((status.st_mode & S_IWGRP) && status.st_uid != geteuid());
	return 0;
}

/* Whether the path is a pipe or a device, or a link to one such as /dev/stdout, that nobody else can have planted. */
static bool names_a_stream(const struct destination *destination, bool *is_stdout)
{
	struct stat entry, target, out;

	if (!look_up(destination, destination->name, &entry) || S_ISREG(entry.st_mode))
		return false;
	if (destination->shared && (S_ISLNK(entry.st_mode) || entry.st_uid != geteuid()))
		return false;
	if (fstatat(destination->folder_fd, destination->name, &target, 0) < 0)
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
				    : openat(destination->folder_fd, destination->name,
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

	if ((size_t)snprintf(destination->path, sizeof(destination->path), "%s", path) >= sizeof(destination->path))
		return error_set(err, -ENAMETOOLONG, "the output path is too long; choose a shorter one with -o");
	if (strcmp(path, "-") == 0)
		return open_stream(destination, true, err);
	if (open_folder(destination, err) < 0)
		return err->code;
	if (names_a_stream(destination, &is_stdout))
		return open_stream(destination, is_stdout, err);
	if (clear_name(destination, false, err) < 0)
		return err->code;
	/* The surest test of a folder is to create the first file in it, which nobody sees yet. */
	return destination_begin(destination, err) < 0 ? err->code : 0;
}

int destination_open(struct destination **out, const char *path, bool stamped, struct error *err)
{
	struct destination *destination = malloc(sizeof(*destination));

	if (!destination)
		return error_no_memory(err);
	*destination = (struct destination){ .stamped = stamped, .folder_fd = -1, .fd = -1 };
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
	if (*destination->hidden_name)
		unlinkat(destination->folder_fd, destination->hidden_name, 0);
	file_close(&destination->fd);
	file_close(&destination->folder_fd);
	free(destination);
}

bool destination_is_stream(const struct destination *destination)
{
	return destination->stream;
}

void destination_use_stamps(struct destination *destination)
{
	destination->stamped = true;
}

const char *destination_name(const struct destination *destination)
{
	return strcmp(destination->path, "-") == 0 ? "standard output" : destination->path;
}

static int create_file(struct destination *destination)
{
	char name[sizeof(destination->hidden_name)];
	int fd = file_create_nameless(destination->folder_fd, ".");

	if (fd >= 0)
		return fd;
	snprintf(name, sizeof(name), ".fastrec-%d-%llx", getpid(), (unsigned long long)clock_now_ns(CLOCK_MONOTONIC));
	fd = openat(destination->folder_fd, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	if (fd >= 0)
		memcpy(destination->hidden_name, name, sizeof(name));
	return fd;
}

int destination_begin(struct destination *destination, struct error *err)
{
	if (destination->fd < 0 && destination->stream)
		destination->fd = openat(destination->folder_fd, destination->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	else if (destination->fd < 0)
		destination->fd = create_file(destination);
	return destination->fd < 0 ? cannot_write(destination, -errno, err) : destination->fd;
}

/* Gives the open file a new name, if that is free, and takes away old_name unless it is NULL. */
static int give_name(const struct destination *destination, const char *old_name, const char *name)
{
	const int folder = destination->folder_fd;
	struct stat entry;

	if (!old_name)
		return file_give_name(destination->fd, folder, name);
	if (syscall(SYS_renameat2, folder, old_name, folder, name, NO_REPLACE) == 0)
		return 0;
	if (errno != EINVAL && errno != ENOSYS)
		return -errno;
	/* Network file systems have no such rename. */
	if (look_up(destination, name, &entry))
		return -EEXIST;
	return renameat(folder, old_name, folder, name) < 0 ? -errno : 0;
}

int destination_publish(struct destination *destination, struct error *err)
{
	if (destination->stream)
		return 0;
	if (clear_name(destination, true, err) < 0)
		return err->code;

	const int rc =
		give_name(destination, *destination->hidden_name ? destination->hidden_name : NULL, destination->name);
	if (rc < 0)
		return cannot_write(destination, rc, err);
	*destination->hidden_name = 0;
	return 0;
}

void destination_next_stamp(uint64_t *last, uint64_t local_hundredths, char stamp[STAMP_LENGTH + 1])
{
	struct tm parts;

	*last = max_u64(local_hundredths, *last + 1);
	gmtime_r(&(time_t){ (time_t)(*last / 100) }, &parts);
	strftime(stamp, STAMP_LENGTH + 1, "%Y%m%d%H%M%S", &parts);
	snprintf(stamp + STAMP_LENGTH - 2, 3, "%02u", (unsigned)(*last % 100));
}

static uint64_t local_hundredths_now(void)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	struct tm local = { 0 };

	localtime_r(&(time_t){ (time_t)(now_ns / NS_PER_S) }, &local);
	return now_ns / (10 * NS_PER_MS) + (uint64_t)(local.tm_gmtoff * 100);
}

static int stamp_file(struct destination *destination, struct file_report *report, struct error *err)
{
	char stamp[STAMP_LENGTH + 1], name[NAME_BYTES];
	struct stat entry;
	int rc;

	/* If somebody has moved the file, whatever is called NAME now is not ours to rename. */
	const bool in_place = look_up(destination, destination->name, &entry) && entry.st_dev == report->device &&
			      entry.st_ino == report->inode;
	do {
		destination_next_stamp(&destination->last_stamp, local_hundredths_now(), stamp);
		snprintf(name, sizeof(name), "%s.%s", destination->name, stamp);
		rc = give_name(destination, in_place ? destination->name : NULL, name);
	} while (rc == -EEXIST);
	if (rc < 0)
		return error_set(err, rc, "cannot rename %s to %s: %s; check the folder's space and permissions",
				 destination->path, name, strerror(-rc));
	snprintf(report->path, sizeof(report->path), "%s.%s", destination->path, stamp);
	return 0;
}

static int name_finished_file(struct destination *destination, struct file_report *report, struct error *err)
{
	struct stat status;

	if (fstat(destination->fd, &status) < 0)
		return cannot_write(destination, -errno, err);
	if (status.st_nlink == 0)
		return error_set(err, -ENOENT,
				 "%s was deleted while it was being written, and its records with it; delete only "
				 "finished files",
				 destination->path);
	report->device = status.st_dev;
	report->inode = status.st_ino;
	return destination->stamped ? stamp_file(destination, report, err) : 0;
}

int destination_finish(struct destination *destination, struct file_report *report, struct error *err)
{
	snprintf(report->path, sizeof(report->path), "%s", destination->path);

	int rc = destination->stream ? 0 : name_finished_file(destination, report, err);
	/* A network file system may report a failed write only now. */
	if (close(destination->fd) < 0 && errno != EINTR && rc == 0)
		rc = cannot_write(destination, -errno, err);
	destination->fd = -1;
	return rc;
}
