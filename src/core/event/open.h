/*
 * open.h - trial openings, for the files of this module. event.h declares the real ones.
 */
#ifndef FASTREC_CORE_EVENT_OPEN_H
#define FASTREC_CORE_EVENT_OPEN_H

#include "core/event/list.h"

/* As event_open(), but it explains nothing, and the event keeps none of the fallbacks that it took. */
int event_open_on_trial(struct event_list *list, size_t index, const struct event_site *site);

#endif
