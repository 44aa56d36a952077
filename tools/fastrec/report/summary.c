#include "fastrec/report/summary.h"

#include "base/text/units.h"
#include "base/time/clock.h"

#include <inttypes.h>

double summary_ratio(const struct run_stats *stats)
{
	return stats->compressed && stats->bytes ? (double)stats->raw_bytes / (double)stats->bytes : 1;
}

double summary_rate(const struct run_stats *earlier, const struct run_stats *stats)
{
	const uint64_t span_ns = sub_or_zero(stats->counted_ns, earlier->counted_ns);
	const uint64_t samples = sub_or_zero(stats->counts.samples, earlier->counts.samples);

	return span_ns ? (double)samples * (double)NS_PER_S / (double)span_ns : 0;
}

void summary_append_status(struct buf *out, const struct run_stats *earlier, const struct run_stats *stats,
			   const char *path)
{
	const uint64_t seconds = stats->elapsed_ns / NS_PER_S;

	buf_printf(out, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "  %.0f events/s  ", seconds / 3600, seconds / 60 % 60,
		   seconds % 60, summary_rate(earlier, stats));
	units_format_size(out, stats->bytes);
	buf_printf(out, "  ratio %.1f  %" PRIu64 " lost  %s", summary_ratio(stats), stats->counts.lost_samples, path);
	if (stats->files)
		buf_printf(out, " (file %" PRIu64 ")", stats->files + 1);
}

static void warn_of_lost_samples(const struct notifier *notifier, const struct run_stats *stats)
{
	const struct record_counts *counts = &stats->counts;
	const uint64_t in_rings = sub_or_zero(counts->lost_samples, counts->shed_samples);
	const double total = (double)(counts->samples + counts->lost_samples + stats->unwritten_samples);

	if (in_rings)
		notify(notifier, NOTE_WARNING, "the kernel lost %" PRIu64 " %s (%.2f%%) %s", in_rings,
		       stats->loss_is_mixed ? "samples or other records" : "samples", 100 * (double)in_rings / total,
		       loss_cause(false, stats->lacked_cpu));
	if (counts->shed_samples)
		notify(notifier, NOTE_WARNING, "%" PRIu64 " samples (%.2f%%) were shed %s", counts->shed_samples,
		       100 * (double)counts->shed_samples / total, loss_cause(true, stats->lacked_cpu));
	if (stats->unwritten_samples)
		notify(notifier, NOTE_WARNING, "%" PRIu64 " samples were left unwritten when writing stopped",
		       stats->unwritten_samples);
	if (stats->expired_samples)
		notify(notifier, NOTE_WARNING,
		       "%" PRIu64 " expired samples were left out of dumps, being older than the history that could "
		       "name their tasks; dump more often, or lower -m",
		       stats->expired_samples);
	if (stats->skipped_ticks)
		notify(notifier, NOTE_DETAIL,
		       "the sampling timer skipped %" PRIu64 " ticks, as it does when a virtual CPU is paused",
		       stats->skipped_ticks);
}

static void warn_of_other_faults(const struct notifier *notifier, const struct record_counts *counts)
{
	if (counts->lost_tracking)
		notify(notifier, NOTE_WARNING,
		       "the kernel lost %" PRIu64 " tracking records (fork, exec, mmap), so tasks that ended before "
		       "/proc was read again may lack names; raise -m",
		       counts->lost_tracking);
	if (counts->late)
		notify(notifier, NOTE_WARNING,
		       "%" PRIu64 " records came late, and are in the file after newer ones; readers on their own CPUs "
		       "(--affinity=cpu, no cpuset in the way) avoid that",
		       counts->late);
	if (counts->throttled)
		notify(notifier, NOTE_WARNING,
		       "the kernel throttled sampling %" PRIu64 " times, and does not count what it skipped; lower -F, "
		       "raise -c, or raise the sysctl kernel.perf_event_max_sample_rate",
		       counts->throttled);
}

static void tell_of_stacks(struct console *console, const struct notifier *notifier, const struct stack_counts *stacks)
{
	const uint64_t total = stack_counts_total(stacks);
	struct buf text = { 0 };

	if (!total)
		return;
	stack_counts_describe(stacks, &text);
	console_say(console, "[ fastrec: %s, %" PRIu64 " dump%s kept ]", buf_text(&text), stacks->kept_dumps,
		    plural(stacks->kept_dumps));
	for (enum stack_end end = STACK_CUT; end < STACK_END_COUNT; end++) {
		buf_truncate(&text, 0);
		stack_counts_explain(stacks, end, &text);
		if (stacks->ends[end])
			notify(notifier, stack_counts_matter(stacks, end) ? NOTE_WARNING : NOTE_DETAIL, "%s",
			       buf_text(&text));
	}
	buf_free(&text);
}

void summary_print(struct console *console, const struct run_stats *stats, const char *path)
{
	const struct notifier notifier = console_notifier(console);
	const struct record_counts *counts = &stats->counts;

	console_say(console, "[ fastrec: Captured and wrote %.3f MB %s (%" PRIu64 " samples) ]",
		    (double)stats->bytes / (double)MIB, path, counts->samples);
	console_say(console,
		    "[ fastrec: %" PRIu64 " file%s, %" PRIu64 " bytes, ratio %.2f, %" PRIu64 " lost, %" PRIu64
		    " late, %" PRIu64 " throttled ]",
		    stats->files, plural(stats->files), stats->bytes, summary_ratio(stats), counts->lost_samples,
		    counts->late, counts->throttled);
	tell_of_stacks(console, &notifier, &stats->stacks);
	warn_of_lost_samples(&notifier, stats);
	warn_of_other_faults(&notifier, counts);
	warn_of_shares(&notifier, stats->events, stats->event_count);
}
