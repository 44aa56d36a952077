#include "core/event/syntax/modifiers.h"

#include <errno.h>
#include <stdio.h>

/* As in perf record, b does nothing: it has perf stat count with BPF. */
#define LETTERS "ukhIGHpPSDeWRXb"

bool modifiers_recognised(const char *text)
{
	return text[0] != '\0' && text[strspn(text, LETTERS)] == '\0';
}

int modifiers_check(const char *text, struct error *err)
{
	if (text[strspn(text, LETTERS)] == '\0')
		return 0;
	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "'%.40s' holds an unknown modifier; choose among u k h I G H p P S D e W R X", text);
}

/* The first of u, k and h excludes the other levels; each further one lets its level back in. */
static void choose_level(struct perf_event_attr *attr, char letter)
{
	if (!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	if (letter == 'u')
		attr->exclude_user = 0;
	else if (letter == 'k')
		attr->exclude_kernel = 0;
	else
		attr->exclude_hv = 0;
}

static void choose_host(struct event *event, char letter)
{
	if (!event->details->has_chosen_host)
		event->attr.exclude_host = event->attr.exclude_guest = 1;
	event->details->has_chosen_host = true;
	if (letter == 'G')
		event->attr.exclude_guest = 0;
	else
		event->attr.exclude_host = 0;
}

static void apply_letter(struct event *event, char letter, bool leads)
{
	struct perf_event_attr *attr = &event->attr;

	if (strchr("up", letter) && !event->details->has_chosen_host)
		attr->exclude_guest = 1;
	if (strchr("ukh", letter))
		choose_level(attr, letter);
	else if (strchr("GH", letter))
		choose_host(event, letter);
	else if (letter == 'I')
		attr->exclude_idle = 1;
	else if (letter == 'p')
		attr->precise_ip++;
	else if (letter == 'P')
		event->details->most_precise = true;
	else if (letter == 'S')
		event->details->reads_counters = true;
	else if (letter == 'W')
		event->details->is_weak = true;
	else if (letter == 'R')
		event->details->with_retire_latency = true;
	else if (letter == 'X')
		event->details->keeps_place = true;
	else if (letter == 'D' && leads)
		attr->pinned = 1;
	else if (letter == 'e' && leads)
		attr->exclusive = 1;
}

int modifiers_apply(struct event *event, const char *text, bool leads, struct error *err)
{
	const int rc = modifiers_check(text, err);

	if (rc < 0)
		return rc;
	for (const char *letter = text; *letter; letter++) {
		if (*letter == 'p' && event->attr.precise_ip == 3)
			return error_set_kind(err, ERROR_USAGE, -EINVAL,
					      "'%s' asks for more precision than exists; use ppp at most, or P",
					      event->name);
		apply_letter(event, *letter, leads);
	}
	return 0;
}

void modifiers_format(const struct perf_event_attr *attr, char text[static 16])
{
	const bool levels = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
	const bool hosts = attr->exclude_host || (bool)attr->exclude_guest == (levels || attr->precise_ip);

	snprintf(text, 16, ":%s%s%s%.*s%s%s", levels && !attr->exclude_kernel ? "k" : "",
		 levels && !attr->exclude_user ? "u" : "", levels && !attr->exclude_hv ? "h" : "",
		 (int)attr->precise_ip, "ppp", hosts && !attr->exclude_host ? "H" : "",
		 hosts && !attr->exclude_guest ? "G" : "");
	if (text[1] == '\0')
		text[0] = '\0';
}
