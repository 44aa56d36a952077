#include "profile/table.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "profile/columns.h"

#include <inttypes.h>

#define LINES_BESIDE_ROWS 4 /* an empty one, the event, the headings, and the count of the rest */
#define SAMPLES_WIDTH 11

void table_write_event(const struct profile_event *event, struct buf *out)
{
	buf_printf(out, "\n# Event: ");
	escape_terminal(out, event->name);
	buf_printf(out, ", %" PRIu64 " sample%s", event->samples, plural(event->samples));
	if (event->is_wait)
		buf_printf(out, ", %s of waiting", amount_of_time((double)event->period).text);
	buf_printf(out, "\n");
}

size_t table_write_headings(const struct profile_event *event, bool with_self, bool with_samples, struct buf *out)
{
	const size_t start = out->size;

	buf_printf(out, "%s%s%s", with_self ? "# Children     Self" : "#  Share", with_samples ? "    Samples" : "",
		   event->is_wait ? "      Time" : "");
	return out->size - start;
}

size_t table_write_numbers(const struct profile_event *event, struct weight total, const struct weight *self,
			   bool with_samples, struct buf *out)
{
	const size_t start = out->size;

	buf_printf(out, "%*.2f%%", self ? 9 : 7, 100 * weight_share(total, event));
	if (self)
		buf_printf(out, " %7.2f%%", 100 * weight_share(*self, event));
	if (with_samples)
		buf_printf(out, " %*" PRIu64, SAMPLES_WIDTH - 1, total.samples);
	if (event->is_wait)
		buf_printf(out, " %9s", amount_of_time((double)total.period).text);
	return out->size - start;
}

static void write_heading(const struct profile_event *event, struct weight idle, const struct screen *screen,
			  struct buf *out)
{
	const size_t start = out->size;

	table_write_event(event, out);
	if (idle.samples)
		buf_printf(out, "# Idle: %.2f%%, not listed; --no-idle gives shares of the rest\n",
			   100 * weight_share(idle, event));
	screen_wrap(screen, out, start);
}

static size_t rows_for_each_event(const struct rows *rows, const struct screen *screen, const struct buf *before)
{
	size_t events = 0;
	bool has_idle_line = false;

	for (size_t at = 0; at < rows->count; at = rows_end_of_event(rows, at)) {
		events++;
		has_idle_line |= rows->idle[rows->list[at].thread.event].samples > 0;
	}
	return screen_rows(screen, before, events, LINES_BESIDE_ROWS + has_idle_line);
}

void table_write(const struct profile *profile, const struct rows *rows, const struct screen *screen,
		 const struct profile_output *output)
{
	struct buf *out = output->text;
	const size_t limit = rows_for_each_event(rows, screen, out);
	const bool with_self = rows->grouping->with_children;
	struct columns measured = { .keys = rows->grouping->keys, .screen = screen };

	for (size_t at = 0, end; at < rows->count; at = end) {
		end = rows_end_of_event(rows, at);
		for (size_t i = at; i < end && i - at < limit; i++)
			columns_measure(&measured, &rows->list[i], out);
	}
	for (size_t at = 0, end; at < rows->count && output->drain(output->context); at = end) {
		const uint32_t number = rows->list[at].thread.event;
		const struct profile_event *event = &profile->events[number];
		struct columns columns = measured;

		end = rows_end_of_event(rows, at);
		write_heading(event, rows->idle[number], screen, out);

		const size_t taken = table_write_headings(event, with_self, false, out);
		const bool with_samples = columns_fit(&columns, taken, SAMPLES_WIDTH);
		buf_truncate(out, out->size - taken);
		table_write_headings(event, with_self, with_samples, out);
		columns_write(&columns, NULL, out);
		for (size_t i = at; i < end && i - at < limit && output->drain(output->context); i++) {
			table_write_numbers(event, rows->list[i].total, with_self ? &rows->list[i].self : NULL,
					    with_samples, out);
			columns_write(&columns, &rows->list[i], out);
		}
		screen_write_rest(screen, sub_or_zero(end - at, limit), out);
	}
}
