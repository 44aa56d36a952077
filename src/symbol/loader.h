/*
 * loader.h - finds a DSO's binary and reads it once for each build, within limits on the memory.
 */
#ifndef FASTREC_SYMBOL_LOADER_H
#define FASTREC_SYMBOL_LOADER_H

#include "symbol/kallsyms.h"

#define LOADER_MAX_BYTES (4 * GIB)	 /* of all symbols; once there, no further DSO is loaded */
#define LOADER_MAX_DWARF_BYTES (4 * GIB) /* of all DWARF, decompressed */

/* Set notifier, search and kallsyms.named_path, and zero the rest. */
struct loader {
	struct notifier notifier; /* is warned when a limit or a missing file leaves names or lines out */
	struct search search;
	struct kallsyms_cache kallsyms;
	struct dictionary binaries; /* each entry points to one, or is NULL */
	uint64_t symbol_bytes, dwarf_bytes;
};

void loader_free(struct loader *loader);

/*
 * Both return false if memory ran out.
 * The first sets dso->binary or dso->problem, and is not for a JIT or a bare DSO.
 */
bool loader_load(struct loader *loader, struct dso *dso);
bool loader_load_source(struct loader *loader, struct binary *binary);

/* They count toward the limit on DWARF. */
void loader_load_rules(struct loader *loader, struct binary *binary, const struct unwind_arch *arch);

/* Visits the files of each binary that has been loaded and is still to be found. Returns 0 or a negative errno. */
int loader_list_files(struct loader *loader, bool with_dwarf, binary_file_visitor *visit, void *context);

#endif
