/*
 * search.h - finds a DSO's file and its debug files, and takes only one that is confirmed to belong to it.
 *
 * For a DSO of a pack it looks only in that pack, under symfs and on debuginfod's servers.
 *
 * libdwfl's own search is not used for local files. It would open a FIFO or a device that a binary names, and
 * decompress and map what it finds without a limit.
 */
#ifndef FASTREC_SYMBOL_SEARCH_H
#define FASTREC_SYMBOL_SEARCH_H

#include "symbol/debuginfod.h"
#include "symbol/dso.h"
#include "symbol/elf_file.h"
#include "symbol/stores.h"

#define SEARCH_PROCESS_WAYS 3
#define NOT_PACKED "the pack has no sound copy of it"

/* Set the first two fields and zero the rest. */
struct search {
	const char *symfs; /* or NULL */
	struct debuginfod servers;
	struct stores stores;
	struct buf path; /* scratch; if it has failed, files were missed for want of memory */
};

enum debug_need {
	NEED_NOTHING,
	NEED_SYMBOLS,
	NEED_DWARF,
};

void search_free(struct search *search);

/* Opens what a process with that pid has at the place or the path, in one of SEARCH_PROCESS_WAYS ways. */
int search_open_in_process(const struct mapped_place *place, const char *path, unsigned int way);

/*
 * Both return NULL with *out open, or else why there is no file; out->limit is then set if that is a limit. A DSO
 * without an id is found only under symfs.
 */
const char *search_binary(struct search *search, const struct dso *dso, struct elf_file *out);
const char *search_vdso(struct search *search, const struct dso *dso, struct buf *memory, struct elf_file *out);

/* A module's .ko, from which perf takes its names. Returns whether *out is open. */
bool search_module(struct search *search, const struct dso *dso, struct elf_file *out);

bool elf_file_has(const struct elf_file *file, enum debug_need need);

/* The binary's separate debug file: on this machine, or from debuginfod. Both return whether *out is open. */
bool search_debug_file(struct search *search, const struct dso *dso, const struct elf_file *binary,
		       enum debug_need need, struct elf_file *out);
bool search_fetch_debug_file(struct search *search, const struct elf_file *binary, enum debug_need need,
			     struct elf_file *out);

/*
 * The file with the DWARF that dwz has moved out of `debug`.
 * Returns 1 with *out open, 0 if none is needed, or -ENOENT.
 */
int search_alt_file(struct search *search, const struct dso *dso, const struct elf_file *debug, struct elf_file *out);

#endif
