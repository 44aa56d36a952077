/*
 * build_ids.h - finds the build ids of the binaries that each output file mentions, on a thread of its own.
 *
 * Left out are: [vdso], which perf would look for only in its own cache; a path that stands for two different binaries
 * within one file; a binary that can no longer be reached; and any beyond 65,536 in one file.
 * One that cannot be read for want of descriptors or memory is tried again for each write.
 * Threads: one notes, and another may write at the same time.
 */
#ifndef FASTREC_TASK_BUILD_IDS_H
#define FASTREC_TASK_BUILD_IDS_H

#include "base/container/buf.h"
#include "base/error.h"
#include "io/format/record.h"

struct build_ids;

/*
 * Its thread gains `boost` nice levels, where that is allowed. The notifier, which may be NULL, is told once if a
 * shortage keeps an id from a file, and once if the limit does.
 */
int build_ids_create(struct build_ids **out, int32_t boost, const struct notifier *notifier, struct error *err);

/* NULL is fine. If a file system does not answer within half a second, the thread is left behind to end by itself. */
void build_ids_destroy(struct build_ids *ids);

/*
 * Notes that output file number `sequence`, which never falls, holds this record. Anything but an executable MMAP or
 * MMAP2 is ignored. It never waits for I/O. Returns 0 or -ENOMEM.
 */
int build_ids_note(struct build_ids *ids, const struct perf_event_header *record, uint32_t sequence);

/*
 * Appends the body of the BUILD_ID feature for one output file, waiting up to wait_ns for binaries not yet read.
 * It may be called more than once for a file, and forgets binaries that only earlier files mention.
 */
void build_ids_write(struct build_ids *ids, uint32_t sequence, uint64_t wait_ns, struct buf *out);

#endif
