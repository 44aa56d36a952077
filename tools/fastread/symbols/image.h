/*
 * image.h - something that holds code, and the search for its symbols on this machine.
 *
 * A recording may come from another machine or an older build, so a file counts only if its build id is the recorded
 * one. Where none was recorded, a binary is taken on trust, and the kernel if its release is the same.
 */
#ifndef FASTREAD_SYMBOLS_IMAGE_H
#define FASTREAD_SYMBOLS_IMAGE_H

#include "fastread/symbols/kallsyms.h"
#include "fastread/symbols/symbol_table.h"
#include "task/elf_id.h"

#define IMAGE_MAX_TOTAL_BYTES (4 * (uint64_t)GIB) /* of all images' symbols; once there, no further image is loaded */

enum image_kind {
	IMAGE_BARE, /* it has no symbols: unmapped memory, a guest, a BPF program */
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_JIT,
	IMAGE_KERNEL,
	IMAGE_MODULE,
};

struct image {
	enum image_kind kind;
	const char *path;   /* as recorded */
	const char *name;   /* as shown */
	struct build_id id; /* of size 0 if none was recorded */
	uint32_t pid;	    /* a process that mapped it */

	bool loaded;
	bool is_refused;     /* the problem is a limit */
	const char *problem; /* why it has no symbols, or NULL */
	struct symbol_table symbols;
	struct buf segments; /* of a file or the vdso */
	uint64_t anchor;     /* where kallsyms has the kernel's reference symbol or the module's start; 0 if unknown */
	uint64_t map_bytes;  /* of a JIT's map, when it was read */

	uint64_t unresolved_samples; /* the user's */
};

/* What the search needs to know. Set the first three fields and zero the rest. */
struct image_search {
	const char *symfs;		/* or NULL */
	const char *kallsyms;		/* or NULL */
	bool same_release;		/* the recording names the running kernel's release */
	struct kallsyms named, running; /* the first is --kallsyms */
	uint64_t symbol_bytes;
};

void image_free(struct image *image);
void image_search_free(struct image_search *search);

/* Fills in the symbols or the problem. For a JIT it may be called again. Returns false if memory ran out. */
bool image_load(struct image *image, struct image_search *search);

bool image_has_jit_map(uint32_t pid);

/* The parts of image_load(), by kind. Each adds symbols and returns NULL, or returns the problem. */
const char *image_load_file(struct image *image, const struct image_search *search);
const char *image_load_vdso(struct image *image, const struct image_search *search);
const char *image_load_kernel(struct image *image, struct image_search *search);
const char *image_load_jit(struct image *image);

/* For those. */

/* Marks the image as past a limit, and returns the problem. */
const char *image_refuse(struct image *image, const char *problem);

/* Opens a regular file, and nothing else that a path from a recording might lead to. Negative errno on failure. */
int image_open_regular(const struct buf *path);

/* Replaces *out with the path of a file in perf's cache of the image. Returns false if there can be none. */
bool image_cache_path(const struct image *image, const char *file, struct buf *out);

void image_append_id_path(const struct build_id *id, struct buf *out);

/* Compares the bytes only, as old recordings give no size. */
bool image_id_matches(const struct build_id *a, const struct build_id *b);

/* Reads the running kernel's symbols now, which is slow, rather than when they are first needed. */
void image_read_kallsyms(struct image_search *search);

#endif
