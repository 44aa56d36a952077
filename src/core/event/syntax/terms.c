#include "core/event/syntax/terms.h"

#include "core/event/placement.h"
#include "core/event/syntax/sample_flags.h"
#include "core/event/syntax/spelling.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define NO_AUX "hardware traces are not recorded"
#define ONLY_FOR_AUX "only hardware traces have that field, and they are not recorded"

static int set_config(struct event *event, const struct event_term *term, struct error *err)
{
	const char which = term->key[strlen("config")];
	uint64_t value;

	if (event->details->tracepoint || event->attr.type == PERF_TYPE_BREAKPOINT)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the term %s would turn '%s' into another event; leave it out", term->key,
				      event->name);
	if (spec_term_number(term, 0, UINT64_MAX, &value, err) < 0)
		return err->code;
	if (which == '1')
		event->attr.config1 = value;
	else if (which == '2')
		event->attr.config2 = value;
	else
		event->attr.config = value;
	return 0;
}

static int set_name(struct event *event, const struct event_term *term, struct error *err)
{
	event->details->has_given_name = true;
	return event_set_text(&event->name, err, "%s", term->value);
}

static int set_rate(struct event *event, const struct event_term *term, struct error *err)
{
	struct event_overrides *overrides = &event->details->overrides;
	const bool is_period = strcmp(term->key, "period") == 0;

	overrides->period = overrides->frequency = 0;
	overrides->rate_is_default = false;

	const int rc =
		spec_term_number(term, 0, INT64_MAX, is_period ? &overrides->period : &overrides->frequency, err);

	overrides->only_counts = !overrides->period && !overrides->frequency;
	return rc;
}

static int set_ratio(struct event *event, const struct event_term *term, struct error *err)
{
	char *end;
	const double ratio = strtod(term->value, &end);

	if (*end != '\0' || !isfinite(ratio) || ratio <= 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the term %s=%.100s is out of range; give a number above 0, such as 0.5",
				      term->key, term->value);
	event->details->overrides.ratio_to_previous = ratio;
	return 0;
}

static int set_call_graph(struct event *event, const struct event_term *term, struct error *err)
{
	event->details->overrides.has_call_graph = true;
	return parse_call_graph_mode(term->value, strlen(term->value), &event->details->overrides.call_graph, err);
}

static int set_stack_size(struct event *event, const struct event_term *term, struct error *err)
{
	return parse_stack_bytes(term->value, &event->details->overrides.stack_bytes, err);
}

static int set_max_stack(struct event *event, const struct event_term *term, struct error *err)
{
	return parse_max_stack(term->value, &event->details->overrides.max_stack, err);
}

static int set_branch_type(struct event *event, const struct event_term *term, struct error *err)
{
	struct event_overrides *overrides = &event->details->overrides;

	overrides->has_branch_type = true;
	overrides->branch_type = 0;
	return strcmp(term->value, "no") == 0 ? 0
					      : event_parse_branch_filter(term->value, &overrides->branch_type, err);
}

static int set_choice(enum choice *choice, const struct event_term *term, struct error *err)
{
	const bool negated = strncmp(term->key, "no-", 3) == 0;
	uint64_t value;
	const int rc = spec_term_number(term, 0, 1, &value, err);

	*choice = (value == 1) != negated ? CHOICE_YES : CHOICE_NO;
	return rc;
}

static int set_inherit(struct event *event, const struct event_term *term, struct error *err)
{
	return set_choice(&event->details->overrides.inherit, term, err);
}

static int set_overwrite(struct event *event, const struct event_term *term, struct error *err)
{
	return set_choice(&event->details->overrides.overwrite, term, err);
}

static int add_cpus(struct event *event, const struct event_term *term, struct error *err)
{
	return placement_add_cpus(event, term->value, err);
}

/* time=0 changes nothing, as records are merged by their times. */
static int check_time(struct event *event, const struct event_term *term, struct error *err)
{
	enum choice choice;

	(void)event;
	return set_choice(&choice, term, err);
}

/* For the terms of perf stat and perf trace, which perf record ignores too. */
static int ignore(struct event *event, const struct event_term *term, struct error *err)
{
	(void)event;
	(void)term;
	(void)err;
	return 0;
}

static const struct common_term {
	const char *key;
	int (*apply)(struct event *event, const struct event_term *term, struct error *err);
	bool needs_value;
	const char *refusal; /* why there is no function */
} common_terms[] = {
	{ .key = "config", .apply = set_config, .needs_value = true },
	{ .key = "config1", .apply = set_config, .needs_value = true },
	{ .key = "config2", .apply = set_config, .needs_value = true },
	{ .key = "name", .apply = set_name, .needs_value = true },
	{ .key = "period", .apply = set_rate, .needs_value = true },
	{ .key = "freq", .apply = set_rate, .needs_value = true },
	{ .key = "ratio-to-prev", .apply = set_ratio, .needs_value = true },
	{ .key = "call-graph", .apply = set_call_graph, .needs_value = true },
	{ .key = "stack-size", .apply = set_stack_size, .needs_value = true },
	{ .key = "max-stack", .apply = set_max_stack, .needs_value = true },
	{ .key = "branch_type", .apply = set_branch_type, .needs_value = true },
	{ .key = "inherit", .apply = set_inherit },
	{ .key = "no-inherit", .apply = set_inherit },
	{ .key = "overwrite", .apply = set_overwrite },
	{ .key = "no-overwrite", .apply = set_overwrite },
	{ .key = "cpu", .apply = add_cpus, .needs_value = true },
	{ .key = "time", .apply = check_time },
	{ .key = "nr", .apply = ignore },
	{ .key = "percore", .apply = ignore },
	{ .key = "metric-id", .apply = ignore, .needs_value = true },
	{ .key = "config3", .refusal = ONLY_FOR_AUX },
	{ .key = "config4", .refusal = ONLY_FOR_AUX },
	{ .key = "aux-action", .refusal = NO_AUX },
	{ .key = "aux-output", .refusal = NO_AUX },
	{ .key = "aux-sample-size", .refusal = NO_AUX },
};

static const struct common_term *find(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
		if (strcmp(common_terms[i].key, key) == 0)
			return &common_terms[i];
	return NULL;
}

bool term_is_common(const struct event_term *term)
{
	return find(term->key) != NULL;
}

int term_apply(struct event *event, const struct event_term *term, struct error *err)
{
	const struct common_term *common = find(term->key);

	if (!common)
		return term_refuse(event, term, "", err);
	if (common->refusal)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "the term %s is not supported, as %s; leave it out",
				      term->key, common->refusal);
	if (common->needs_value && (!term->value || term->value[0] == '\0'))
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "the term %s needs a value; write %s=VALUE", term->key,
				      term->key);
	return common->apply(event, term, err);
}

int term_refuse(const struct event *event, const struct event_term *term, const char *other_keys, struct error *err)
{
	struct buf keys = { 0 };
	char nearest[SPELLING_LIMIT];

	buf_printf(&keys, "%s", other_keys);
	for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
		if (common_terms[i].apply)
			buf_printf(&keys, "%s\n", common_terms[i].key);

	const bool found = spelling_nearest(term->key, buf_text(&keys), nearest);

	buf_free(&keys);
	if (found)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "unknown term '%.100s' in '%.200s'; did you mean '%s'?", term->key, event->name,
				      nearest);
	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "unknown term '%.100s' in '%.200s'; the usual ones are period, freq, name and call-graph",
			      term->key, event->name);
}
