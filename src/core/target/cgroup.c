#include "core/target/cgroup.h"

#include "base/system/resource_error.h"
#include "task/proc/cgroup_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static int find_below(char mount[static PATH_MAX], const char *name, char path[static CGROUP_PATH_BYTES],
		      struct error *err)
{
	const int rc = cgroup_tree_find_mount(mount);

	if (is_resource_error(rc))
		return resource_error_set(err, rc, "the list of mounts");
	if (rc < 0)
		return error_set(err, -ENOENT, "-G needs the cgroup file system; mount cgroup2 on /sys/fs/cgroup");

	const size_t length = strlen(mount);
	if (strncmp(name, mount, length) == 0 && (!name[length] || name[length] == '/'))
		name += length;
	snprintf(path, CGROUP_PATH_BYTES, "%s/%s", mount, name + (*name == '/'));
	return 0;
}

int cgroup_find(const char *name, char path[static CGROUP_PATH_BYTES], struct error *err)
{
	char mount[PATH_MAX];

	return find_below(mount, name, path, err);
}

int cgroup_open(const char *name, struct error *err)
{
	char mount[PATH_MAX], path[CGROUP_PATH_BYTES];

	if (find_below(mount, name, path, err) < 0)
		return err->code;

	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_set_kind(err, ERROR_USAGE, -errno,
				      "cannot open the cgroup %s: %s; give -G a folder below %s", path, strerror(errno),
				      mount);
	return fd;
}
