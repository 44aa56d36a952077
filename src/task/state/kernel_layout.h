/*
 * kernel_layout.h - where the kernel's text, its modules and its generated code lie.
 */
#ifndef FASTREC_TASK_STATE_KERNEL_LAYOUT_H
#define FASTREC_TASK_STATE_KERNEL_LAYOUT_H

#include "base/container/map64.h"
#include "task/state/map_set.h"

/*
 * Zeroed memory with pool.set_limit filled in is an empty layout. The three sets are apart because their ranges nest:
 * older recorders stretch the text over the modules, and a module's stated size can cover a BPF program.
 */
struct kernel_layout {
	struct map_pool pool;
	struct map_set *text, *modules, *symbols;
	struct map64 places;   /* from the hash of a path in text or modules to where it last started */
	struct map64 programs; /* from the id of a loaded BPF program to its tag */
};

void kernel_layout_free(struct kernel_layout *layout);

/* Takes a KSYMBOL, or an MMAP or MMAP2 of the kernel. Returns 0 or -ENOMEM. */
int kernel_layout_apply(struct kernel_layout *layout, const struct perf_event_header *record);

/* Takes a BPF_EVENT. Returns 0 or -ENOMEM. */
int kernel_layout_apply_program(struct kernel_layout *layout, const struct perf_event_header *record);

bool kernel_layout_find(const struct kernel_layout *layout, uint64_t address, struct task_mapping *out);
int kernel_layout_emit(const struct kernel_layout *layout, const struct record_sink *sink);

#endif
