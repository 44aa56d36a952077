/*
 * modifiers.h - the letters after an event or a group, as in cycles:upp.
 */
#ifndef FASTREC_CORE_EVENT_SYNTAX_MODIFIERS_H
#define FASTREC_CORE_EVENT_SYNTAX_MODIFIERS_H

#include "core/event/list.h"

/* Whether text is one or more of the letters that perf takes as modifiers. */
bool modifiers_recognised(const char *text);

/* Refuses text unless every letter is a modifier. */
int modifiers_check(const char *text, struct error *err);

/* Adds to the modifiers that the event has. Those that concern a whole group take effect only if it leads. */
int modifiers_apply(struct event *event, const char *text, bool leads, struct error *err);

/* Writes the modifiers, colon included, that perf puts in a name that it makes from an attr. */
void modifiers_format(const struct perf_event_attr *attr, char text[static 16]);

#endif
