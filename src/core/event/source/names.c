/*
 * names.c - all the names that this machine offers, and what to say about one that it does not.
 */
#include "core/event/source/pmu.h"
#include "core/event/source/tracefs.h"
#include "core/event/syntax/modifiers.h"
#include "core/event/syntax/spelling.h"

#include <errno.h>
#include <stdio.h>

void event_list_known_names(const struct event_list *list, struct buf *out)
{
	builtin_names(out);
	pmu_alias_names(&list->details->host, out);
	tracepoint_names(&list->details->host, out);
	vendor_names(out);
}

static bool find_nearest(const struct lookup *lookup, char nearest[static SPELLING_LIMIT])
{
	struct buf names = { 0 };
	struct error ignored;

	if (lookup->spec->has_terms)
		pmu_list(&lookup->list->details->host, &names, &ignored);
	event_list_known_names(lookup->list, &names);

	const bool found = spelling_nearest(lookup->name, buf_text(&names), nearest);

	buf_free(&names);
	return found;
}

/* cycles:x is a known event with a wrong modifier, not a missing tracepoint. */
static int check_modifiers_of_builtin(const char *name, struct error *err)
{
	const size_t length = strcspn(name, ":");
	struct perf_event_attr code;
	char head[SPELLING_LIMIT];

	snprintf(head, sizeof(head), "%.*s", (int)length, name);
	if (name[length] != ':' || !builtin_encode(head, &code))
		return 0;
	if (name[length + 1] == '\0')
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s' has no modifier after its colon; remove the colon", name);
	return modifiers_check(name + length + 1, err);
}

static const char *advice_for(const struct lookup *lookup)
{
	const char *name = lookup->spec->name;

	if (strncmp(name, "probe", 5) == 0 || strncmp(name + (name[0] == '%'), "sdt_", 4) == 0)
		return "create the probe first, with perf probe or in tracefs";
	if (lookup->spec->has_terms && strcmp(name, "cpu") == 0)
		return "this machine has no hardware counters, so try cpu-clock";
	if (strchr(lookup->name, ':'))
		return "no tracepoint of this kernel matches it";
	if (!vendor_names_available())
		return "a vendor's name needs libpfm4, both to build and to run; without it, write rNNN or "
		       "cpu/event=NNN/";
	return "names look like cycles, sched:sched_switch or cpu/event=0x3c/";
}

int source_refuse_unknown(const struct lookup *lookup, struct error *err)
{
	const bool is_missing_cpu = lookup->spec->has_terms && strcmp(lookup->name, "cpu") == 0;
	char nearest[SPELLING_LIMIT];

	if (check_modifiers_of_builtin(lookup->name, err) < 0)
		return err->code;
	if (strchr(lookup->name, ':') && tracefs_locate(&lookup->list->details->host, err) < 0)
		return error_set_kind(err, err->kind, err->code, "cannot look up the tracepoint '%.200s': %s",
				      lookup->name, err->text);
	if (!is_missing_cpu && find_nearest(lookup, nearest))
		return error_set_kind(err, ERROR_USAGE, -ENOENT, "unknown event '%.200s'; did you mean '%s'?",
				      lookup->name, nearest);
	return error_set_kind(err, ERROR_USAGE, -ENOENT, "unknown event '%.200s'; %s", lookup->spec->text,
			      advice_for(lookup));
}
