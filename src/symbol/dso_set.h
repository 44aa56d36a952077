/*
 * dso_set.h - one DSO for each thing that the recording maps, however many processes map it.
 */
#ifndef FASTREC_SYMBOL_DSO_SET_H
#define FASTREC_SYMBOL_DSO_SET_H

#include "base/container/dictionary.h"
#include "io/read/data_info.h"
#include "symbol/dso.h"
#include "task/table.h"

/* Zeroed memory is an empty set. A failed allocation sticks in dsos.failed. */
struct dso_set {
	struct dictionary dsos;		/* each entry points to one */
	struct dictionary names;	/* the one copy of each name */
	struct dictionary recorded_ids; /* by path, of the current input */
	struct buf scratch;
};

void dso_set_free(struct dso_set *set);

/* Learns the entries of FEATURE_BUILD_ID from offset known_bytes on. With 0, it first forgets all earlier ones. */
void dso_set_learn_ids(struct dso_set *set, const struct data_info *info, size_t known_bytes);

/* Each returns NULL if out of memory. A new DSO is not loaded yet. */
struct dso *dso_set_mapped(struct dso_set *set, const struct task_mapping *mapping, bool in_kernel, uint32_t pid);
struct dso *dso_set_jit(struct dso_set *set, uint32_t pid);
struct dso *dso_set_bare(struct dso_set *set, const char *name, const char *problem);

#endif
