#include "fastread/select/window_plan.h"

#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define SHOWN_DECIMALS 3

int plan_check_clock(const struct window_plan *plan, const struct wall_clock *clock, const char *name,
		     struct error *err)
{
	if (clock->has_dates || !(plan->has_dates || date_window_needs_dates(&plan->window)))
		return 0;
	return error_set(err, -EINVAL,
			 "%s has no wall-clock times; read it by itself with times such as start+5s and end-5s, "
			 "or record with -k monotonic",
			 name);
}

struct time_window plan_own_times(const struct window_plan *plan, const struct wall_clock *clock)
{
	const struct time_window dates = plan->window.dates;
	const int64_t shift_ns = (int64_t)-clock->offset_ns;

	if (!plan->window.is_placed)
		return (struct time_window){ TIME_NEVER, TIME_NEVER };
	return (struct time_window){ dates.since_ns ? date_shift(dates.since_ns, shift_ns) : 0,
				     dates.until_ns == TIME_NEVER ? TIME_NEVER : date_shift(dates.until_ns, shift_ns) };
}

static void describe_time(const struct window_plan *plan, const char *before, uint64_t time_ns, struct buf *out)
{
	buf_printf(out, "%s", before);
	if (plan->has_dates)
		date_format(out, time_ns, time_ns % NS_PER_S ? SHOWN_DECIMALS : 0);
	else
		buf_printf(out, "%.3f s", (double)time_ns / NS_PER_S);
}

void plan_describe_empty(const struct window_plan *plan, struct buf *out)
{
	const struct date_window *window = &plan->window;

	buf_printf(out, "there are no samples");
	if (window->since.text)
		describe_time(plan, " from ", window->dates.since_ns, out);
	if (window->until.text)
		describe_time(plan, " until ", window->dates.until_ns, out);
	buf_printf(out, "; the recordings cover ");
	if (plan->has_dates) {
		date_format_span(out, plan->whole.since_ns, plan->whole.until_ns - 1, SHOWN_DECIMALS);
	} else {
		describe_time(plan, "", plan->whole.since_ns, out);
		describe_time(plan, " to ", plan->whole.until_ns - 1, out);
	}
	if (window->since.kind == MOMENT_EXACT && window->since.shift_ns < 0)
		buf_printf(out, "; '%s' counts back from now, and a time such as end-5min from their end",
			   window->since.text);
	else if (time_windows_overlap(window->dates, plan->whole))
		buf_printf(out, ", and `fastread list` shows each file's part");
	else if (plan->is_default)
		buf_printf(out, "; `-i .` reads all recordings in this folder");
}

static void place(struct window_plan *plan, const struct covered *covered, struct failures *failures)
{
	struct error err;

	plan->whole = covered_whole(covered);
	if (date_window_place(&plan->window, covered, &err) < 0)
		failures_add_fatal(failures, &err);
}

static struct time_window samples_of(const struct outline *outline)
{
	return (struct time_window){ outline->first_ns, max_u64(outline->first_ns, outline->last_ns) + 1 };
}

static bool follows_switches(const struct window_plan *plan, const struct outline *outline)
{
	return !plan->ignores_switches && outline->has_tracepoints && outline->has_switch_records;
}

void plan_at_sample(struct window_plan *plan, const struct data_info *info, uint64_t time_ns, struct failures *failures)
{
	struct outline outline;

	outline_of_info(info, &outline);

	const bool lacks_end = !outline.last_ns;
	outline_add_sample(&outline, time_ns);

	const struct time_window part = samples_of(&outline);
	plan->has_dates = outline.clock.has_dates;
	plan->follows_switches |= follows_switches(plan, &outline);
	place(plan, &(struct covered){ &part, 1, lacks_end }, failures);
}

/* Waits are split where a file ends, so those of the next begin there, however late its first sample is. */
static uint64_t start_with_waits(const struct input_source *source)
{
	const struct outline *outline = &source->outline;
	const uint64_t start_ns = source->previous && source->previous->outline.last_ns
					  ? source->previous->outline.last_ns
					  : outline->clock.opened_ns;

	return outline->has_waits && start_ns ? min_u64(start_ns, outline->first_ns) : outline->first_ns;
}

/* 0 if nothing tells how far back its waits reach. */
static uint64_t known_start(const struct input_source *source)
{
	const struct outline *outline = &source->outline;
	const bool knows_start = !outline->has_waits || (source->previous && source->previous->outline.last_ns) ||
				 (outline->run_id && !outline->first_file && outline->clock.has_dates);

	return knows_start ? start_with_waits(source) : 0;
}

/* A dump that is parted by size keeps its waits whole, so they may begin in any earlier file of the run. */
static bool is_touched(const struct input_source *source, const struct input_source *oldest, struct time_window dates)
{
	const struct outline *outline = &source->outline;
	const uint64_t start_ns = known_start(outline->has_waits && outline->overwrites ? oldest : source);

	if (outline->is_empty)
		return time_windows_overlap(dates, (struct time_window){ source->order_ns, source->order_ns + 1 });
	return !outline->last_ns || time_windows_overlap(dates, (struct time_window){ start_ns, outline->last_ns + 1 });
}

/* Such a wait is a sample in any earlier file, and is known to last only once a later record has been read. */
static size_t files_for_switches(struct input_source *const *run, size_t count, uint64_t until_ns)
{
	size_t end = 0;

	if (known_start(run[0]) >= until_ns)
		return 0;
	while (end < count && run[end]->outline.last_ns < until_ns)
		end++;
	return min_u64(end + 1, count);
}

/* `run` is the files of one run in their order, or one file of no known run. */
static void skip_in_run(struct window_plan *plan, struct input_source *const *run, size_t count)
{
	const struct time_window dates = plan->window.dates;
	size_t first = 0, end = count;

	if (follows_switches(plan, &run[0]->outline)) {
		plan->follows_switches = true;
		end = files_for_switches(run, count, dates.until_ns);
	} else {
		while (first < end && !is_touched(run[first], run[0], dates))
			first++;
		while (first < end && !is_touched(run[end - 1], run[0], dates))
			end--;
	}
	for (size_t i = 0; i < count; i++)
		run[i]->is_skipped |= i < first || i >= end;
	if (first == end)
		return;
	run[first]->hides_start = run[first]->previous || start_with_waits(run[first]) <= dates.since_ns;
	run[end - 1]->hides_end = run[end - 1]->next || run[end - 1]->outline.last_ns >= dates.until_ns;
}

static void skip_untouched(struct window_plan *plan, struct input_source *const *sorted, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		const uint64_t run_id = sorted[first]->outline.run_id;

		for (end = first + 1; end < count && run_id && sorted[end]->outline.run_id == run_id;)
			end++;
		skip_in_run(plan, sorted + first, end - first);
	}
}

/* One stray file without dates does not make a folder useless. One that was named is refused. */
static void check_clocks(const struct window_plan *plan, struct input_source *const *sorted, size_t count,
			 struct failures *failures)
{
	struct error err;

	for (size_t i = 0; i < count && !failures->is_fatal; i++) {
		struct input_source *source = sorted[i];

		if (!source->outline.is_sound ||
		    plan_check_clock(plan, &source->outline.clock, source->name, &err) == 0)
			continue;
		if (source->is_found && plan->has_dates)
			printer_warn(failures->printer, "%s has no wall-clock times, and is left out", source->name);
		else
			failures_add_fatal(failures, &err);
		source->is_skipped = true;
	}
}

static void place_among(struct window_plan *plan, struct input_source *const *sorted, size_t count,
			struct failures *failures)
{
	struct time_window *parts = calloc(count + 1, sizeof(*parts));
	struct covered covered = { .parts = parts };

	if (!parts) {
		failures_no_memory(failures);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		const struct outline *outline = &sorted[i]->outline;

		if (outline->first_ns && outline->clock.has_dates == plan->has_dates)
			parts[covered.count++] =
				(struct time_window){ start_with_waits(sorted[i]), samples_of(outline).until_ns };
	}
	if (covered.count)
		place(plan, &covered, failures);
	free(parts);
}

static void refuse_empty(const struct window_plan *plan, struct failures *failures)
{
	struct buf text = { 0 };
	struct error err;

	plan_describe_empty(plan, &text);
	error_set(&err, -ENODATA, "%s", buf_text(&text));
	failures_add_fatal(failures, &err);
	buf_free(&text);
}

void plan_sources(struct window_plan *plan, struct input_list *sources, size_t first, struct failures *failures)
{
	const size_t count = input_list_count(sources) - first;

	for (size_t i = first; i < input_list_count(sources); i++) {
		input_source_probe(input_list_at(sources, i), date_window_needs_limits(&plan->window));
		plan->is_default &= !input_list_at(sources, i)->is_found;
		plan->has_dates |= input_list_at(sources, i)->outline.clock.has_dates;
	}

	struct input_source **sorted = input_list_link_runs(sources, first);
	if (!sorted) {
		failures_no_memory(failures);
		return;
	}
	check_clocks(plan, sorted, count, failures);
	if (!failures->is_fatal)
		place_among(plan, sorted, count, failures);
	if (plan->window.is_placed) {
		skip_untouched(plan, sorted, count);
		for (size_t i = 0; i < count; i++)
			plan->skipped_files += sorted[i]->is_skipped;
		if (plan->skipped_files == count)
			refuse_empty(plan, failures);
	}
	free(sorted);
}
