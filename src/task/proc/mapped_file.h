/*
 * mapped_file.h - finds the very file that a process has mapped, whatever its path has come to mean.
 */
#ifndef FASTREC_TASK_PROC_MAPPED_FILE_H
#define FASTREC_TASK_PROC_MAPPED_FILE_H

#include "task/elf_id.h"

/* Whether a path in an MMAP is that of a file, unlike "//anon" or "[vdso]". */
static inline bool is_file_path(const char *path)
{
	return path[0] == '/' && path[1] != '/';
}

/*
 * Reads the build id of the file in a mapping that is identified by inode. It opens nothing but regular files, but
 * takes as long as their file system does. Returns 0, a shortage, or -ENOENT if the file has no id or can no longer be
 * reached.
 */
int mapped_file_build_id(const struct record_mmap2 *map, const char *path, struct build_id *out);

#endif
