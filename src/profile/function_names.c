#include "profile/function_names.h"

#include "base/container/dictionary.h"
#include "symbol/demangler.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_LISTED 5
#define MAX_LISTED_BYTES 150 /* of one name */
#define MIN_LIKENESS 0.4

/* From the best. */
enum match {
	MATCH_EXACT,
	MATCH_UNMARKED, /* without the marks that a report adds */
	MATCH_CLEANED,	/* also without blanks, parameters and a return type */
	MATCH_TEMPLATE, /* also without the symbol's template arguments */
	MATCH_INNER,	/* also without its outer scopes */
	MATCH_ANY_CASE,
	MATCH_NONE,
};

struct search {
	const char *typed;
	struct buf unmarked, cleaned;
	struct buf whole, bare; /* the symbol at hand without blanks; and also without template arguments */
};

size_t function_name_length(const char *symbol)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".part.",     ".lto_priv.",
						".llvm.",      ".cold.", ".localalias" };
	const char *version = strchr(symbol, '@');
	size_t length = strlen(symbol);

	if (version && version > symbol && isupper((unsigned char)version[strspn(version, "@")]))
		length = (size_t)(version - symbol);
	/* With a slash, or a dot before the suffix, it is Go's or a JIT's, where such words are names. */
	const size_t dot = strcspn(symbol, "./ ");
	if (!dot || dot >= length)
		return length;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (strncmp(symbol + dot, suffixes[i], strlen(suffixes[i])) == 0)
			return dot;
	}
	return strcmp(symbol + dot, ".cold") == 0 ? dot : length;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
	return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* Replaces what `out` holds. An operator's signs are no brackets. */
static void squeeze(const char *text, size_t length, bool drops_arguments, struct buf *out)
{
	bool is_operator = false;
	size_t depth = 0;

	buf_truncate(out, 0);
	for (size_t i = 0; i < length; i++) {
		is_operator = ends_with(text, i, "operator") || (is_operator && strchr("<>-=[]", text[i - 1]));

		const bool has_brackets = drops_arguments && !is_operator;
		if (has_brackets && (text[i] == '<' || text[i] == '['))
			depth++;
		else if (has_brackets && depth && (text[i] == '>' || text[i] == ']'))
			depth--;
		else if (!depth && !isspace((unsigned char)text[i]))
			buf_append(out, text + i, 1);
	}
}

static size_t without_marks(const char *text, size_t length)
{
	static const char *const marks[] = { " ",    "\t",   "\r",	  "\n",	    "\"",     "'",	  "`",
					     "_[k]", "_[i]", "(inlined)", " const", ")const", " noexcept" };

	for (size_t i = 0; i < ARRAY_SIZE(marks);) {
		if (!ends_with(text, length, marks[i++]))
			continue;
		length -= strlen(marks[i - 1]) - (marks[i - 1][0] == ')');
		i = 0;
	}

	const char *offset = memmem(text, length, "+0x", 3);
	return offset ? (size_t)(offset - text) : length;
}

static size_t without_parameters(const char *text, size_t length)
{
	if (!ends_with(text, length, ")") || ends_with(text, length, "operator()"))
		return length;
	for (size_t i = length, depth = 0; i--;) {
		depth += text[i] == ')';
		if (text[i] == '(' && !--depth)
			return without_marks(text, i);
	}
	return length;
}

/* How many bytes a return type takes. */
static size_t prefix_length(const char *text, size_t length)
{
	size_t prefix = 0;

	for (size_t i = 0, depth = 0; i + 1 < length && !ends_with(text, i, "operator"); i++) {
		depth += text[i] == '<' || text[i] == '(';
		depth -= depth && (text[i] == '>' || text[i] == ')');
		if (!depth && strchr(" *&", text[i]) && !strchr(":<", text[i + 1]) && !ends_with(text, i, "::"))
			prefix = i + 1;
	}
	return prefix;
}

static void clean(const char *typed, struct buf *unmarked, struct buf *out)
{
	struct demangler demangler = { 0 };
	struct buf name = { 0 };

	typed += strspn(typed, " \t\"'`");
	if (typed[0] == '[' && typed[1] && typed[2] == ']')
		typed += 3 + strspn(typed + 3, " ");
	buf_append(unmarked, typed, without_marks(typed, strlen(typed)));
	demangle(&demangler, buf_text(unmarked), &name);

	const char *text = buf_text(&name);
	const size_t length = without_parameters(text, name.size);
	size_t prefix = prefix_length(text, length);
	prefix += prefix + 2 < length && strncmp(text + prefix, "::", 2) == 0 ? 2 : 0;
	squeeze(text + prefix, length - prefix, false, out);
	out->failed |= unmarked->failed || name.failed;
	buf_free(&name);
}

/* The end of a name that is as long as `wanted`, if that is all of it or follows a scope. Else "". */
static const char *inner_part(const struct buf *name, const struct buf *wanted)
{
	const size_t start = sub_or_zero(name->size, wanted->size);

	return !start || strchr(":./", name->data[start - 1]) ? buf_text(name) + start : "";
}

static bool is_named(const char *symbol, size_t length, const char *name)
{
	return strcmp(symbol, name) == 0 || (strncmp(symbol, name, length) == 0 && !name[length]);
}

static enum match match_of(struct search *search, const char *symbol)
{
	const char *cleaned = buf_text(&search->cleaned);
	const size_t length = function_name_length(symbol);

	if (is_named(symbol, length, search->typed))
		return MATCH_EXACT;
	if (is_named(symbol, length, buf_text(&search->unmarked)))
		return MATCH_UNMARKED;
	if (!*cleaned)
		return MATCH_NONE;
	squeeze(symbol, length, false, &search->whole);
	squeeze(symbol, length, true, &search->bare);
	if (strcmp(buf_text(&search->whole), cleaned) == 0)
		return MATCH_CLEANED;
	if (strcmp(buf_text(&search->bare), cleaned) == 0)
		return MATCH_TEMPLATE;

	const char *whole = inner_part(&search->whole, &search->cleaned),
		   *bare = inner_part(&search->bare, &search->cleaned);
	if (strcmp(whole, cleaned) == 0 || strcmp(bare, cleaned) == 0)
		return MATCH_INNER;
	return strcasecmp(whole, cleaned) == 0 || strcasecmp(bare, cleaned) == 0 ? MATCH_ANY_CASE : MATCH_NONE;
}

/* From 0 to 1, by the pairs of letters that both have. A name that holds the other is alike, however long. */
static double likeness(const char *wanted, const char *name)
{
	const size_t wanted_length = strlen(wanted), name_length = strlen(name);
	size_t shared = 0;

	if (!wanted_length || !name_length)
		return 0;
	if (strcasestr(name, wanted))
		return (1 + (double)wanted_length / (double)name_length) / 2;
	for (size_t i = 0; i + 1 < wanted_length; i++)
		shared += strcasestr(name, (const char[]){ wanted[i], wanted[i + 1], 0 }) != NULL;
	shared += tolower((unsigned char)*wanted) == tolower((unsigned char)*name);
	return (double)shared / (double)max_u64(wanted_length, name_length);
}

/* `period` ranks each name. */
static int by_rank(const void *left, const void *right)
{
	const struct dictionary_entry *a = *(const struct dictionary_entry *const *)left,
				      *b = *(const struct dictionary_entry *const *)right;

	return a->period != b->period ? (a->period < b->period) - (a->period > b->period) : strcmp(a->key, b->key);
}

static void list_names(struct dictionary *names, struct buf *out)
{
	struct dictionary_entry **sorted = dictionary_sorted(names, by_rank);

	for (size_t i = 0; sorted && i < min_u64(names->count, MAX_LISTED); i++)
		buf_printf(out, "%s%.*s", i ? ", " : "", MAX_LISTED_BYTES, sorted[i]->key);
	if (names->count > MAX_LISTED)
		buf_printf(out, " and %zu more", names->count - MAX_LISTED);
	free(sorted);
}

static int refuse_unknown(struct search *search, const struct profile *profile, struct error *err)
{
	const char *wanted = buf_text(&search->cleaned);
	struct dictionary near = { 0 };
	struct buf list = { 0 };

	for (uint32_t i = 0; i < profile->frames.count && search->cleaned.size <= MAX_LISTED_BYTES; i++) {
		const char *symbol = profile_frame(profile, i)->symbol;

		if (!symbol)
			continue;
		squeeze(symbol, function_name_length(symbol), true, &search->bare);

		const char *bare = buf_text(&search->bare), *scope = strrchr(bare, ':');
		const double whole = likeness(wanted, bare), inner = scope ? likeness(wanted, scope + 1) : 0;
		const double best = whole > inner ? whole : inner;
		struct dictionary_entry *entry =
			best >= MIN_LIKENESS ? dictionary_add(&near, symbol, function_name_length(symbol)) : NULL;
		if (entry)
			entry->period = (uint64_t)(1000 * best);
	}
	list_names(&near, &list);
	error_set(err, -ENOENT, "no stack has a function '%.*s'; %s%s", MAX_LISTED_BYTES, search->typed,
		  near.count ? "near names: "
		  : profile->details & DETAIL_INLINED
			  ? "`fastread report --children --inline` lists them all"
			  : "`fastread report --children` lists them all, and --inline adds inlined ones",
		  buf_text(&list));
	dictionary_free(&near);
	buf_free(&list);
	return -ENOENT;
}

static int take_matches(struct function *out, struct search *search, const struct profile *profile, enum match best,
			struct error *err)
{
	struct dictionary symbols = { 0 }, functions = { 0 };
	struct buf list = { 0 };
	int rc = 0;

	for (uint32_t i = 0; i < profile->frames.count; i++) {
		const char *symbol = profile_frame(profile, i)->symbol;

		if (!symbol || match_of(search, symbol) != best)
			continue;
		out->has_frame[i] = true;
		out->frame = i;
		squeeze(symbol, function_name_length(symbol), true, &search->bare);
		dictionary_text(&symbols, symbol);
		dictionary_text(&functions, buf_text(&search->bare));
	}
	out->symbol_count = symbols.count;
	buf_printf(&out->name, "%s",
		   symbols.count == 1 ? profile_frame(profile, out->frame)->symbol : buf_text(&search->bare));
	if (best >= MATCH_INNER && functions.count > 1) {
		list_names(&functions, &list);
		rc = error_set(err, -ENOENT, "'%.*s' could mean several functions; name one of %s", MAX_LISTED_BYTES,
			       search->typed, buf_text(&list));
	}
	out->name.failed |= symbols.failed || functions.failed;
	dictionary_free(&symbols);
	dictionary_free(&functions);
	buf_free(&list);
	return rc;
}

int function_find(struct function *out, const struct profile *profile, const char *typed, struct error *err)
{
	struct search search = { .typed = typed };
	enum match best = MATCH_NONE;

	*out = (struct function){ .has_frame = calloc((size_t)profile->frames.count + 1, sizeof(bool)) };
	if (!out->has_frame)
		return error_no_memory(err);
	clean(typed, &search.unmarked, &search.cleaned);
	for (uint32_t i = 0; i < profile->frames.count && best != MATCH_EXACT; i++) {
		const char *symbol = profile_frame(profile, i)->symbol;
		const enum match match = symbol ? match_of(&search, symbol) : MATCH_NONE;

		best = match < best ? match : best;
	}

	int rc = best == MATCH_NONE ? refuse_unknown(&search, profile, err)
				    : take_matches(out, &search, profile, best, err);
	if (search.cleaned.failed || search.whole.failed || search.bare.failed || out->name.failed)
		rc = error_no_memory(err);
	buf_free(&search.unmarked);
	buf_free(&search.cleaned);
	buf_free(&search.whole);
	buf_free(&search.bare);
	return rc;
}

void function_free(struct function *function)
{
	free(function->has_frame);
	buf_free(&function->name);
}
