#include "profile/change_table.h"

#include "base/text/escape.h"
#include "profile/columns.h"

#include <math.h>

#define LINES_BESIDE_ROWS 5 /* an empty one, the event, the total, the headings, and the count of the rest */
#define SHARE_HEADINGS "  Share A  Share B"

static struct amount amount_of(const struct profile_event *event, double value)
{
	return event->counts_ns ? amount_of_time(value) : amount_of_count(value);
}

static void write_total(const struct profile *profile, const struct changes *changes, const struct pair *pair,
			struct buf *out)
{
	const struct profile_event *event = &profile->events[pair->a];
	const double a = changes_total(changes, profile, pair, SIDE_A),
		     b = changes_total(changes, profile, pair, SIDE_B);

	if (pair->basis == BASIS_SHARE) {
		buf_printf(out, "# Total: the two cannot be compared, so changes are those of the shares\n");
		return;
	}
	buf_printf(out, "# Total: from %s to %s", amount_of(event, a).text, amount_of(event, b).text);
	if (a > 0)
		buf_printf(out, " (%+.1f%%)", 100 * (b - a) / a);
	buf_printf(out, " %s\n", pair->basis == BASIS_TOTAL ? "for the whole command" : "per second of recording");
}

static bool has_idle_time(const struct changes *changes, const struct pair *pair)
{
	return changes->rows->idle[pair->a].samples || changes->rows->idle[pair->b].samples;
}

static void write_heading(const struct profile *profile, const struct changes *changes, const struct pair *pair,
			  const struct screen *screen, struct buf *out)
{
	const struct profile_event *a = &profile->events[pair->a], *b = &profile->events[pair->b];
	const size_t start = out->size;

	buf_printf(out, "\n# Event: ");
	escape_terminal(out, a->name);
	if (strcmp(a->name, b->name) != 0) {
		buf_printf(out, " in A, ");
		escape_terminal(out, b->name);
		buf_printf(out, " in B");
	}
	buf_printf(out, "%s\n", changes->rows->grouping->with_children ? ", with children" : "");
	write_total(profile, changes, pair, out);
	if (has_idle_time(changes, pair))
		buf_printf(out, "# Idle: %.2f%% of A and %.2f%% of B, not listed and not in the total\n",
			   100 * weight_share(changes->rows->idle[pair->a], a),
			   100 * weight_share(changes->rows->idle[pair->b], b));
	screen_wrap(screen, out, start);
}

/* Fits the columns beside them. Returns whether there is room for the shares. */
static bool write_headings(const struct pair *pair, struct columns *columns, struct buf *out)
{
	static const char *const headings[] = { [BASIS_PER_SECOND] = "# Change/s      A/s      B/s",
						[BASIS_TOTAL] = "#   Change        A        B",
						[BASIS_SHARE] = ("#   Change" SHARE_HEADINGS) };
	const char *optional = pair->basis == BASIS_SHARE ? "" : SHARE_HEADINGS;
	const bool has_room = columns_fit(columns, strlen(headings[pair->basis]), strlen(optional));

	buf_printf(out, "%s%s", headings[pair->basis], has_room ? optional : "");
	columns_write(columns, NULL, out);
	return has_room || pair->basis == BASIS_SHARE;
}

static void write_numbers(const struct profile *profile, const struct pair *pair, const struct change *change,
			  bool with_shares, struct buf *out)
{
	const struct profile_event *a = &profile->events[pair->a], *b = &profile->events[pair->b];
	const double difference = change_of(change);

	if (pair->basis == BASIS_SHARE) {
		buf_printf(out, "%+9.2f%%", 100 * difference);
	} else {
		const struct amount size = amount_of(a, fabs(difference));

		buf_printf(out, "%*s%s %8s %8s", (int)sub_or_zero(10, strlen(size.text)),
			   difference > 0   ? "+"
			   : difference < 0 ? "-"
					    : "",
			   size.text, amount_of(a, change->values[SIDE_A]).text,
			   amount_of(a, change->values[SIDE_B]).text);
	}
	if (with_shares)
		buf_printf(out, " %7.2f%% %7.2f%%", 100 * weight_share(change->weights[SIDE_A], a),
			   100 * weight_share(change->weights[SIDE_B], b));
}

void change_table_write(const struct profile *profile, const struct changes *changes, const struct screen *screen,
			const struct profile_output *output)
{
	struct buf *out = output->text;
	bool has_idle_line = false;

	for (size_t i = 0; i < changes->pairs.count; i++)
		has_idle_line |= has_idle_time(changes, &changes->pairs.list[i]);

	const size_t limit = screen_rows(screen, out, changes->pairs.count, LINES_BESIDE_ROWS + has_idle_line);
	for (size_t at = 0, end; at < changes->count && output->drain(output->context); at = end) {
		const struct pair *pair = &changes->pairs.list[changes->list[at].row.thread.event];
		struct columns columns = { .keys = changes->rows->grouping->keys, .screen = screen };

		end = changes_end_of_pair(changes, at);
		for (size_t i = at; i < end && i - at < limit; i++)
			columns_measure(&columns, &changes->list[i].row, out);
		write_heading(profile, changes, pair, screen, out);

		const bool with_shares = write_headings(pair, &columns, out);
		for (size_t i = at; i < end && i - at < limit && output->drain(output->context); i++) {
			write_numbers(profile, pair, &changes->list[i], with_shares, out);
			columns_write(&columns, &changes->list[i].row, out);
		}
		screen_write_rest(screen, sub_or_zero(end - at, limit), out);
	}
}
