/*
 * memory_limit.h - how much memory this process's cgroup lets it use.
 */
#ifndef FASTREC_BASE_SYSTEM_MEMORY_LIMIT_H
#define FASTREC_BASE_SYSTEM_MEMORY_LIMIT_H

#include <stdint.h>

/*
 * The lowest limit of its cgroup and those above it, in version 1 or 2; UINT64_MAX if there is none, or it cannot be
 * read. root is where /proc and /sys are found: "" for the real ones.
 */
uint64_t memory_limit_bytes(const char *root);

#endif
