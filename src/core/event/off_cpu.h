/*
 * off_cpu.h - the events of --off-cpu: the kernel samples each switch away from a thread, and the files call the result
 * offcpu-time.
 */
#ifndef FASTREC_CORE_EVENT_OFF_CPU_H
#define FASTREC_CORE_EVENT_OFF_CPU_H

#include "core/event/list.h"

/* Appends one event for each cgroup that the sampling events are confined to, or a single one if any is not. */
int off_cpu_add_events(struct event_list *list, struct error *err);

/* For one that has been opened on a whole CPU: spares the kernel the samples of the idle task, where it can. */
void off_cpu_leave_out_idle(const struct event *event, int fd);

#endif
