/*
 * terms.h - the /key=value/ terms that every kind of event takes.
 */
#ifndef FASTREC_CORE_EVENT_SYNTAX_TERMS_H
#define FASTREC_CORE_EVENT_SYNTAX_TERMS_H

#include "core/event/list.h"
#include "core/event/syntax/spec.h"

bool term_is_common(const struct event_term *term);

/* Refuses a term that is not common. */
int term_apply(struct event *event, const struct event_term *term, struct error *err);

/* Refuses a term as unknown, suggesting the nearest of the common keys and of the lines of other_keys. */
int term_refuse(const struct event *event, const struct event_term *term, const char *other_keys, struct error *err);

#endif
