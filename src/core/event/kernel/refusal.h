/*
 * refusal.h - works out why the kernel would not open an event.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_REFUSAL_H
#define FASTREC_CORE_EVENT_KERNEL_REFUSAL_H

#include "core/event/list.h"

struct refusal {
	const struct event_host *host;
	const char *name;
	const struct perf_event_attr *attr; /* as last tried */
	const struct event_site *site;
	int code;
	bool cpu_is_offline;
};

/* Sets *err to the cause and its remedy, and returns the refusal's code; but -ENODEV only for an offline CPU. */
int refusal_explain(const struct refusal *refusal, struct error *err);

#endif
