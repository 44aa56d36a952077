/*
 * unwinding.h - a worker's part in --call-graph dwarf: turns the stack dumps of a batch into call chains, in place.
 *
 * Threads: one worker for each.
 */
#ifndef FASTREC_CORE_MERGE_UNWINDING_H
#define FASTREC_CORE_MERGE_UNWINDING_H

#include "core/merge/naming.h"

struct unwinding;

/* The naming has binaries, and outlives it. While *hurry is set, it waits for none. Returns 0 or -ENOMEM. */
int unwinding_create(struct unwinding **out, const struct naming *naming, const _Atomic bool *hurry);
void unwinding_destroy(struct unwinding *unwinding); /* NULL is fine. */

/* Adds to the batch's dropped_bytes and stacks. */
void unwinding_run(struct unwinding *unwinding, struct batch *batch);

#endif
