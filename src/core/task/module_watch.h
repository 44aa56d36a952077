/*
 * module_watch.h - notices kernel modules loaded during a recording, for which the kernel sends no record.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_CORE_TASK_MODULE_WATCH_H
#define FASTREC_CORE_TASK_MODULE_WATCH_H

#include "io/record.h"

struct module_watch;

/* Create it before scan_kernel(), so that no module falls between the two. Returns 0 or -ENOMEM. */
int module_watch_create(struct module_watch **out);
void module_watch_destroy(struct module_watch *watch); /* NULL is fine. */

/* Emits an MMAP for each module that is new since the last call. While none is, it costs one system call at most. */
int module_watch_poll(struct module_watch *watch, const struct record_sink *sink);

#endif
