#include "fastread/trace/summary_output.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <inttypes.h>

#define ROW_SPACING ((struct json_spacing){ "\n  ", ",\n  ", "" })

static void add_preface(const struct summary *summary, const struct read_stats *stats, struct buf *out)
{
	const struct summary_row *total = &summary->total;

	buf_printf(out, "# Calls: %" PRIu64, total->calls);
	if (summary->least_ns) {
		buf_printf(out, " of at least ");
		line_add_seconds(out, summary->least_ns);
		buf_printf(out, " s");
	}
	if (summary->first_date_ns) {
		buf_printf(out, ", from ");
		date_format_span(out, summary->first_date_ns, summary->last_date_ns, 3);
	}
	buf_printf(out, "\n# Lost: ");
	read_stats_describe_lack(stats, out);
	buf_printf(out, "\n");
	if (summary->left_out)
		buf_printf(out, "# Left out: %" PRIu64 " call%s of unknown duration\n", summary->left_out,
			   plural(summary->left_out));
	read_stats_describe_extent(stats, "# Inputs: ", "\n", out);
	buf_printf(out, "#\n#%15s %15s %15s %10s %10s %8s  %s\n", "total, s", "average", "worst", "calls", "errors",
		   "untimed", "call");
}

static void add_row(const struct summary_row *row, struct buf *out)
{
	const uint64_t timed = row->calls - row->untimed;
	const uint64_t times_ns[] = { row->total_ns, timed ? row->total_ns / timed : 0, row->worst_ns };

	for (size_t i = 0; i < ARRAY_SIZE(times_ns); i++) {
		if (timed)
			buf_printf(out, " %5" PRIu64 ".%09" PRIu64, times_ns[i] / NS_PER_S, times_ns[i] % NS_PER_S);
		else
			buf_printf(out, " %15s", "-");
	}
	buf_printf(out, " %10" PRIu64 " %10" PRIu64 " %8" PRIu64 "  ", row->calls, row->errors, row->untimed);
	escape_terminal(out, row->name ? row->name : "(all)");
	buf_append(out, "\n", 1);
}

void summary_write_table(struct summary *summary, const struct read_stats *stats, struct buf *out)
{
	size_t count;
	const struct summary_row *rows = summary_finish(summary, &count);

	add_preface(summary, stats, out);
	for (size_t i = 0; i < count; i++)
		add_row(&rows[i], out);
	add_row(&summary->total, out);
}

static void add_counts(struct json *json, const struct summary_row *row)
{
	json_u64(json, "calls", row->calls);
	json_u64(json, "errors", row->errors);
	json_u64(json, "untimed", row->untimed);
	json_u64(json, "total_ns", row->total_ns);
	json_u64(json, "worst_ns", row->worst_ns);
}

void summary_write_json(struct summary *summary, const struct read_stats *stats, struct buf *out)
{
	size_t count;
	const struct summary_row *rows = summary_finish(summary, &count);
	struct json json = json_begin(out, JSON_ONE_LINE);

	read_stats_write_json(stats, &json);
	add_counts(&json, &summary->total);
	json_u64(&json, "left_out", summary->left_out);
	json.spacing.next = ",\n";

	struct json list = json_begin_array(&json, "syscalls", ROW_SPACING);
	for (size_t i = 0; i < count; i++) {
		struct json item = json_begin_object(&list, NULL, JSON_ONE_LINE);

		json_text(&item, "name", rows[i].name);
		add_counts(&item, &rows[i]);
		json_end(&item);
	}
	json_end(&list);
	json_end(&json);
	buf_append(out, "\n", 1);
}
