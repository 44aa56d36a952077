#include "core/event/syntax/spec.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"

struct scanner {
	const char *start; /* of the item, for messages */
	const char *at;
	struct error *err;
};

static int refuse(const struct scanner *scanner, const char *problem)
{
	const int shown = (int)min_u64((uint64_t)(scanner->at - scanner->start), 80);

	if (shown == 0)
		return error_set_kind(scanner->err, ERROR_USAGE, -EINVAL, "bad event syntax: %s", problem);
	return error_set_kind(scanner->err, ERROR_USAGE, -EINVAL, "bad event syntax after '%.*s': %s", shown,
			      scanner->at - shown, problem);
}

static void skip_blanks(struct scanner *scanner)
{
	scanner->at += strspn(scanner->at, BLANKS);
}

/* Steps over the next character that is not a blank, if it is the wanted one. */
static bool take(struct scanner *scanner, char wanted)
{
	skip_blanks(scanner);
	if (*scanner->at != wanted)
		return false;
	scanner->at++;
	return true;
}

static int take_text(struct scanner *scanner, size_t length, char **out)
{
	if (length >= PATH_MAX)
		return refuse(scanner, "a name or value is longer than 4095 bytes; shorten it");
	*out = strndup(scanner->at, length);
	scanner->at += length;
	return *out ? 0 : error_no_memory(scanner->err);
}

/* Returns the array, which holds count items, with a zeroed one after them; or NULL, leaving it as it was. */
static void *grow(void *array, size_t count, size_t item_size)
{
	const bool is_full = (count & (count - 1)) == 0;
	uint8_t *grown = is_full ? realloc(array, (count ? 2 * count : 1) * item_size) : array;

	if (grown)
		memset(grown + count * item_size, 0, item_size);
	return grown;
}

/* A key may end in a list of indices, whose commas are its own. */
static size_t key_length(const char *text)
{
	size_t length = strcspn(text, "=,/[" BLANKS);

	if (text[length] != '[')
		return length;
	length += strcspn(text + length, "]/=");
	return length + (text[length] == ']');
}

static int parse_value(struct scanner *scanner, char **value)
{
	skip_blanks(scanner);

	const char quote = *scanner->at;

	if (quote != '\'' && quote != '"') {
		const size_t length = strcspn(scanner->at, ",/" BLANKS);

		return length ? take_text(scanner, length, value) : refuse(scanner, "a value must follow '='");
	}

	const char *end = strchr(++scanner->at, quote);

	if (!end)
		return refuse(scanner, "the quote is never closed");

	const int rc = take_text(scanner, (size_t)(end - scanner->at), value);

	scanner->at = end + 1;
	return rc;
}

static int parse_term(struct scanner *scanner, struct term_list *terms)
{
	skip_blanks(scanner);

	const size_t length = key_length(scanner->at);

	if (length == 0)
		return refuse(scanner, "a term such as period=1000 is missing");
	if (terms->count == EVENT_TERM_LIMIT)
		return error_set_kind(scanner->err, ERROR_USAGE, -E2BIG, "an event has more than %d terms; give fewer",
				      EVENT_TERM_LIMIT);

	struct event_term *items = grow(terms->items, terms->count, sizeof(*items));

	if (!items)
		return error_no_memory(scanner->err);
	terms->items = items;

	struct event_term *term = &items[terms->count++];
	const int rc = take_text(scanner, length, &term->key);

	return rc == 0 && take(scanner, '=') ? parse_value(scanner, &term->value) : rc;
}

static int parse_terms(struct scanner *scanner, struct term_list *terms)
{
	int rc;

	do
		rc = parse_term(scanner, terms);
	while (rc == 0 && take(scanner, ','));
	return rc;
}

static int parse_modifiers(struct scanner *scanner, char **modifiers)
{
	const bool has_colon = *scanner->at == ':';

	scanner->at += has_colon;

	const size_t length = strcspn(scanner->at, ",{}/" BLANKS);

	if (length == 0)
		return has_colon ? refuse(scanner, "modifiers such as u or k must follow ':'") : 0;
	return take_text(scanner, length, modifiers);
}

/* The length of the path of a BPF object or its source, which may hold slashes; 0 if text does not start with one. */
static size_t object_path_length(const char *text)
{
	const size_t limit = strcspn(text, ",{}=");

	for (size_t end = 3; end <= limit; end++)
		if (text[end - 2] == '.' && strchr("oc", text[end - 1]) && strchr("/,}" BLANKS, text[end]))
			return end;
	return 0;
}

static size_t name_length(const char *text)
{
	size_t length = strcspn(text, ",{}/" BLANKS);

	/* The slash in mem:ADDRESS/LENGTH opens no terms. */
	if (strncmp(text, "mem:", 4) == 0 && text[length] == '/' && isdigit((unsigned char)text[length + 1]))
		length += 1 + strcspn(text + length + 1, ",{}/" BLANKS);
	return length;
}

static int parse_slashed_terms(struct scanner *scanner, struct event_spec *event)
{
	event->has_terms = true;
	if (!take(scanner, '/')) {
		const int rc = parse_terms(scanner, &event->terms);

		if (rc < 0)
			return rc;
		if (!take(scanner, '/'))
			return refuse(scanner, "terms must end with '/'");
	}
	return parse_modifiers(scanner, &event->modifiers);
}

static int parse_event(struct scanner *scanner, struct event_spec *event)
{
	skip_blanks(scanner);

	const char *start = scanner->at;
	const size_t path_length = object_path_length(start);
	const size_t length = path_length ? path_length : name_length(start);

	if (start[length] == '{')
		return refuse(scanner, "a group cannot hold another group; list them side by side");
	if (length == 0)
		return refuse(scanner, "an event name is missing");
	event->is_object = path_length > 0;

	int rc = take_text(scanner, length, &event->name);

	if (rc == 0 && *scanner->at == '/') {
		scanner->at++;
		rc = parse_slashed_terms(scanner, event);
	}
	if (rc < 0)
		return rc;
	event->text = strndup(start, (size_t)(scanner->at - start));
	return event->text ? 0 : error_no_memory(scanner->err);
}

static int parse_member(struct scanner *scanner, struct group_spec *group)
{
	struct event_spec *members = grow(group->members, group->count, sizeof(*members));

	if (!members)
		return error_no_memory(scanner->err);
	group->members = members;
	return parse_event(scanner, &members[group->count++]);
}

static int parse_braced(struct scanner *scanner, size_t label_length, struct group_spec *group)
{
	int rc = label_length ? take_text(scanner, label_length, &group->name) : 0;

	if (rc < 0)
		return rc;
	group->braced = true;
	scanner->at++;
	do
		rc = parse_member(scanner, group);
	while (rc == 0 && take(scanner, ','));
	if (rc < 0)
		return rc;
	if (!take(scanner, '}'))
		return refuse(scanner, "a group must end with '}'");
	return *scanner->at == ':' ? parse_modifiers(scanner, &group->modifiers) : 0;
}

int spec_parse_item(const char **cursor, struct group_spec *out, struct error *err)
{
	const char *start = *cursor + strspn(*cursor, BLANKS);
	struct scanner scanner = { .start = start, .at = start, .err = err };
	const size_t label_length = strcspn(start, ",{}/" BLANKS);

	*out = (struct group_spec){ 0 };

	const int rc =
		start[label_length] == '{' ? parse_braced(&scanner, label_length, out) : parse_member(&scanner, out);

	if (rc < 0)
		return rc;
	if (take(&scanner, ','))
		*cursor = scanner.at;
	else if (*scanner.at == '\0')
		*cursor = NULL;
	else
		return refuse(&scanner, "a ',' must separate events");
	return 0;
}

void spec_free(struct group_spec *group)
{
	for (size_t i = 0; i < group->count; i++) {
		free(group->members[i].text);
		free(group->members[i].name);
		free(group->members[i].modifiers);
		spec_free_terms(&group->members[i].terms);
	}
	free(group->members);
	free(group->name);
	free(group->modifiers);
}

int spec_parse_terms(const char *text, struct term_list *out, struct error *err)
{
	struct scanner scanner = { .start = text, .at = text, .err = err };

	*out = (struct term_list){ 0 };

	const int rc = parse_terms(&scanner, out);

	return rc == 0 && *scanner.at != '\0' ? refuse(&scanner, "a ',' must separate terms") : rc;
}

void spec_free_terms(struct term_list *terms)
{
	for (size_t i = 0; i < terms->count; i++) {
		free(terms->items[i].key);
		free(terms->items[i].value);
	}
	free(terms->items);
}

const char *spec_scan_number(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, text[0] == '0' && (text[1] == 'x' || text[1] == 'X') ? 16 : 10);
	return errno == 0 ? end : NULL;
}

bool spec_parse_number(const char *text, uint64_t *value)
{
	const char *end = spec_scan_number(text, value);

	return end && *end == '\0';
}

int spec_term_number(const struct event_term *term, uint64_t low, uint64_t high, uint64_t *value, struct error *err)
{
	*value = 1;
	if ((term->value && !spec_parse_number(term->value, value)) || *value < low || *value > high)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the term %s=%.100s is out of range; give a number from %" PRIu64 " to %" PRIu64,
				      term->key, term->value ? term->value : "1", low, high);
	return 0;
}
