/*
 * build_id_list.h - gathers the BUILD_ID feature of each output file, which lists build ids by path.
 *
 * It is for viewers that do not look at a mapping's own id, and for the kernel, whose mappings have none. Left out are
 * a path that stands for two binaries within one file, and any beyond 65,536.
 * Threads: any.
 */
#ifndef FASTREC_SYMBOL_LIVE_BUILD_ID_LIST_H
#define FASTREC_SYMBOL_LIVE_BUILD_ID_LIST_H

#include "base/container/buf.h"
#include "task/elf_id.h"

struct build_id_list;

/* With an id, perf looks for the vdso only in the store, so list it only if it is kept there. Returns 0 or -ENOMEM. */
int build_id_list_create(struct build_id_list **out, bool lists_vdso);
void build_id_list_destroy(struct build_id_list *list); /* NULL is fine. */

/* File number `sequence` maps code at that path. The id has size 0 if it is not known. */
void build_id_list_add(struct build_id_list *list, uint32_t sequence, const char *path, bool in_kernel,
		       const struct build_id *id);

/*
 * Appends the feature's body, whose entries are also records for a pipe. Unless the file is finished, it has only what
 * no mapping can tell: the kernel, modules and vdso. If it is, the file is forgotten.
 */
void build_id_list_write(struct build_id_list *list, uint32_t sequence, bool finished, struct buf *out);

#endif
