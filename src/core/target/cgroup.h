/*
 * cgroup.h - finds the cgroup that -G names.
 */
#ifndef FASTREC_CORE_TARGET_CGROUP_H
#define FASTREC_CORE_TARGET_CGROUP_H

#include "base/error.h"

/* Returns a descriptor of the cgroup's folder. name is a path below the hierarchy's mount, with or without that. */
int cgroup_open(const char *name, struct error *err);

#endif
