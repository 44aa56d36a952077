/*
 * pmu_event.c - events spelled in a PMU's own fields, and the aliases that sysfs has for them.
 */
#include "core/event/placement.h"
#include "core/event/source/pmu.h"
#include "core/event/source/tracefs.h"
#include "core/event/syntax/terms.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

/* These write to an AUX area instead of taking samples. */
static const char *const trace_pmus[] = { "intel_pt", "intel_bts", "cs_etm", "arm_spe", "hisi_ptt" };

static int refuse_trace_pmu(const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(trace_pmus); i++)
		if (strncmp(name, trace_pmus[i], strlen(trace_pmus[i])) == 0)
			return error_set_kind(
				err, ERROR_USAGE, -EINVAL,
				"%.100s makes a hardware trace, which is not recorded; use perf record for it", name);
	return 0;
}

static int read_alias(const struct pmu *pmu, const char *name, struct buf *definition, struct error *err)
{
	char lower[NAME_MAX + 1];

	if (strchr(name, '.') || snprintf(lower, sizeof(lower), "%s", name) > NAME_MAX)
		return -ENOENT;
	for (char *letter = lower; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);

	const int rc = pmu_read(pmu, "events", name, definition, err);

	return rc == -ENOENT && strcmp(name, lower) != 0 ? pmu_read(pmu, "events", lower, definition, err) : rc;
}

static bool has_key(const struct term_list *terms, const char *key)
{
	for (size_t i = 0; i < terms->count; i++)
		if (strcmp(terms->items[i].key, key) == 0)
			return true;
	return false;
}

/* A term that the user typed overrides the alias's, whether it comes before or after the alias. */
static int apply_alias_term(const struct pmu *pmu, const struct event_term *term, const struct term_list *typed,
			    struct event *event, struct error *err)
{
	const bool is_rate = strcmp(term->key, "period") == 0 || strcmp(term->key, "freq") == 0;

	if (has_key(typed, term->key) || (is_rate && (has_key(typed, "period") || has_key(typed, "freq"))))
		return 0;
	if (term->value && strcmp(term->value, "?") == 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "'%s' needs a parameter; add the term %s=NUMBER",
				      event->name, term->key);

	const int rc =
		term_is_common(term) ? term_apply(event, term, err) : pmu_set_field(pmu, term, &event->attr, err);

	event->details->overrides.rate_is_default |= is_rate;
	return rc == -ENOENT ? term_refuse(event, term, "", err) : rc;
}

static int apply_alias(const struct pmu *pmu, const char *name, const struct term_list *typed, struct event *event,
		       struct error *err)
{
	struct buf definition = { 0 };
	struct term_list terms = { 0 };
	int rc = read_alias(pmu, name, &definition, err);

	if (rc == 0)
		rc = spec_parse_terms(buf_text(&definition), &terms, err);
	for (size_t i = 0; rc == 0 && i < terms.count; i++)
		rc = apply_alias_term(pmu, &terms.items[i], typed, event, err);
	spec_free_terms(&terms);
	buf_free(&definition);
	return rc;
}

/* cpu_core/cycles/, cpu/r1a8/, cpu/inst_retired.any_p/ and software/cpu-clock/ */
static int apply_known_name(const struct pmu *pmu, const char *name, struct perf_event_attr *attr)
{
	struct perf_event_attr code = { 0 };

	if (!builtin_encode(name, &code) && !(pmu->is_core && vendor_encode(name, &code)))
		return -ENOENT;
	if (pmu->is_core &&
	    (code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE || code.type == PERF_TYPE_RAW))
		pmu_claim_generic(pmu, &code);
	else if (code.type == PERF_TYPE_RAW)
		code.type = pmu->type;
	else if (code.type != pmu->type)
		return -ENOENT;
	attr->type = code.type;
	attr->config |= code.config;
	attr->config1 |= code.config1;
	return 0;
}

static int refuse_term(const struct pmu *pmu, const struct event *event, const struct event_term *term,
		       struct error *err)
{
	struct buf keys = { 0 };
	int rc = pmu_list_folder(pmu, "format", &keys, err);

	if (rc == 0)
		rc = pmu_list_folder(pmu, "events", &keys, err);
	if (rc == 0)
		rc = term_refuse(event, term, buf_text(&keys), err);
	buf_free(&keys);
	return rc;
}

static int apply_term(const struct pmu *pmu, const struct event_term *term, const struct term_list *typed,
		      struct event *event, struct error *err)
{
	if (term_is_common(term))
		return term_apply(event, term, err);

	const bool names_alias = strcmp(term->key, "event") == 0 && term->value && isalpha((unsigned char)*term->value);
	int rc = names_alias ? apply_alias(pmu, term->value, &(struct term_list){ 0 }, event, err) : -ENOENT;

	if (rc == -ENOENT)
		rc = pmu_set_field(pmu, term, &event->attr, err);
	if (rc == -ENOENT && !term->value)
		rc = apply_alias(pmu, term->key, typed, event, err);
	if (rc == -ENOENT && !term->value)
		rc = apply_known_name(pmu, term->key, &event->attr);
	return rc == -ENOENT ? refuse_term(pmu, event, term, err) : rc;
}

/* Adds the PMU's event for the alias, if there is one, and the spec's terms. */
static int add_event(struct lookup *lookup, const struct pmu *pmu, const char *alias, bool for_core, struct error *err)
{
	const struct term_list *terms = &lookup->spec->terms;
	struct event *event = event_list_append(lookup->list, lookup->spec->text, pmu->type, 0, err);
	int rc = 0;

	if (!event)
		return err->code;
	if (for_core)
		rc = placement_bind_to_core(pmu, lookup, event, err);
	else
		rc = placement_follow_pmu(event, pmu, err);
	if (rc == 0 && alias)
		rc = apply_alias(pmu, alias, terms, event, err);
	for (size_t i = 0; rc == 0 && i < terms->count; i++)
		rc = apply_term(pmu, &terms->items[i], terms, event, err);
	if (rc == 0 && pmu->type == PERF_TYPE_TRACEPOINT)
		rc = tracefs_identify(&lookup->list->details->host, event, err);
	lookup->terms_applied = true;
	return rc < 0 ? rc : LOOKUP_FOUND;
}

/* Whether a term is an alias that only another kind of core has, as cpu/slots/ is for cpu_atom. */
static bool names_alias_of_other_core(const struct lookup *lookup, const struct pmu *core)
{
	const struct term_list *terms = &lookup->spec->terms;
	struct perf_event_attr generic;

	for (size_t at = 0; at < terms->count; at++) {
		const struct event_term *term = &terms->items[at];

		if (term->value || pmu_has_alias(core, term->key) || builtin_encode(term->key, &generic))
			continue;
		for (size_t i = 0; i < lookup->list->details->core_count; i++)
			if (pmu_has_alias(pmu_core(lookup->list, i), term->key))
				return true;
	}
	return false;
}

struct pmu_search {
	struct lookup *lookup;
	int result;
};

/* As in perf, a name may have wildcards, and may leave out a PMU's "uncore_" and its number: armv8_pmuv3_0. */
static bool stands_for(const char *pattern, const char *pmu_name)
{
	const char *name = pmu_name;
	const size_t length = strlen(pattern);

	if (strncmp(name, "uncore_", 7) == 0 && strncmp(pattern, "uncore_", 7) != 0)
		name += 7;
	if (fnmatch(pattern, name, 0) == 0)
		return true;
	if (strncmp(name, pattern, length) != 0)
		return false;

	const char *number = name + length + (name[length] == '_');

	return *number && number[strspn(number, "0123456789")] == '\0';
}

static int add_if_it_is_meant(const struct pmu *pmu, void *context, struct error *err)
{
	struct pmu_search *search = context;

	if (!stands_for(search->lookup->name, pmu->name))
		return 0;
	if (refuse_trace_pmu(pmu->name, err) < 0)
		return err->code;
	search->result = add_event(search->lookup, pmu, NULL, false, err);
	return search->result < 0 ? search->result : 0;
}

static int search_pmus(struct lookup *lookup, pmu_visitor *visit, struct error *err)
{
	struct pmu_search search = { .lookup = lookup, .result = LOOKUP_UNKNOWN };

	if (strchr(lookup->name, ':'))
		return LOOKUP_UNKNOWN;

	const int rc = pmu_for_each(&lookup->list->details->host, visit, &search, err);

	return rc < 0 ? rc : search.result;
}

int source_pmu(struct lookup *lookup, struct error *err)
{
	const struct pmu *core = NULL;
	struct pmu pmu;

	if (!lookup->spec->has_terms)
		return LOOKUP_UNKNOWN;
	if (refuse_trace_pmu(lookup->name, err) < 0)
		return err->code;

	int rc = pmu_load(&lookup->list->details->host, lookup->name, &pmu, err);

	if (rc != -ENOENT)
		return rc < 0 ? rc : add_event(lookup, &pmu, NULL, false, err);
	rc = strcmp(lookup->name, "cpu") == 0 ? pmu_core_for(lookup, &core, err) : 0;
	if (rc < 0)
		return rc;
	if (!core)
		return search_pmus(lookup, add_if_it_is_meant, err);
	return names_alias_of_other_core(lookup, core) ? LOOKUP_OTHER_CORE : add_event(lookup, core, NULL, true, err);
}

static int add_if_it_has_alias(const struct pmu *pmu, void *context, struct error *err)
{
	struct pmu_search *search = context;
	struct lookup *lookup = search->lookup;
	struct buf definition = { 0 };
	const struct pmu *core = NULL;
	int rc = read_alias(pmu, lookup->name, &definition, err);

	buf_free(&definition);
	if (rc == 0 && pmu->is_core)
		rc = pmu_core_for(lookup, &core, err);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	if (core && core->type != pmu->type) {
		if (search->result == LOOKUP_UNKNOWN)
			search->result = LOOKUP_OTHER_CORE;
		return 0;
	}
	search->result = add_event(lookup, pmu, lookup->name, core != NULL, err);
	return search->result < 0 ? search->result : 0;
}

int source_pmu_alias(struct lookup *lookup, struct error *err)
{
	return search_pmus(lookup, add_if_it_has_alias, err);
}

static int list_aliases(const struct pmu *pmu, void *context, struct error *err)
{
	struct buf aliases = { 0 };
	const int rc = pmu_list_folder(pmu, "events", &aliases, err);

	for (const char *line = buf_text(&aliases); rc == 0 && *line; line += strcspn(line, "\n") + 1)
		buf_printf(context, "%s/%.*s/\n", pmu->name, (int)strcspn(line, "\n"), line);
	buf_free(&aliases);
	return rc;
}

void pmu_alias_names(const struct event_host *host, struct buf *out)
{
	struct error err;

	if (pmu_for_each(host, list_aliases, out, &err) == -ENOMEM)
		out->failed = true;
}
