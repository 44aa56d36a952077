/*
 * kallsyms.h - takes the symbols of the kernel and its modules from /proc/kallsyms, or from a copy of it.
 */
#ifndef FASTREC_SYMBOL_KALLSYMS_H
#define FASTREC_SYMBOL_KALLSYMS_H

#include "base/container/dictionary.h"
#include "symbol/binary.h"

#define KALLSYMS_MAX_BYTES (128 * MIB)
#define KALLSYMS_MAX_OWNERS 65536

/* One file, split into the lines of the kernel and of each module. Zeroed memory has not been read. */
struct kallsyms {
	bool is_read;
	int code;		  /* 0, or why it has no lines: a negative errno, which is -EFBIG past a limit */
	struct dictionary owners; /* by module name; each points to a struct buf of lines */
	struct buf *kernel;	  /* those of "", while the file is read */
};

/* Keeps the files that several DSOs need. Set the first field and zero the rest. */
struct kallsyms_cache {
	const char *named_path; /* a copy to use whatever kernel is running, or NULL */
	struct kallsyms named, running;
	struct buf modules; /* as modules_list() gave them just before `running` was read */
};

void kallsyms_cache_free(struct kallsyms_cache *cache);

/* Reads /proc/kallsyms now, which is slow, rather than when it is first needed. Does nothing with a named_path. */
void kallsyms_preload(struct kallsyms_cache *cache);

/*
 * Adds the symbols of binary->dso, the kernel or a module: from named_path, else from /proc if that is the recorded
 * build, else from a store; a pack takes the place of those two. A store's copy of the running kernel's lines is
 * taken before /proc if it is whole and of this boot, as it is far quicker to read. Returns NULL, or why it cannot.
 */
const char *kallsyms_load(struct binary *binary, struct kallsyms_cache *cache, const struct stores *stores);

/* Appends the lines that those symbols came from, as a store keeps them. Returns false if they have gone. */
bool kallsyms_write(const struct binary *binary, struct kallsyms_cache *cache, const struct stores *stores,
		    struct buf *out);

#endif
