/*
 * cgroup.h - finds the cgroup that -G names.
 */
#ifndef FASTREC_CORE_TARGET_CGROUP_H
#define FASTREC_CORE_TARGET_CGROUP_H

#include "base/error.h"

#include <limits.h>

#define CGROUP_PATH_BYTES (2 * PATH_MAX)

/* The path of the cgroup's folder. name is a path below the hierarchy's mount, with or without that. */
int cgroup_find(const char *name, char path[static CGROUP_PATH_BYTES], struct error *err);

/* Returns a descriptor of that folder. */
int cgroup_open(const char *name, struct error *err);

#endif
