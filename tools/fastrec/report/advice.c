#include "fastrec/report/advice.h"

#include "base/time/clock.h"

#include <inttypes.h>
#include <time.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/,:@%"
#define SHORT_RUN_PERIODS 100 /* starting and ending take most of a run of fewer sampling periods */

/* Without a backslash, which the console would double. */
static void append_shell_word(struct buf *out, const char *text)
{
	if (!text[strspn(text, PLAIN_CHARACTERS)]) {
		buf_printf(out, "%s", text);
		return;
	}
	buf_printf(out, "'");
	for (; *text; text++)
		buf_append(out, *text == '\'' ? "'\"'\"'" : text, *text == '\'' ? 5 : 1);
	buf_printf(out, "'");
}

void advice_append_unpack(struct buf *out, const char *path)
{
	const bool takes_the_name = path && strcmp(path, "plain.data") == 0;

	buf_printf(out, "%sfastread unpack -o %s -i ", path ? "" : "| ",
		   takes_the_name ? "unpacked.data" : "plain.data");
	append_shell_word(out, path ? path : "-");
}

/* The first event that could have given a sample, or NULL. */
static const struct event *first_sampler(const struct event_list *list)
{
	for (const struct event *event = list->events; event->role == EVENT_SAMPLING; event++)
		if (event->attr.sample_period && !event->is_off_cpu &&
		    (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_DUMMY))
			return event;
	return NULL;
}

static const char *next_command(const struct event_list *list)
{
	bool traces = false;

	for (const struct event *event = list->events; event->role == EVENT_SAMPLING; event++) {
		if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			return "flame -o flame.html";
		traces |= event->attr.type == PERF_TYPE_TRACEPOINT && !event->is_off_cpu;
	}
	return traces ? "trace" : "report";
}

static void append_date(struct buf *out, uint64_t date_ns)
{
	const time_t seconds = (time_t)(date_ns / NS_PER_S);
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts);
	buf_printf(out, "%s.%03" PRIu64 "Z", text, date_ns % NS_PER_S / NS_PER_MS);
}

void advice_append_next(struct buf *out, const struct options *options, const struct recorded_files *files)
{
	buf_printf(out, "fastread %s", next_command(options->recorder.events));
	if (options->store.dir) {
		buf_printf(out, " --buildid-dir ");
		append_shell_word(out, options->store.dir);
	}
	if (files->has_stamps && files->since_ns) {
		buf_printf(out, " --since ");
		append_date(out, files->since_ns);
	}
	buf_printf(out, " -i %s", files->path[0] == '-' ? "./" : "");
	append_shell_word(out, files->path);
	if (files->has_stamps)
		buf_printf(out, ".2*");
}

static bool is_explained(const struct run_stats *stats)
{
	for (size_t i = 0; i < stats->event_count; i++)
		if (stats->events[i].running_share >= 0 && stats->events[i].running_share < FULL_RUNNING_SHARE)
			return true;
	return stats->counts.lost_samples || stats->unwritten_samples || stats->expired_samples;
}

static bool counts_time(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
	return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config <= PERF_COUNT_HW_INSTRUCTIONS;
}

static void append_cause_in_event(struct buf *out, const struct event *event, bool per_cpu, uint64_t elapsed_ns)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!attr->freq && attr->sample_period > 1)
		buf_printf(out, "'%s' did not count to its period of %" PRIu64 "; lower -c, or record for longer",
			   event->name, (uint64_t)attr->sample_period);
	else if (attr->exclude_kernel && attr->type == PERF_TYPE_SOFTWARE &&
		 (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS))
		buf_printf(out, "'%s' leaves out the kernel, where it happens; record it as root, without :u",
			   event->name);
	else if (!counts_time(attr))
		buf_printf(out, "'%s' never fired%s", event->name,
			   per_cpu ? "; record for longer"
				   : " in the target; record for longer, or every task with -a");
	else if (attr->freq && elapsed_ns / SHORT_RUN_PERIODS < NS_PER_S / attr->sample_freq)
		buf_printf(out, "it lasted only %" PRIu64 " ms; record for longer, or raise -F",
			   elapsed_ns / NS_PER_MS);
	else
		buf_printf(out, "the target hardly ran%s; to see what it waits for, add --off-cpu",
			   attr->exclude_kernel ? " in user space"
			   : attr->exclude_user ? " in the kernel"
						: "");
}

void advice_append_why_empty(struct buf *out, const struct options *options, const struct run_stats *stats)
{
	const struct event *event = first_sampler(options->recorder.events);
	const struct window *window = options->windows.size ? (const struct window *)options->windows.data : NULL;

	if (stats->counts.samples || !event || is_explained(stats))
		return;
	if (options->wait_for_enable)
		buf_printf(out, "-D -1 keeps the events disabled; send enable to --control while the target runs");
	else if (window && window->start_ns >= stats->elapsed_ns)
		buf_printf(out, "it ended before the delay did; lower -D");
	else if (options_have_step(options, STEP_FILTER))
		buf_printf(out, "nothing passed --filter; try without it");
	else if (options_have_step(options, STEP_CGROUPS))
		buf_printf(out, "nothing happened in the cgroups of -G; check that the tasks are in them");
	else if (options->has_cpus && !options->recorder.target.per_cpu)
		buf_printf(out, "the target did nothing on the CPUs of -C; try without it");
	else
		append_cause_in_event(out, event, options->recorder.target.per_cpu, stats->elapsed_ns);
}
