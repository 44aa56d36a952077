#include "fastread/files/output_file.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Replaces the temporary file with an O_TMPFILE, if the file system has those. */
static void drop_name(struct output_file *file)
{
	char folder[PATH_MAX];

	file_folder_of(file->path, folder);

	int fd = file_create_nameless(AT_FDCWD, folder);
	file->is_nameless = fd >= 0 && unlink(buf_text(&file->temporary_path)) == 0;
	file_close(file->is_nameless ? &file->fd : &fd);
	if (file->is_nameless)
		file->fd = fd;
}

int output_file_open(struct output_file *file, const char *path, const char *command, struct error *err)
{
	struct stat status;

	*file = (struct output_file){ .path = path, .fd = -1 };
	if (strcmp(path, "-") == 0 || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return error_set(err, -EINVAL, "cannot %s to %s, which is not a regular file; give -o the name of one",
				 command, path);
	buf_printf(&file->temporary_path, "%s.XXXXXX", path);
	errno = ENOMEM;
	if (!file->temporary_path.failed)
		file->fd = mkostemp((char *)file->temporary_path.data, O_CLOEXEC);
	if (file->fd >= 0) {
		drop_name(file);
		return 0;
	}
	buf_truncate(&file->temporary_path, 0);
	return error_set(err, -errno, "cannot create %s: %s; give -o another place", path, strerror(errno));
}

int output_file_finish(struct output_file *file, int code, struct error *err)
{
	if (!code && file->is_nameless) {
		code = file_give_name(file->fd, AT_FDCWD, buf_text(&file->temporary_path));
		file->is_nameless = code != 0;
	}
	if (close(file->fd) < 0 && !code)
		code = -errno;
	file->fd = -1;
	if (!code && rename(buf_text(&file->temporary_path), file->path) < 0)
		code = -errno;
	if (code == -ENOMEM)
		return error_no_memory(err);
	if (code)
		return error_set(err, code, "cannot write %s: %s; give -o another place", file->path, strerror(-code));
	buf_truncate(&file->temporary_path, 0);
	return 0;
}

void output_file_close(struct output_file *file)
{
	if (file->temporary_path.size && !file->is_nameless)
		unlink(buf_text(&file->temporary_path));
	file_close(&file->fd);
	buf_free(&file->temporary_path);
}
