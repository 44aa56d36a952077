/*
 * spec.h - splits the text after -e into its parts, without looking up any name.
 *
 *	list   = item ("," item)*
 *	item   = event | [name] "{" event ("," event)* "}" [":" modifiers]
 *	event  = name ["/" [term ("," term)*] "/" [[":"] modifiers]]
 *	term   = key ["=" value]
 *
 * Without terms, modifiers stay part of the name: only a lookup can tell cycles:up from probe:up.
 */
#ifndef FASTREC_CORE_EVENT_SYNTAX_SPEC_H
#define FASTREC_CORE_EVENT_SYNTAX_SPEC_H

#include "core/event/event.h"

struct event_term {
	char *key;
	char *value; /* without its quotes; NULL if there is no "=" */
};

struct term_list {
	struct event_term *items;
	size_t count;
};

struct event_spec {
	char *text; /* all of it, as typed */
	char *name;
	bool is_object; /* the name is the path of a BPF object */
	bool has_terms;
	struct term_list terms;
	char *modifiers; /* those after the terms, or NULL */
};

/* One item of the list. A lone event is a group of one without braces. */
struct group_spec {
	bool braced;
	char *name;	 /* or NULL */
	char *modifiers; /* or NULL */
	struct event_spec *members;
	size_t count;
};

/* Parses the item at *cursor and moves past its comma, or to NULL at the end. Free *out whatever the result. */
int spec_parse_item(const char **cursor, struct group_spec *out, struct error *err);
void spec_free(struct group_spec *group);

/* Parses terms that have no slashes around them, as in a PMU's alias. Free *out whatever the result. */
int spec_parse_terms(const char *text, struct term_list *out, struct error *err);
void spec_free_terms(struct term_list *terms);

/* Reads a decimal or 0x number at the start of text. Returns what follows it, or NULL if there is none that fits. */
const char *spec_scan_number(const char *text, uint64_t *value);

/* The same, where the number must be all of the text. */
bool spec_parse_number(const char *text, uint64_t *value);

/* The term's value, which must lie between low and high. A key alone means 1. */
int spec_term_number(const struct event_term *term, uint64_t low, uint64_t high, uint64_t *value, struct error *err);

#endif
