/*
 * dso_set.h - one DSO for each binary at each path, however many processes map it.
 */
#ifndef FASTREC_SYMBOL_DSO_SET_H
#define FASTREC_SYMBOL_DSO_SET_H

#include "symbol/dso.h"
#include "symbol/identify.h"

/* Zeroed memory is an empty set. A failed allocation sticks in dsos.failed. */
struct dso_set {
	struct dictionary dsos;	  /* each entry points to one */
	struct map64 jits;	  /* by pid; each points to one */
	struct dictionary names;  /* the one copy of each name */
	struct identify identify; /* the caller keeps it up with the recording */
	bool notes_identities;
	struct identities noted; /* if so; the caller empties it after each recording */
	struct buf scratch;
};

struct dso_walk {
	struct dictionary_walk dsos;
	size_t jits;
};

void dso_set_free(struct dso_set *set);

/* Each returns NULL if out of memory. A new DSO is not loaded yet. The process has the mapping at now_ns. */
struct dso *dso_set_user(struct dso_set *set, const struct task_mapping *mapping, uint32_t pid, uint64_t now_ns);
struct dso *dso_set_kernel(struct dso_set *set, const struct task_mapping *mapping);
struct dso *dso_set_jit(struct dso_set *set, uint32_t pid);
struct dso *dso_set_bare(struct dso_set *set, const char *name, const char *problem);

/* Frees the DSOs of JIT code that have neither a kept name nor unresolved samples. */
void dso_set_drop_jits(struct dso_set *set);

static inline size_t dso_set_count(const struct dso_set *set)
{
	return set->dsos.count + set->jits.count;
}

/* Visits every DSO: start with a zeroed walk and stop at NULL. */
struct dso *dso_set_next(const struct dso_set *set, struct dso_walk *walk);

#endif
