/*
 * fixture.h - one made-up machine and one list on it, for each test.
 */
#ifndef FASTREC_TESTS_UNIT_CORE_EVENT_FIXTURE_H
#define FASTREC_TESTS_UNIT_CORE_EVENT_FIXTURE_H

#include "support/event_machine.h"

#include <criterion/criterion.h>
#include <errno.h>

extern struct event_machine machine;
extern struct event_list *list;
extern struct error err;

void start_without_pmu(void);
void start_uniform(void);
void start_hybrid(void);
void finish(void);

/* Each starts a new list, and fails the test if it cannot. NULL is no -e. They return the list's events. */
struct event *parse(const char *text);
struct event *configure(const char *text, struct event_options options);

/* The names of the list's events, with a space between them. */
const char *names(void);

void expect_error(int rc, enum error_kind kind, const char *words);
void expect_refused(const char *text, const char *words);
void expect_note(const struct buf *notes, const char *words);

#endif
