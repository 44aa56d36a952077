#include "fastread/select/date_window.h"

#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <errno.h>

#define NS_PER_DAY (SECONDS_PER_DAY * NS_PER_S)
#define NEAR_NS (3600 * NS_PER_S) /* --since 10:00 may well mean a run that began at 10:02 */
#define NEAR_MIDNIGHT_NS (3 * NEAR_NS)
#define DAYS_IN_YEAR 366

/* How well a reading suits the recordings, from the worst. Two of the best rank are ambiguous, unless it is the first.
 */
enum rank {
	RANK_OUTSIDE, /* the nearest wins */
	RANK_BETWEEN_FILES,
	RANK_COVERED,
};

struct choice {
	const struct covered *covered;
	struct time_window whole;
	const struct moment *end; /* if not NULL, a reading is ranked as the start of a window that ends there */

	size_t count; /* of the readings that have the best rank */
	enum rank rank;
	uint64_t dates_ns[2], distance_ns;
};

int date_window_parse(struct date_window *window, const char *since, const char *until, uint64_t now_ns,
		      struct error *err)
{
	*window = (struct date_window){ .is_set = since || until,
					.is_placed = !since && !until,
					.dates.until_ns = TIME_NEVER };
	if ((since && moment_parse(since, now_ns, &window->since, err) < 0) ||
	    (until && moment_parse(until, now_ns, &window->until, err) < 0))
		return err->code;
	if (window->since.kind == MOMENT_FROM_SINCE)
		window->since.kind = MOMENT_FROM_START;
	if (window->until.kind == MOMENT_FROM_SINCE && !since)
		window->until.kind = MOMENT_FROM_START;
	return 0;
}

static bool is_wall_clock(const struct moment *moment)
{
	return moment->kind == MOMENT_EXACT || moment->kind == MOMENT_CALENDAR;
}

static bool is_time_of_day(const struct moment *moment)
{
	return moment->kind == MOMENT_CALENDAR && !moment->month;
}

bool date_window_needs_dates(const struct date_window *window)
{
	return is_wall_clock(&window->since) || is_wall_clock(&window->until);
}

static bool needs_limits(const struct moment *moment)
{
	return moment->kind == MOMENT_FROM_START || moment->kind == MOMENT_FROM_END ||
	       (moment->kind == MOMENT_CALENDAR && (!moment->year || !moment->has_zone));
}

bool date_window_needs_limits(const struct date_window *window)
{
	return needs_limits(&window->since) || needs_limits(&window->until);
}

struct time_window covered_whole(const struct covered *covered)
{
	struct time_window whole = covered->parts[0];

	for (size_t i = 1; i < covered->count; i++) {
		whole.since_ns = min_u64(whole.since_ns, covered->parts[i].since_ns);
		whole.until_ns = max_u64(whole.until_ns, covered->parts[i].until_ns);
	}
	return whole;
}

/* The day on which a time of day first comes after a date; or with a step of -1, last comes before it. */
static int64_t day_next_to(const struct moment *moment, uint64_t date_ns, int64_t step)
{
	const int64_t middle = date_local_day(date_ns);
	int64_t day = middle - 2 * step;

	for (uint64_t readings_ns[2]; day != middle + 2 * step; day += step) {
		const size_t count = moment_readings(moment, day, readings_ns);

		if (step > 0 ? readings_ns[count - 1] > date_ns : readings_ns[0] < date_ns)
			break;
	}
	return day;
}

/* The earliest end of a window from since_ns, for an end that is a length or a time of day. */
static uint64_t end_after(const struct moment *end, uint64_t since_ns)
{
	uint64_t readings_ns[2];

	if (end->kind == MOMENT_FROM_SINCE)
		return date_shift(since_ns, end->shift_ns);

	const size_t count = moment_readings(end, day_next_to(end, since_ns, 1), readings_ns);
	return readings_ns[readings_ns[0] > since_ns ? 0 : count - 1];
}

static enum rank rank_of(const struct choice *choice, struct time_window reading)
{
	if (!time_windows_overlap(reading, choice->whole))
		return RANK_OUTSIDE;
	if (!choice->end)
		reading = (struct time_window){ sub_or_zero(reading.since_ns, NEAR_NS), reading.until_ns + NEAR_NS };
	for (size_t i = 0; i < choice->covered->count; i++) {
		if (time_windows_overlap(reading, choice->covered->parts[i]))
			return RANK_COVERED;
	}
	return choice->end ? RANK_OUTSIDE : RANK_BETWEEN_FILES;
}

/* For a recording at 03:00, 23:00 is that day's and not the evening before. At 00:05, it is the evening before. */
static uint64_t distance_of(const struct choice *choice, struct time_window reading)
{
	const struct time_window whole = choice->whole;
	const uint64_t distance_ns =
		max_u64(sub_or_zero(whole.since_ns, reading.until_ns), sub_or_zero(reading.since_ns, whole.until_ns));
	const int64_t day = date_local_day(reading.since_ns);
	const bool is_other_day = day < date_local_day(whole.since_ns) || day > date_local_day(whole.until_ns);

	return distance_ns +
	       (is_other_day && distance_ns > NEAR_MIDNIGHT_NS && !choice->covered->lacks_end ? NS_PER_DAY : 0);
}

static void consider(struct choice *choice, uint64_t date_ns)
{
	const struct time_window reading = { date_ns, choice->end ? end_after(choice->end, date_ns) : date_ns + 1 };
	const enum rank rank = rank_of(choice, reading);
	const uint64_t distance_ns = distance_of(choice, reading);

	if (choice->count && rank == choice->rank && rank != RANK_OUTSIDE) {
		choice->dates_ns[1] = date_ns;
		choice->count++;
	} else if (!choice->count || rank > choice->rank ||
		   (rank == choice->rank && distance_ns < choice->distance_ns)) {
		choice->count = 1;
		choice->rank = rank;
		choice->dates_ns[0] = date_ns;
		choice->distance_ns = distance_ns;
	}
}

/* Considers the readings of these days that lie within the bounds. */
static void consider_days(struct choice *choice, const struct moment *moment, int64_t first, int64_t last,
			  struct time_window bounds)
{
	for (int64_t day = first; day <= last; day++) {
		uint64_t readings_ns[2];
		const size_t count = moment_fits_day(moment, day) ? moment_readings(moment, day, readings_ns) : 0;

		for (size_t i = 0; i < count; i++) {
			if (readings_ns[i] >= bounds.since_ns && readings_ns[i] < bounds.until_ns)
				consider(choice, readings_ns[i]);
		}
	}
}

static void consider_all(struct choice *choice, const struct moment *moment)
{
	const struct time_window always = { 0, TIME_NEVER };
	const int64_t margin = moment->month ? 4 * DAYS_IN_YEAR : 2; /* 29 February is rare */

	if (moment->year)
		consider_days(choice, moment, moment_day(moment), moment_day(moment), always);
	else
		consider_days(choice, moment, date_local_day(choice->whole.since_ns) - margin,
			      date_local_day(choice->whole.until_ns) + margin, always);
}

static unsigned int decimals_of(uint64_t date_ns)
{
	unsigned int decimals = 9;

	for (; decimals && date_ns % 10 == 0; date_ns /= 10)
		decimals--;
	return decimals;
}

static int take_choice(const struct choice *choice, const struct moment *moment, uint64_t *out_ns, struct error *err)
{
	struct buf readings = { 0 };

	*out_ns = choice->dates_ns[0];
	if (choice->count <= 1)
		return 0;
	date_format_iso(&readings, choice->dates_ns[0], decimals_of(choice->dates_ns[0]));
	buf_printf(&readings, choice->count > 2 ? ", " : " or ");
	date_format_iso(&readings, choice->dates_ns[1], decimals_of(choice->dates_ns[1]));
	error_set_kind(err, ERROR_USAGE, -EINVAL,
		       "in these recordings, '%s' could mean %s%s; write the one that you mean", moment->text,
		       buf_text(&readings), choice->count > 2 ? " or a day in between" : "");
	buf_free(&readings);
	return err->code;
}

/* Without regard to the other end of the window. An absent moment leaves *out_ns as it is. */
static int place_alone(struct choice choice, const struct moment *moment, uint64_t *out_ns, struct error *err)
{
	if (moment->kind == MOMENT_FROM_END && choice.covered->lacks_end)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s' counts from the end, which a pipe does not tell in advance; "
				      "save the recording to a file first",
				      moment->text);
	if (moment->kind == MOMENT_CALENDAR) {
		consider_all(&choice, moment);
		return take_choice(&choice, moment, out_ns, err);
	}
	if (moment->kind == MOMENT_EXACT)
		*out_ns = moment->date_ns;
	else if (moment->kind == MOMENT_FROM_START)
		*out_ns = date_shift(choice.whole.since_ns, moment->shift_ns);
	else if (moment->kind == MOMENT_FROM_END)
		*out_ns = date_shift(choice.whole.until_ns, moment->shift_ns);
	return 0;
}

/* A time of day, as the next after the other end of the window; or with a step of -1, as the last before it. */
static int place_next_to(struct choice choice, const struct moment *moment, uint64_t other_ns, int64_t step,
			 uint64_t *out_ns, struct error *err)
{
	const int64_t day = day_next_to(moment, other_ns, step);

	consider_days(&choice, moment, day, day,
		      step > 0 ? (struct time_window){ other_ns + 1, TIME_NEVER }
			       : (struct time_window){ 0, other_ns });
	return take_choice(&choice, moment, out_ns, err);
}

static int place_ends(struct date_window *window, const struct covered *covered, struct error *err)
{
	const struct moment *since = &window->since, *until = &window->until;
	const struct choice alone = { .covered = covered, .whole = covered_whole(covered) };
	const bool until_follows =
		until->kind == MOMENT_FROM_SINCE || (is_time_of_day(until) && since->kind == MOMENT_CALENDAR);
	struct time_window *dates = &window->dates;
	struct choice as_start = alone;

	if (!until_follows && place_alone(alone, until, &dates->until_ns, err) < 0)
		return err->code;
	if (!until_follows && is_time_of_day(since) && until->kind == MOMENT_CALENDAR)
		return place_next_to(alone, since, dates->until_ns, -1, &dates->since_ns, err);
	as_start.end = until_follows ? until : NULL;
	if (place_alone(as_start, since, &dates->since_ns, err) < 0)
		return err->code;
	if (until_follows && is_time_of_day(until))
		return place_next_to(alone, until, dates->since_ns, 1, &dates->until_ns, err);
	if (until_follows)
		dates->until_ns = end_after(until, dates->since_ns);
	return 0;
}

/* From 10:13 until 10:12 is a slip, and not a window of nearly a day. */
static bool ends_just_before_start(const struct moment *since, const struct moment *until)
{
	return is_time_of_day(since) && is_time_of_day(until) && since->zone_seconds == until->zone_seconds &&
	       until->time_of_day_ns <= since->time_of_day_ns &&
	       since->time_of_day_ns - until->time_of_day_ns < NEAR_NS;
}

int date_window_place(struct date_window *window, const struct covered *covered, struct error *err)
{
	const bool is_slip = ends_just_before_start(&window->since, &window->until);

	if (!is_slip && place_ends(window, covered, err) < 0)
		return err->code;
	if (is_slip || (window->since.text && window->until.text && window->dates.since_ns >= window->dates.until_ns))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the window from '%s' until '%s' is empty; give an end that is after its start, "
				      "or a length such as +1min",
				      window->since.text, window->until.text);
	window->is_placed = true;
	return 0;
}
