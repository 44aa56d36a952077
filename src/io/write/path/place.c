#include "io/write/path/place.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

int place_open(struct place *place, const char *path)
{
	char folder[PATH_MAX];
	const size_t length = (size_t)snprintf(place->path, sizeof(place->path), "%s", path);

	place->name = file_name_of(place->path);
	place->folder_fd = -1;
	if (length >= sizeof(place->path) || file_folder_of(path, folder) < 0)
		return -ENAMETOOLONG;
	place->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (place->folder_fd < 0 && errno == EACCES)
		place->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return place->folder_fd < 0 || fstat(place->folder_fd, &place->folder) < 0 ? -errno : 0;
}

void place_close(struct place *place)
{
	file_close(&place->folder_fd);
}

bool place_look_up(const struct place *place, const char *name, struct stat *entry)
{
	return fstatat(place->folder_fd, name, entry, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool leads_to_folder(const struct place *place, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == place->folder.st_dev &&
	       status.st_ino == place->folder.st_ino;
}

const char *place_path(const struct place *place, const char *name, char path[static PATH_MAX])
{
	char folder[PATH_MAX];

	file_folder_of(place->path, folder);

	const bool moved = !leads_to_folder(place, folder) && file_path_of(place->folder_fd, folder) == 0 &&
			   leads_to_folder(place, folder);
	if (!moved || snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
		snprintf(path, PATH_MAX, "%.*s%s", (int)(place->name - place->path), place->path, name);
	return path;
}
