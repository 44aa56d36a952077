/*
 * view.h - all mappings as of one moment, which other threads can search while the task table goes on.
 *
 * Threads: the table's thread takes and releases a view. In between, any thread may search it.
 */
#ifndef FASTREC_TASK_VIEW_H
#define FASTREC_TASK_VIEW_H

#include "task/state/pid_tree.h"

struct task_view {
	struct pid_tree *processes;
	struct map_set *kernel_text, *modules;
};

/* NULL if the process has no known mapping. */
static inline const struct map_set *task_view_maps(const struct task_view *view, uint32_t pid)
{
	return pid_tree_find(view->processes, pid);
}

static inline bool task_view_find_kernel(const struct task_view *view, uint64_t address, struct task_mapping *out)
{
	return map_set_find(view->modules, address, out) || map_set_find(view->kernel_text, address, out);
}

#endif
