/*
 * cgroup_tree.h - describes the cgroups that exist already.
 */
#ifndef FASTREC_TASK_PROC_CGROUP_TREE_H
#define FASTREC_TASK_PROC_CGROUP_TREE_H

#include "io/format/record.h"

#include <limits.h>

/* Finds where the hierarchy that perf events use is mounted. Returns 0, -ENOENT or a shortage. */
int cgroup_tree_find_mount(char folder[PATH_MAX]);

/* Emits a CGROUP for each in the hierarchy that samples refer to. Returns 0, a shortage or what the sink returned. */
int cgroup_tree_emit(const struct record_sink *sink);

#endif
