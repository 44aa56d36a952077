#include "unit/core/event/fixture.h"

struct event_machine machine;
struct event_list *list;
struct error err;
static struct buf joined_names;

void start_without_pmu(void)
{
	event_machine_create(&machine, CORES_WITHOUT_PMU);
}

void start_uniform(void)
{
	event_machine_create(&machine, CORES_UNIFORM);
}

void start_hybrid(void)
{
	event_machine_create(&machine, CORES_HYBRID);
}

void finish(void)
{
	event_list_destroy(list);
	event_machine_destroy(&machine);
	buf_free(&joined_names);
}

struct event *parse(const char *text)
{
	event_list_destroy(list);
	list = event_machine_list(&machine);
	if (text)
		cr_assert_eq(event_list_parse(list, text, EVENT_SAMPLING, &err), 0, "%s: %s", text, err.text);
	return list->events;
}

struct event *configure(const char *text, struct event_options options)
{
	parse(text);
	cr_assert_eq(event_list_configure(list, &options, &err), 0, "%s", err.text);
	return list->events;
}

const char *names(void)
{
	buf_truncate(&joined_names, 0);
	for (size_t i = 0; i < list->count; i++)
		buf_printf(&joined_names, "%s%s", i ? " " : "", list->events[i].name);
	return buf_text(&joined_names);
}

void expect_error(int rc, enum error_kind kind, const char *words)
{
	cr_assert_lt(rc, 0, "no error, where one with '%s' was due", words);
	cr_expect_eq(rc, err.code);
	cr_expect_eq(err.kind, kind, "%s", err.text);
	cr_expect_not_null(strstr(err.text, words), "'%s' is not in: %s", words, err.text);
}

void expect_refused(const char *text, const char *words)
{
	parse(NULL);
	expect_error(event_list_parse(list, text, EVENT_SAMPLING, &err), ERROR_USAGE, words);
	cr_expect_eq(list->count, 0);
}

void expect_note(const struct buf *notes, const char *words)
{
	cr_expect_not_null(strstr(buf_text(notes), words), "'%s' is not in: %s", words, buf_text(notes));
}
