/*
 * mapping_path.h - what the path of a mapping says about its contents.
 */
#ifndef FASTREC_TASK_MAPPING_PATH_H
#define FASTREC_TASK_MAPPING_PATH_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a path in an MMAP is that of a file, unlike "//anon" or "[vdso]". */
static inline bool is_file_path(const char *path)
{
	return path[0] == '/' && path[1] != '/';
}

/* Whether it is the vdso that this program has too. Below 4 GiB lies that of a 32-bit process, under the same name. */
bool is_native_vdso(const char *path, uint64_t start);

bool path_is_anonymous(const char *path);

bool path_is_memfd(const char *path);

/* A memfd or the like. It may hold a program, or JIT code that is mapped twice: once writable, once executable. */
bool path_is_shared_memory(const char *path);

/* The PID of a path that ends in /jit-PID.dump, or else 0. A forked child has its parent's mapped too. */
uint32_t jitdump_pid_of(const char *path);

#endif
