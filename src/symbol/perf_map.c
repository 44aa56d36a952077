#include "symbol/perf_map.h"

#include "base/system/file.h"
#include "symbol/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define PERF_MAP_MAX_BYTES (512 * MIB)
#define MAP_PATH_BYTES 32

/* A line is START SIZE NAME, with both numbers in hexadecimal. */
static int add_line(void *context, const char *line)
{
	struct dso *dso = context;
	char *size_text, *name;
	const uint64_t start = strtoull(line, &size_text, 16);
	const uint64_t size = strtoull(size_text, &name, 16);

	if (name == size_text || (*name != ' ' && *name != '\t'))
		return 0;
	name += strspn(name, " \t");
	if (*name)
		symbol_table_add(&dso->symbols, (struct symbol){ .start = start, .end = start + size }, name,
				 strcspn(name, "\r"));
	return dso->symbols.is_too_large ? -E2BIG : 0;
}

/* Anyone can write to /tmp, so a link or a device there is not taken for a map. */
static bool find_map(uint32_t pid, char path[static MAP_PATH_BYTES], struct stat *status)
{
	snprintf(path, MAP_PATH_BYTES, "/tmp/perf-%" PRIu32 ".map", pid);
	return lstat(path, status) == 0 && S_ISREG(status->st_mode);
}

bool perf_map_exists(uint32_t pid)
{
	char path[MAP_PATH_BYTES];
	struct stat status;

	return find_map(pid, path, &status);
}

const char *perf_map_load(struct dso *dso)
{
	char path[MAP_PATH_BYTES];
	struct stat status;

	if (!find_map(dso->pid, path, &status))
		return "the process wrote no /tmp/perf-PID.map";
	if (dso->loaded && (uint64_t)status.st_size == dso->map_bytes)
		return dso->problem;
	symbol_table_free(&dso->symbols);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	const int rc = fd < 0 ? -errno : read_lines(fd, PERF_MAP_MAX_BYTES, add_line, dso);
	file_close(&fd);
	dso->map_bytes = (uint64_t)status.st_size;
	if (rc == -EFBIG)
		return dso_refuse(dso, "its /tmp/perf-PID.map is larger than the limit of 512 MiB");
	return rc < 0 ? "its /tmp/perf-PID.map cannot be read" : NULL;
}
