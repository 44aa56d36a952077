/*
 * loader.h - finds a DSO's symbols on this machine, within a limit on their memory.
 *
 * A recording may come from another machine or an older build, so a file counts only if its build id is the recorded
 * one. Where none was recorded, a binary is taken on trust, and the kernel if its release is the same.
 */
#ifndef FASTREC_SYMBOL_LOADER_H
#define FASTREC_SYMBOL_LOADER_H

#include "symbol/kallsyms.h"

#define LOADER_MAX_BYTES (4 * (uint64_t)GIB) /* of all DSOs' symbols; once there, no further DSO is loaded */

/* Set symfs, same_release and kallsyms.named_path, and zero the rest. */
struct loader {
	const char *symfs; /* or NULL */
	bool same_release; /* the recording names the running kernel's release */
	struct kallsyms_cache kallsyms;
	uint64_t symbol_bytes;
};

void loader_free(struct loader *loader);

/* Fills in dso->symbols or dso->problem. Not for a DSO_JIT. Returns false if memory ran out. */
bool loader_load(struct loader *loader, struct dso *dso);

#endif
