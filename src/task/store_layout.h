/*
 * store_layout.h - where things are in a store, for those who read one. Nothing here does I/O.
 *
 *   DIR/.build-id/ab/cdef...      a link to the folder of the binary with that key (see binary_id_key())
 *   DIR/.fastrec/binaries/KEY/    that folder, if fastrec made it
 *   DIR/[kernel.kallsyms]/KEY/    the kernel's, which is the only place where perf looks for its symbols
 *   DIR/.fastrec/jit/RUN/NAME     what a run kept of JIT code
 *
 * docs/store.md has the rest.
 */
#ifndef FASTREC_TASK_STORE_LAYOUT_H
#define FASTREC_TASK_STORE_LAYOUT_H

#include "base/container/buf.h"
#include "task/elf_id.h"

#define STORE_DEFAULT_NAME ".debug" /* in HOME */
#define DEBUG_ROOT "/usr/lib/debug" /* the distribution's debug files, which have STORE_LINKS too */

#define STORE_LINKS ".build-id"
#define STORE_OWN ".fastrec"
#define STORE_BINARIES STORE_OWN "/binaries"
#define STORE_KERNELS "[kernel.kallsyms]"
#define STORE_JIT STORE_OWN "/jit"

/* The items in a binary's folder. */
#define STORE_ELF "elf"
#define STORE_DEBUG "debug"
#define STORE_VDSO "vdso"
#define STORE_KALLSYMS "kallsyms"

/*
 * The first line of a module's kallsyms is a symbol of this name and of type 'a'. It is where the module was loaded
 * when the lines were read, which may have been in another boot than a recording's.
 */
#define STORE_MODULE_BASE "__module_base"

#define STORE_KEY_BYTES (2 * BUILD_ID_MAX_BYTES + 1)

/* Writes and returns the key in hexadecimal. */
const char *store_key_text(const struct build_id *key, char text[static STORE_KEY_BYTES]);

/* Each appends a path to out: an item's, or its folder's if `item` is NULL. */
void store_binary_path(struct buf *out, const char *dir, const struct build_id *key, const char *item);
void store_jit_path(struct buf *out, const char *dir, uint64_t run_id, const char *item);

#endif
