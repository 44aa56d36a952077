#include "symbol/jit/mapping.h"

#include "base/system/file.h"

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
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

bool path_is_shared_memory(const char *path)
{
	/* The kernel calls a file that was made with O_TMPFILE "#INODE". */
	return starts_with(path, "/memfd:") || starts_with(path, "/dev/shm/") || file_name_of(path)[0] == '#';
}

bool path_is_jitdump(const char *path)
{
	const char *name = file_name_of(path);

	if (path[0] != '/' || !starts_with(name, "jit-"))
		return false;

	const char *number = name + strlen("jit-");
	const char *rest = number + strspn(number, "0123456789");
	return rest != number && (strcmp(rest, ".dump") == 0 || strcmp(rest, ".dump (deleted)") == 0);
}
