/* The flags that take one value, or none. Those that take lists are in lists.c. */
#include "fastrec/options/setters.h"

#include "base/text/units.h"
#include "base/time/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#define MAX_COMPRESSION_LEVEL 22
#define MAX_REALTIME_PRIORITY 99
#define MAX_RING_BYTES (1024 * GIB)

static int parse_in_range(const char *text, uint64_t low, uint64_t high, uint64_t *out, struct error *err)
{
	const int rc = units_parse_count(text, out, err);

	if (rc == 0 && (*out < low || *out > high))
		return error_set_kind(err, ERROR_BAD_VALUE, -ERANGE,
				      "'%s' is out of range; give a number from %" PRIu64 " to %" PRIu64, text, low,
				      high);
	return rc;
}

static int refuse_zero(const char *text, struct error *err)
{
	return error_set_kind(err, ERROR_BAD_VALUE, -ERANGE, "'%s' is zero; give more, or leave the flag out", text);
}

int set_switch(const struct option_use *use, struct error *err)
{
	(void)err;
	*(bool *)use->field = true;
	return 0;
}

int set_text(const struct option_use *use, struct error *err)
{
	if (!*use->value)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "the value is empty; give one, or leave the flag out");
	*(const char **)use->field = use->value;
	return 0;
}

int set_hook(const struct option_use *use, struct error *err)
{
	struct buf *texts = &use->options->hook_texts;

	buf_append(texts, &use->value, sizeof(use->value));
	return texts->failed ? error_no_memory(err) : set_text(use, err);
}

int set_count(const struct option_use *use, struct error *err)
{
	return units_parse_count(use->value, use->field, err);
}

int set_size(const struct option_use *use, struct error *err)
{
	return units_parse_size(use->value, 0, use->field, err);
}

int set_rotation_size(const struct option_use *use, struct error *err)
{
	const int rc = set_size(use, err);

	if (rc < 0) {
		err->kind = ERROR_BAD_VALUE;
		return rc;
	}
	return *(uint64_t *)use->field ? 0 : refuse_zero(use->value, err);
}

int set_timeout(const struct option_use *use, struct error *err)
{
	const int rc = units_parse_time(use->value, 0, use->field, err);

	return rc < 0 || *(uint64_t *)use->field ? rc : refuse_zero(use->value, err);
}

int set_off_cpu_threshold(const struct option_use *use, struct error *err)
{
	use->options->has_off_cpu_threshold = true;
	return units_parse_time(use->value, NS_PER_MS, &use->options->recorder.off_cpu_threshold_ns, err);
}

void unset_off_cpu_threshold(struct options *options)
{
	options->has_off_cpu_threshold = false;
	options->recorder.off_cpu_threshold_ns = 0;
}

int set_interrupt_registers(const struct option_use *use, struct error *err)
{
	return event_parse_interrupt_registers(use->value, use->field, err);
}

int set_user_registers(const struct option_use *use, struct error *err)
{
	return event_parse_registers(use->value, use->field, err);
}

static int add_step(struct options *options, struct event_step step, struct error *err)
{
	buf_append(&options->steps, &step, sizeof(step));
	return options->steps.failed ? error_no_memory(err) : 0;
}

int add_events(const struct option_use *use, struct error *err)
{
	return add_step(use->options, (struct event_step){ STEP_EVENTS, use->value }, err);
}

int add_trigger(const struct option_use *use, struct error *err)
{
	return add_step(use->options, (struct event_step){ STEP_TRIGGER, use->value }, err);
}

int add_filter(const struct option_use *use, struct error *err)
{
	return add_step(use->options, (struct event_step){ STEP_FILTER, use->value }, err);
}

int add_exclude_self(const struct option_use *use, struct error *err)
{
	return add_step(use->options, (struct event_step){ STEP_EXCLUDE_SELF, NULL }, err);
}

int add_cgroups(const struct option_use *use, struct error *err)
{
	return add_step(use->options, (struct event_step){ STEP_CGROUPS, use->value }, err);
}

int set_cpus(const struct option_use *use, struct error *err)
{
	const int rc = cpu_set_parse(&use->options->cpus, use->value, err);

	if (rc == 0 && cpu_set_count(&use->options->cpus) == 0)
		return error_set_kind(err, ERROR_NO_CPU, -EINVAL, "the list is empty; name CPUs, as in 0,2-3");
	use->options->has_cpus = true;
	return rc;
}

int set_user(const struct option_use *use, struct error *err)
{
	struct target_settings *target = &use->options->recorder.target;
	const char *text = use->value;

	target->has_uid = true;
	if (*text && text[strspn(text, "0123456789")] == '\0') {
		uint64_t uid = 0;
		const int rc = parse_in_range(text, 0, UINT32_MAX - 1, &uid, err);

		target->uid = (uid_t)uid;
		return rc;
	}

	const struct passwd *user = getpwnam(text);
	if (!user)
		return error_set_kind(err, ERROR_BAD_VALUE, -ENOENT,
				      "there is no user '%s'; check the name, or give a number", text);
	target->uid = user->pw_uid;
	return 0;
}

int set_no_inherit(const struct option_use *use, struct error *err)
{
	(void)err;
	use->options->events.no_inherit = !use->negated;
	use->options->inherit_given = true;
	return 0;
}

int set_frequency(const struct option_use *use, struct error *err)
{
	uint64_t *frequency = &use->options->events.frequency;

	if (strcasecmp(use->value, "max") == 0) {
		*frequency = UINT64_MAX;
		return 0;
	}

	const int rc = units_parse_rate(use->value, frequency, err);
	return rc < 0 || *frequency ? rc : refuse_zero(use->value, err);
}

int set_period(const struct option_use *use, struct error *err)
{
	uint64_t *period = &use->options->events.period;
	const int rc = units_parse_count(use->value, period, err);

	return rc < 0 || *period ? rc : refuse_zero(use->value, err);
}

int enable_call_graph(const struct option_use *use, struct error *err)
{
	(void)err;
	if (use->options->events.call_graph == CALL_GRAPH_NONE)
		use->options->events.call_graph = CALL_GRAPH_FP;
	return 0;
}

int set_call_graph(const struct option_use *use, struct error *err)
{
	unset_call_graph(use->options);
	return event_parse_call_graph(use->value, &use->options->events, err);
}

int set_data_maps(const struct option_use *use, struct error *err)
{
	(void)err;
	use->options->events.with_data_maps = !use->negated;
	use->options->events.without_data_maps = use->negated;
	return 0;
}

int set_sample_period(const struct option_use *use, struct error *err)
{
	(void)err;
	use->options->events.with_period = !use->negated;
	use->options->events.without_period = use->negated;
	return 0;
}

int set_branches(const struct option_use *use, struct error *err)
{
	uint64_t *branch_type = &use->options->events.branch_type;

	if (*branch_type)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "branches are chosen already; give one -b or one -j, with all the kinds");
	return event_parse_branch_filter(use->value ? use->value : "any", branch_type, err);
}

int set_clock(const struct option_use *use, struct error *err)
{
	static const struct {
		const char *name, *short_name, *number;
		clockid_t id;
		bool steps;
	} clocks[] = {
		{ "monotonic", "mono", "1", CLOCK_MONOTONIC, false },
		{ "monotonic_raw", "raw", "4", CLOCK_MONOTONIC_RAW, false },
		{ "boottime", "boot", "7", CLOCK_BOOTTIME, false },
		{ "realtime", "real", "0", CLOCK_REALTIME, true },
		{ "tai", "tai", "11", CLOCK_TAI, true },
	};
	struct event_options *events = &use->options->events;
	const char *name = strncasecmp(use->value, "clock_", 6) == 0 ? use->value + 6 : use->value;

	events->kernel_clock = strcasecmp(name, "perf") == 0;
	if (events->kernel_clock)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		if (strcasecmp(name, clocks[i].name) != 0 && strcasecmp(name, clocks[i].short_name) != 0 &&
		    strcmp(name, clocks[i].number) != 0)
			continue;
		if (clocks[i].steps)
			return error_set_kind(
				err, ERROR_BAD_VALUE, -EINVAL,
				"the %s clock steps when the time is set, which would break the order of "
				"records; keep the default, and use perf script -F +tod for the time of day",
				clocks[i].name);
		events->clock = clocks[i].id;
		return 0;
	}
	return error_set_kind(
		err, ERROR_USAGE, -EINVAL,
		"'%s' is not a clock that events can use; choose monotonic, monotonic_raw, boottime or perf",
		use->value);
}

int set_compression(const struct option_use *use, struct error *err)
{
	struct output_settings *output = &use->options->recorder.output;
	uint64_t level = use->negated ? 0 : 1;

	if (use->value) {
		const int rc = parse_in_range(use->value, 0, MAX_COMPRESSION_LEVEL, &level, err);

		if (rc < 0)
			return rc;
	}
	output->compress = level ? COMPRESS_ALWAYS : COMPRESS_NEVER;
	output->level = (int32_t)level;
	return 0;
}

int set_no_compression(const struct option_use *use, struct error *err)
{
	return set_compression(&(struct option_use){ .options = use->options, .negated = !use->negated }, err);
}

int set_ring_size(const struct option_use *use, struct error *err)
{
	uint64_t *bytes = &use->options->recorder.buffers.ring_bytes;

	if (strchr(use->value, ','))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "what follows the comma in '%s' would size an AUX area, and hardware traces are "
				      "not recorded; give one number, as in 1024 or 1.5M",
				      use->value);

	const int rc = units_parse_size(use->value, (uint64_t)sysconf(_SC_PAGESIZE), bytes, err);
	if (rc == 0 && *bytes > MAX_RING_BYTES)
		return error_set_kind(err, ERROR_BAD_VALUE, -ERANGE, "'%s' is more than any ring can hold; try 16M",
				      use->value);
	return rc < 0 || *bytes ? rc : refuse_zero(use->value, err);
}

int set_affinity(const struct option_use *use, struct error *err)
{
	static const char *const names[] = { [AFFINITY_CPU] = "cpu", [AFFINITY_NODE] = "node", [AFFINITY_SYS] = "sys" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcasecmp(use->value, names[i]) == 0) {
			use->options->recorder.buffers.affinity = (enum reader_affinity)i;
			return 0;
		}
	}
	return error_set_kind(err, ERROR_USAGE, -EINVAL, "'%s' is not a place for readers; choose cpu, node or sys",
			      use->value);
}

int set_realtime(const struct option_use *use, struct error *err)
{
	uint64_t priority = 0;
	const int rc = parse_in_range(use->value, 0, MAX_REALTIME_PRIORITY, &priority, err);

	if (rc == 0)
		use->options->recorder.buffers.realtime_priority = (int32_t)priority;
	return rc;
}

int add_verbosity(const struct option_use *use, struct error *err)
{
	(void)err;
	use->options->verbosity++;
	return 0;
}
