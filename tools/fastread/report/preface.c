#include "fastread/report/preface.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LISTED_DSOS 8
#define LINES_FOR_EACH_DSO 16 /* of a terminal */
#define DECIMALS 3
#define LIST_SPACING ((struct json_spacing){ "\n  ", ",\n  ", "" })

/* Of the selected samples of one side. */
struct selected {
	uint64_t samples;
	uint64_t first_ns, last_ns; /* dates, or 0 */
};

static struct selected selected_of(const struct profile *profile, bool is_baseline)
{
	struct selected selected = { 0 };

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->samples || event->is_baseline != is_baseline)
			continue;
		selected.samples += event->samples;
		if ((is_baseline ? &profile->baseline : &profile->side)->lacks_dates || !event->first_ns)
			continue;
		selected.first_ns = earlier_ns(selected.first_ns, event->first_ns);
		selected.last_ns = max_u64(selected.last_ns, event->last_ns);
	}
	return selected;
}

/* The stream does not know which samples of sched:sched_switch have a wait that reaches into the window. */
static struct read_stats total_of(const struct collector *collector)
{
	struct read_stats total = collector->stream.coverage.total;
	const uint64_t early = min_u64(collector->samples.early_switches, total.unselected_samples);

	total.counts.samples += early;
	total.unselected_samples -= early;
	return total;
}

static double seconds_of(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_S;
}

static void write_counts(const struct collector *collector, const struct read_stats *total, struct buf *out)
{
	const struct selected selected = selected_of(&collector->profile, false);
	const bool is_narrowed = stream_is_narrowed(&collector->stream);

	buf_printf(out, "# Samples: %" PRIu64 " in %.3f s", total->counts.samples,
		   seconds_of(is_narrowed ? collector->profile.side.span_ns
					  : coverage_length_ns(&collector->stream.coverage)));
	if (is_narrowed)
		buf_printf(out, ", selected from %" PRIu64 " that were read",
			   total->counts.samples + total->unselected_samples);
	buf_printf(out, "\n# Lost: ");
	read_stats_describe_lack(total, out);
	buf_printf(out, "%s\n# Throttled: %" PRIu64 " time%s%s\n",
		   is_narrowed && read_stats_has_loss(total) ? ", perhaps not all of them selected" : "",
		   total->counts.throttled, plural(total->counts.throttled),
		   total->counts.throttled ? ", so busy stretches have too few samples" : "");
	if (selected.first_ns) {
		buf_printf(out, "# Time: ");
		date_format_span(out, selected.first_ns, selected.last_ns, DECIMALS);
		buf_printf(out, "\n");
	}
	if (stack_counts_total(&total->stacks)) {
		buf_printf(out, "# Stacks: ");
		stack_counts_describe(&total->stacks, out);
		buf_printf(out, "%s\n", is_narrowed ? " in the files that were read" : "");
	}
	if (total->unfinished_files)
		buf_printf(out, "# Unfinished: %" PRIu64 " file%s, read up to the last checkpoint\n",
			   total->unfinished_files, plural(total->unfinished_files));
	if (total->repeated_files)
		buf_printf(out, "# Repeated: %" PRIu64 " file%s, left out\n", total->repeated_files,
			   plural(total->repeated_files));
	read_stats_describe_extent(total, "# Inputs: ", "\n", out);
}

void preface_write_unresolved(const struct collector *collector, const struct screen *screen, struct buf *out)
{
	const size_t most =
		screen->lines ? clamp_u64(screen->lines / LINES_FOR_EACH_DSO, 1, MAX_LISTED_DSOS) : MAX_LISTED_DSOS;
	const struct dso **dsos = samples_unresolved_dsos(collector->resolver);
	size_t i;

	out->failed |= !dsos;
	buf_printf(out, "# Unresolved: %" PRIu64 " without a command, %" PRIu64 " without a symbol\n",
		   collector->profile.unknown_command, collector->profile.unknown_symbol);
	for (i = 0; dsos && dsos[i] && i < most; i++) {
		buf_printf(out, "#   %" PRIu64 " in ", dsos[i]->unresolved_samples);
		escape_terminal(out, dso_label(dsos[i]));
		buf_printf(out, ": %s\n", dso_unresolved_reason(dsos[i]));
	}
	if (dsos && dsos[i])
		buf_printf(out, "#   and in other images, which %s lists\n",
			   collector->baseline.failures ? "`report --json`" : "--json");
	free(dsos);
}

void preface_write(const struct collector *collector, const struct screen *screen, struct buf *out)
{
	const struct read_stats total = total_of(collector);
	const size_t start = out->size;

	write_counts(collector, &total, out);
	preface_write_unresolved(collector, screen, out);
	screen_wrap(screen, out, start);
}

static void add_date(struct json *json, const char *key, uint64_t date_ns)
{
	struct buf text = { 0 };

	if (date_ns)
		date_format_iso(&text, date_ns, 9);
	json_text(json, key, date_ns ? buf_text(&text) : NULL);
	json->out->failed |= text.failed;
	buf_free(&text);
}

static void add_unresolved(const struct collector *collector, struct json *json)
{
	const struct dso **dsos = samples_unresolved_dsos(collector->resolver);
	struct json list = json_begin_array(json, "unresolved", LIST_SPACING);

	json->out->failed |= !dsos;
	for (size_t i = 0; dsos && dsos[i]; i++) {
		struct json item = json_begin_object(&list, NULL, JSON_ONE_LINE);

		json_u64(&item, "samples", dsos[i]->unresolved_samples);
		json_text(&item, "image", dso_label(dsos[i]));
		json_text(&item, "reason", dso_unresolved_reason(dsos[i]));
		json_end(&item);
	}
	json_end(&list);
	free(dsos);
}

void preface_write_json(const struct collector *collector, struct json *json)
{
	const struct selected selected = selected_of(&collector->profile, false);
	const struct read_stats total = total_of(collector);

	read_stats_write_json(&total, json);
	add_date(json, "start", selected.first_ns);
	add_date(json, "end", selected.last_ns);
	json_u64(json, "unknown_command", collector->profile.unknown_command);
	json_u64(json, "unknown_symbol", collector->profile.unknown_symbol);
	json->spacing.next = ",\n";
	add_unresolved(collector, json);
}

static const char *input_of(const struct collector *collector, bool is_baseline)
{
	return (is_baseline ? &collector->baseline : &collector->stream)->config.selection->inputs.list[0];
}

static uint64_t span_ns_of(const struct collector *collector, bool is_baseline)
{
	return is_baseline ? collector->profile.baseline.span_ns : collector->profile.side.span_ns;
}

void preface_write_side(const struct collector *collector, bool is_baseline, struct buf *out)
{
	const struct selected selected = selected_of(&collector->profile, is_baseline);

	buf_printf(out, "# %s: ", is_baseline ? "A" : "B");
	escape_terminal(out, input_of(collector, is_baseline));
	buf_printf(out, ", %" PRIu64 " sample%s in %.3f s\n", selected.samples, plural(selected.samples),
		   seconds_of(span_ns_of(collector, is_baseline)));
	if (selected.first_ns) {
		buf_printf(out, "#    ");
		date_format_span(out, selected.first_ns, selected.last_ns, DECIMALS);
		buf_printf(out, "\n");
	}
}

void preface_write_side_json(const struct collector *collector, bool is_baseline, struct json *json)
{
	const struct selected selected = selected_of(&collector->profile, is_baseline);
	const struct stream *stream = is_baseline ? &collector->baseline : &collector->stream;

	json_text(json, "input", input_of(collector, is_baseline));
	json_u64(json, "samples", selected.samples);
	json_u64(json, "lost_samples", stream->coverage.total.counts.lost_samples);
	json_u64(json, "duration_ns", span_ns_of(collector, is_baseline));
	add_date(json, "start", selected.first_ns);
	add_date(json, "end", selected.last_ns);
}
