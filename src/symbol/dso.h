/*
 * dso.h - something that holds code: a program, a library, the vdso, the kernel, a module or a JIT's output.
 */
#ifndef FASTREC_SYMBOL_DSO_H
#define FASTREC_SYMBOL_DSO_H

#include "symbol/symbol_table.h"
#include "task/elf_id.h"

enum dso_kind {
	DSO_BARE, /* it has no symbols: unmapped memory, a guest, a BPF program */
	DSO_FILE,
	DSO_VDSO,
	DSO_JIT, /* it has no symbols of its own: jit/names.h gives them */
	DSO_KERNEL,
	DSO_MODULE,
};

struct dso {
	enum dso_kind kind;
	const char *path;   /* as recorded */
	const char *name;   /* as shown */
	struct build_id id; /* of size 0 if none was recorded */
	uint32_t pid;	    /* a process that mapped it */

	bool loaded;
	bool is_refused;     /* `problem` is a limit */
	const char *problem; /* why it has no symbols, or NULL */
	struct symbol_table symbols;
	struct buf segments; /* of a file or the vdso */
	uint64_t anchor;     /* where kallsyms has the kernel's reference symbol or the module's start; 0 if unknown */

	uint64_t unresolved_samples; /* for the caller to count */
};

void dso_free(struct dso *dso);

/* A file's path, or else the name. */
const char *dso_label(const struct dso *dso);

/* Why an address in it has no symbol. */
const char *dso_unresolved_reason(const struct dso *dso);

/* Marks the DSO as past a limit, and returns `problem`. */
const char *dso_refuse(struct dso *dso, const char *problem);

/* Replaces *out with the path of the DSO's `file` in perf's build-id cache. Returns false without an id or $HOME. */
bool dso_cache_path(const struct dso *dso, const char *file, struct buf *out);

/* Appends "/.build-id/ab/cdef...". */
void dso_append_id_path(const struct build_id *id, struct buf *out);

/* Compares the bytes only, as old recordings give no size. */
bool dso_id_matches(const struct build_id *a, const struct build_id *b);

#endif
