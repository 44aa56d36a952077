#include "fastread/select/selector.h"

#include "base/time/clock.h"
#include "fastread/input/counters.h"

#include <endian.h>
#include <errno.h>

#define LOSS_DELAY_NS NS_PER_S /* the recorder tells of a loss some time after it */
#define DEFER_CALLCHAIN_BIT 38 /* among an attr's flags; kernel headers before 6.19 lack it */

/* One value for both sides of a diff. */
static uint64_t now_ns(void)
{
	static uint64_t first_ns;

	if (!first_ns)
		first_ns = clock_now_ns(CLOCK_REALTIME);
	return first_ns;
}

void selector_init(struct selector *selector, const struct selection *selection, bool names_cgroups,
		   struct failures *failures)
{
	struct error err;

	*selector = (struct selector){ .plan.is_default = selection->is_default,
				       .window.until_ns = TIME_NEVER,
				       .takes_task = true,
				       .is_selected = true,
				       .failures = failures };
	filter_init(&selector->filter, selection, names_cgroups, failures);
	if (date_window_parse(&selector->plan.window, selection->since, selection->until, now_ns(), &err) < 0)
		failures_add_fatal(failures, &err);
	selector->narrows = selector->filter.is_set || selector->plan.window.is_set;
	selector->is_active = selector->narrows || selector->filter.follows_cgroups;
}

void selector_free(struct selector *selector)
{
	filter_free(&selector->filter);
}

void selector_begin_input(struct selector *selector)
{
	selector->selected = (struct read_stats){ 0 };
	selector->cpus_past_window = (struct cpu_set){ 0 };
}

void selector_read_clock(struct selector *selector, const struct data_info *info)
{
	selector->clock = wall_clock_of(info);
	selector->window = plan_own_times(&selector->plan, &selector->clock);
}

/* Returns 0, or describes why the window cannot be applied to the input. */
static int check_times(const struct selector *selector, const struct input_source *source, uint64_t time_ns,
		       struct error *err)
{
	if (!time_ns)
		return error_set(err, -EINVAL, "the samples in %s have no times; record with -T", source->name);
	if (plan_check_clock(&selector->plan, &selector->clock, source->name, err) == 0)
		return 0;
	if (source->is_probed && !source->outline.is_sound)
		error_set(err, -EBADMSG,
			  "%s is damaged or cut, and has lost its wall-clock times; read it without a window",
			  source->name);
	return err->code;
}

bool selector_begin_samples(struct selector *selector, const struct input_source *source, const struct data_info *info,
			    uint64_t time_ns)
{
	struct window_plan *plan = &selector->plan;
	struct error err;

	selector_read_clock(selector, info);
	if (!plan->window.is_set)
		return true;
	if (check_times(selector, source, time_ns, &err) < 0) {
		failures_add(selector->failures, &err);
		return false;
	}
	if (!plan->window.is_placed)
		plan_at_sample(plan, info, time_ns, selector->failures);
	selector->window = plan_own_times(plan, &selector->clock);
	return plan->window.is_placed;
}

/* A wait, a system call and a deferred stack each end in a record that comes any time later. */
static bool has_late_endings(const struct perf_event_attr *attr)
{
	const uint64_t flags = load_u64((const uint8_t *)&attr->read_format + sizeof(attr->read_format));

	return attr->context_switch || attr->type == PERF_TYPE_TRACEPOINT ||
	       is_software_event(attr, PERF_COUNT_SW_BPF_OUTPUT) ||
	       (flags >> (BYTE_ORDER == LITTLE_ENDIAN ? DEFER_CALLCHAIN_BIT : 63 - DEFER_CALLCHAIN_BIT) & 1);
}

uint64_t selector_stop_ns(const struct selector *selector, const struct data_info *info)
{
	const struct record_counts *counts = &info->note.counts;

	if (!info->by_fastrec || !info->has_note || info->layout != DATA_LAYOUT_FILE || counts->late ||
	    counts->lost_samples || counts->lost_tracking)
		return TIME_NEVER;
	for (uint32_t i = 0; i < info->event_count; i++) {
		if (has_late_endings(&info->events[i]->attr))
			return TIME_NEVER;
	}
	return selector->window.until_ns;
}

bool selector_clip(const struct selector *selector, bool is_wait, uint64_t *time_ns, uint64_t *period)
{
	const struct time_window window = selector->window;

	if (!selector->plan.window.is_set)
		return true;
	if (!is_wait || !*period)
		return *time_ns >= window.since_ns && *time_ns < window.until_ns;

	const uint64_t start_ns = max_u64(sub_or_zero(*time_ns, *period), window.since_ns);
	const uint64_t end_ns = min_u64(*time_ns, window.until_ns);
	if (start_ns >= end_ns)
		return false;
	*time_ns = end_ns;
	*period = end_ns - start_ns;
	return true;
}

/* A sample that reads counters is also one of each of theirs. */
static bool takes_any_event(struct selector *selector, const struct data_info *info, const struct stream_events *events,
			    const struct data_record *record)
{
	const struct read_layout layout = read_layout_of(record->event->attr.read_format);

	if (filter_takes_event(&selector->filter, events->of_input[record->event->index]))
		return true;
	for (size_t at = 0; reads_counters(record) && layout.size + at <= record->sample.read_size;
	     at += layout.stride) {
		const struct data_event *member =
			data_info_event(info, load_u64(record->sample.read_values + layout.id + at));

		if (member && member->index < events->matched_count &&
		    filter_takes_event(&selector->filter, events->of_input[member->index]))
			return true;
	}
	return false;
}

static void take_sample(struct selector *selector, const struct recording *recording, struct stream_events *events,
			const struct data_record *record)
{
	struct stream_event *event = events->of_input[record->event->index];
	struct filter *filter = &selector->filter;
	uint64_t time_ns = record->sample.time_ns, period = period_of(record);

	if (sub_or_zero(time_ns, LOSS_DELAY_NS) >= selector->window.until_ns && record->sample.cpu < CPU_LIMIT)
		cpu_set_add(&selector->cpus_past_window, record->sample.cpu);

	const bool is_in_window = selector_clip(selector, event->is_wait, &time_ns, &period);
	const bool may_wait_into_it = selector->plan.follows_switches && time_ns < selector->window.since_ns &&
				      record->event->attr.type == PERF_TYPE_TRACEPOINT;
	const bool counts = (is_in_window || may_wait_into_it) &&
			    (!filter->is_set || (takes_any_event(selector, recording->info, events, record) &&
						 filter_check_fields(filter, recording, &record->event->attr)));
	selector->has_candidates |= counts;
	selector->takes_task = !filter->is_set || filter_takes_task(filter, record, counts);
	selector->has_taken_any |= counts && selector->takes_task;
	selector->is_selected = is_in_window && counts && selector->takes_task;
	if (!selector->is_selected)
		return;
	event->samples++;
	read_stats_sample(&selector->selected, time_ns);
}

/* What a loss took lies before its record, as far back as the CPU's last sample. Nobody knows whose it was. */
static bool may_be_lost_from_window(const struct selector *selector, const struct sample *trailer)
{
	return !trailer->time_ns || (trailer->time_ns >= selector->window.since_ns &&
				     !cpu_set_has(&selector->cpus_past_window, trailer->cpu));
}

static void take_other(struct selector *selector, const struct data_record *record)
{
	const uint32_t type = record->header->type;
	const uint64_t time_ns = record->sample.time_ns;
	const bool is_in_window = time_ns >= selector->window.since_ns && time_ns < selector->window.until_ns;

	selector->takes_task = !selector->filter.is_set || filter_takes_task(&selector->filter, record, false);
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		selector->is_selected = may_be_lost_from_window(selector, &record->sample);
	else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
		selector->is_selected = is_in_window;
	else
		selector->is_selected = is_in_window && selector->takes_task;
	if (selector->is_selected)
		read_stats_record(&selector->selected, record);
}

void selector_take(struct selector *selector, const struct recording *recording, struct stream_events *events,
		   const struct data_record *record)
{
	filter_learn(&selector->filter, recording, record);
	if (!selector->narrows)
		return;
	if (record->header->type == PERF_RECORD_SAMPLE)
		take_sample(selector, recording, events, record);
	else
		take_other(selector, record);
}

void selector_check_events(struct selector *selector, const struct stream_events *events)
{
	if (!selector->has_checked_events && events->count)
		filter_check_events(&selector->filter, events);
	selector->has_checked_events = true;
}

void selector_finish(struct selector *selector, const struct read_stats *total)
{
	struct printer *printer = selector->failures->printer;
	struct window_plan *plan = &selector->plan;
	struct buf text = { 0 };

	if (!selector->narrows || selector->failures->is_fatal || !total->files)
		return;
	/* The end of a pipe has become known only now. */
	plan->whole.until_ns = max_u64(plan->whole.until_ns, total->newest_ns + selector->clock.offset_ns + 1);
	if (selector->has_candidates && plan->window.dates.since_ns < plan->whole.until_ns) {
		if (!filter_explain(&selector->filter) && !selector->has_taken_any)
			printer_warn(printer, "no sample passes all of the filters");
	} else if (plan->window.is_set && plan->window.is_placed && !selector->filter.lists[FILTER_EVENT].is_set) {
		plan_describe_empty(plan, &text);
		printer_warn(printer, "%s", buf_text(&text));
		buf_free(&text);
	} else if (total->unselected_samples) {
		printer_warn(printer, "the selected events have no samples%s",
			     plan->window.is_set ? " in the window" : "");
	}
}
