/*
 * pid_tree.h - from a pid to its mappings, in a radix tree whose versions share their nodes.
 *
 * NULL is the empty tree. Threads: as for map_set.h.
 */
#ifndef FASTREC_TASK_STATE_PID_TREE_H
#define FASTREC_TASK_STATE_PID_TREE_H

#include "task/state/map_set.h"

struct pid_tree;

struct pid_tree *pid_tree_share(struct pid_tree *tree);
void pid_tree_release(struct map_pool *pool, struct pid_tree **tree);

/* Shares the set, which may be empty. A pid beyond the kernel's limit is ignored. Returns 0 or -ENOMEM. */
int pid_tree_set(struct map_pool *pool, struct pid_tree **tree, uint32_t pid, struct map_set *maps);

const struct map_set *pid_tree_find(const struct pid_tree *tree, uint32_t pid);

#endif
