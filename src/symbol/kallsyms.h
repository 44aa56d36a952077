/*
 * kallsyms.h - takes the symbols of the kernel and its modules from /proc/kallsyms, or from a copy of it.
 */
#ifndef FASTREC_SYMBOL_KALLSYMS_H
#define FASTREC_SYMBOL_KALLSYMS_H

#include "base/container/dictionary.h"
#include "symbol/dso.h"

#define KALLSYMS_MAX_BYTES (128 * MIB)
#define KALLSYMS_MAX_OWNERS 65536

/* One file, split into the lines of the kernel and of each module. Zeroed memory has not been read. */
struct kallsyms {
	bool is_read;
	int code;		  /* 0, or why it has no lines: a negative errno, which is -EFBIG past a limit */
	struct dictionary owners; /* by module name; each points to a struct buf of lines */
};

/* Keeps the files that several DSOs need. Set the first field and zero the rest. */
struct kallsyms_cache {
	const char *named_path; /* a copy to use whatever kernel is running, or NULL */
	struct kallsyms named, running;
};

void kallsyms_cache_free(struct kallsyms_cache *cache);

/* Reads /proc/kallsyms now, which is slow, rather than when it is first needed. Does nothing with a named_path. */
void kallsyms_preload(struct kallsyms_cache *cache);

/*
 * Adds the symbols of the kernel or a module: from named_path, else from /proc if that is the recorded build, else from
 * perf's build-id cache. Returns NULL, or why it cannot.
 */
const char *kallsyms_load(struct dso *dso, struct kallsyms_cache *cache, bool same_release);

#endif
