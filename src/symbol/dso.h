/*
 * dso.h - something that holds code: a program, a library, the vdso, the kernel, a module or a JIT's output.
 *
 * Two builds at one path are two DSOs. One build at two paths or in two packs is two as well, with one struct binary.
 */
#ifndef FASTREC_SYMBOL_DSO_H
#define FASTREC_SYMBOL_DSO_H

#include "task/binary_id.h"
#include "task/proc/mapped_file.h"

enum dso_kind {
	DSO_BARE, /* it has no symbols: unmapped memory, a guest, a BPF program */
	DSO_FILE,
	DSO_VDSO,
	DSO_JIT, /* it has no symbols of its own: jit/names.h gives them */
	DSO_KERNEL,
	DSO_MODULE,
};

struct binary;
struct pack;

struct dso {
	enum dso_kind kind;
	const char *path;	   /* as recorded */
	const char *name;	   /* as shown. A JIT's lasts until the next file; see dso_keep_name() */
	struct build_id id;	   /* its name in a store: the build id or a stand-in. Of size 0 if that is unknown */
	struct binary_id identity; /* of a file that has an `id` */
	bool is_running;	   /* the kernel, a module or the vdso, if there is no `id`: it is this machine's */
	struct mapped_place place; /* of a process that mapped it */
	const struct pack *pack;   /* of its recording, or NULL. It takes the place of this machine and the stores */

	uint64_t mapped_ns;    /* the wall-clock time at which it was first known to be mapped, or 0 */
	uint32_t searches;     /* so far */
	struct binary *binary; /* NULL until it is found */
	bool is_refused;       /* `problem` is a limit */
	bool is_kept;
	const char *problem; /* why it has no symbols, or NULL */

	uint64_t unresolved_samples; /* for the caller to count */
};

static inline bool dso_is_elf(const struct dso *dso)
{
	return dso->kind == DSO_FILE || dso->kind == DSO_VDSO;
}

/* A file's path, or else the name. */
const char *dso_label(const struct dso *dso);

/* The name, which from now on lives as long as the resolver. So does a DSO that has unresolved samples. */
static inline const char *dso_keep_name(struct dso *dso)
{
	dso->is_kept = true;
	return dso->name;
}

/* NULL if it has none, or if that is unknown. */
const struct build_id *dso_build_id(const struct dso *dso);

/* Why an address in it has no symbol. */
const char *dso_unresolved_reason(const struct dso *dso);

/* Marks the DSO as past a limit, and returns `problem`. */
const char *dso_refuse(struct dso *dso, const char *problem);

#endif
