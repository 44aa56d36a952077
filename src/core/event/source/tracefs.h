/*
 * tracefs.h - where the kernel describes its tracepoints.
 */
#ifndef FASTREC_CORE_EVENT_SOURCE_TRACEFS_H
#define FASTREC_CORE_EVENT_SOURCE_TRACEFS_H

#include "core/event/list.h"

/* Words the failure to read one of its files, and returns the code. */
int tracefs_cannot_read(const char *path, int code, struct error *err);

/* Sets host->tracefs, mounting it if need be, and checks that its events can be read. */
int tracefs_locate(struct event_host *host, struct error *err);

/* Finds the tracepoint of an event that was given by its number. */
int tracefs_identify(struct event_host *host, struct event *event, struct error *err);

#endif
