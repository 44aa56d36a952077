/*
 * go_runtime.h - the functions in which Go's runtime begins a stack, or goes over to another.
 *
 * It runs its scheduler, parts of its collector, the vdso and C code on a stack of the thread's, not the goroutine's.
 * Its .debug_frame does not say so, and would take whatever an earlier call left on that stack for a caller.
 */
#ifndef FASTREC_UNWIND_GO_RUNTIME_H
#define FASTREC_UNWIND_GO_RUNTIME_H

#include "base/container/buf.h"

#include <libelf.h>

/* Fills an empty buffer, which stays so for any other binary, and if that takes a section above max_bytes. */
void go_runtime_list(struct buf *list, Elf *elf, uint64_t max_bytes);

/* RULE_ROOT, RULE_OTHER_STACK, or RULE_MISSING for any other function. */
uint8_t go_runtime_kind(const struct buf *list, uint64_t address);

#endif
