/*
 * rings.h - the kernel's rings: one for each CPU, and a backward one beside it if any event overwrites.
 *
 * A ring belongs to a dummy event that outlives every target, since it would poll as hung up once its owner's task
 * had exited. Some kernels hang it up when its CPU goes offline too, and its reader then gets a fresh one. CPUs that
 * are present but offline get rings as well, for when they come back.
 */
#ifndef FASTREC_CORE_TARGET_RINGS_H
#define FASTREC_CORE_TARGET_RINGS_H

#include "core/common/settings.h"
#include "core/ring/reader.h"

/* Zeroed memory has no rings. */
struct rings {
	struct reader_source *sources; /* by lane, in rising order of CPU */
	struct cpu_set *homes;
	size_t count;
	struct cpu_set present;
};

/* rings_close() is due whatever it returns. Rings of the default size shrink to what may be locked. */
int rings_open(struct rings *rings, const struct event_list *events, const struct buffer_settings *settings,
	       const struct notifier *notifier, struct error *err);
void rings_close(struct rings *rings);

/*
 * How many records the kernel has dropped from a ring since it last said so. It only tells on the next write, so this
 * visits the CPU and causes one. The ring must be drained, with no reader at work.
 */
uint64_t rings_flush_lost(const struct reader_source *source, const struct perf_event_attr *like);

#endif
