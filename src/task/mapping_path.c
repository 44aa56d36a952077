#include "task/mapping_path.h"

#include "base/system/file.h"

#include <stdlib.h>

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool is_native_vdso(const char *path, uint64_t start)
{
	return strcmp(path, "[vdso]") == 0 && (sizeof(void *) < 8 || start > UINT32_MAX);
}

bool path_is_anonymous(const char *path)
{
	static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					      "[heap]", "[stack",    "[anon" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (starts_with(path, starts[i]))
			return true;
	}
	return false;
}

bool path_is_memfd(const char *path)
{
	return starts_with(path, "/memfd:");
}

bool path_is_shared_memory(const char *path)
{
	/* The kernel calls a file that was made with O_TMPFILE "#INODE". */
	return path_is_memfd(path) || starts_with(path, "/dev/shm/") || file_name_of(path)[0] == '#';
}

uint32_t jitdump_pid_of(const char *path)
{
	const char *name = file_name_of(path);

	if (path[0] != '/' || !starts_with(name, "jit-"))
		return 0;

	const char *number = name + strlen("jit-");
	const char *rest = number + strspn(number, "0123456789");
	return strcmp(rest, ".dump") == 0 || strcmp(rest, ".dump (deleted)") == 0 ? (uint32_t)strtoul(number, NULL, 10)
										  : 0;
}
