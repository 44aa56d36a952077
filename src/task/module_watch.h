/*
 * module_watch.h - notices kernel modules loaded during a recording, for which the kernel sends no record.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_TASK_MODULE_WATCH_H
#define FASTREC_TASK_MODULE_WATCH_H

#include "base/error.h"
#include "io/format/record.h"

struct module_watch;

/*
 * Create it before scan_kernel(), so that no module falls between the two. The notifier, which may be NULL, is told of
 * the first shortage that a poll meets. Returns 0 or -ENOMEM.
 */
int module_watch_create(struct module_watch **out, const struct notifier *notifier);
void module_watch_destroy(struct module_watch *watch); /* NULL is fine. */

/*
 * Emits an MMAP for each module that is new since the last call that succeeded. While none is, it costs one system
 * call at most. Returns 0, a shortage (see resource_error.h) or what the sink returned.
 */
int module_watch_poll(struct module_watch *watch, const struct record_sink *sink);

#endif
