#include "fastread/select/moment.h"

#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_TEXT_BYTES 128
#define MAX_ZONE_HOURS 14
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* The parts of a calendar time may come in any order, but each only once. */
struct parser {
	const char *at;
	uint64_t now_ns;
	struct moment *moment;
	int hour, minute, second;
	uint64_t fraction_ns;
	bool has_time, has_weekday;
	char half_of_day; /* 'a', 'p' or 0 */
};

static bool take_text(const char **at, const char *text)
{
	const bool is_there = strncmp(*at, text, strlen(text)) == 0;

	*at += is_there ? strlen(text) : 0;
	return is_there;
}

/* Lower case, without quotes and outer blanks, and with the spaces and dashes of web pages as those of ASCII. */
static bool tidy(const char *text, char out[static MAX_TEXT_BYTES])
{
	size_t length = 0;

	while (*text && length + 1 < MAX_TEXT_BYTES) {
		char next = ' ';

		if (take_text(&text, "\u2212") || take_text(&text, "\u2013"))
			next = '-';
		else if (!take_text(&text, "\u00a0") && !take_text(&text, "\u202f") && !take_text(&text, "\ufeff"))
			next = (char)tolower((unsigned char)*text++);
		if (!isspace((unsigned char)next) && !strchr("\"'[]", next))
			out[length++] = next;
		else if (length && out[length - 1] != ' ')
			out[length++] = ' ';
	}
	out[length - (length && out[length - 1] == ' ')] = 0;
	return !*text;
}

static size_t count_digits(const char *at)
{
	return strspn(at, DIGITS);
}

/* Takes up to `most` digits, which is 9 at most. Returns -1 if there are fewer than `least`. */
static int take_number(const char **at, size_t least, size_t most)
{
	const size_t count = min_u64(count_digits(*at), most);
	int value = 0;

	for (size_t i = 0; i < count; i++)
		value = value * 10 + *(*at)++ - '0';
	return count < least ? -1 : value;
}

/* Logs put a point or a comma before it. */
static uint64_t take_fraction_ns(const char **at)
{
	uint64_t fraction_ns = 0;

	if ((**at != '.' && **at != ',') || !count_digits(*at + 1))
		return 0;
	++*at;
	for (uint64_t unit_ns = NS_PER_S / 10; isdigit((unsigned char)**at); unit_ns /= 10)
		fraction_ns += unit_ns * (uint64_t)(*(*at)++ - '0');
	return fraction_ns;
}

static bool set_once(int *field, int value)
{
	const bool is_first = !*field;

	*field = value;
	return is_first && value > 0;
}

static bool set_date(struct moment *moment, int year, int month, int day)
{
	return set_once(&moment->year, year) && set_once(&moment->month, month) && set_once(&moment->day, day);
}

/* 2026-03-01, 2026/3/1, or 20260301 if the separator is "". */
static bool take_date(struct parser *parser, const char *separator)
{
	const size_t least = *separator ? 1 : 2;
	const int year = take_number(&parser->at, 4, 4);
	const int month = take_text(&parser->at, separator) ? take_number(&parser->at, least, 2) : -1;
	const int day = take_text(&parser->at, separator) ? take_number(&parser->at, least, 2) : -1;

	return set_date(parser->moment, year, month, day);
}

/* 1.3.2026. With points, the day comes first in every country. */
static bool take_dotted_date(struct parser *parser)
{
	const int day = take_number(&parser->at, 1, 2);
	const int month = take_text(&parser->at, ".") ? take_number(&parser->at, 1, 2) : -1;
	const int year = take_text(&parser->at, ".") ? take_number(&parser->at, 4, 4) : -1;

	return set_date(parser->moment, year, month, day) && !count_digits(parser->at);
}

/* 10:12, 10:12:05.5, or 101205 if the separator is "". */
static bool take_time(struct parser *parser, const char *separator)
{
	if (parser->has_time)
		return false;
	parser->has_time = true;
	parser->hour = take_number(&parser->at, 1, 2);
	parser->minute = take_text(&parser->at, separator) ? take_number(&parser->at, 2, 2) : -1;
	if (*separator ? take_text(&parser->at, separator) : count_digits(parser->at)) {
		parser->second = take_number(&parser->at, 2, 2);
		parser->fraction_ns = take_fraction_ns(&parser->at);
	}
	return parser->hour >= 0 && parser->minute >= 0 && parser->second >= 0;
}

/* The stamp of a file's name, with or without its hundredths of a second. */
static bool take_stamp(struct parser *parser)
{
	if (!take_date(parser, "") || !take_time(parser, ""))
		return false;
	parser->fraction_ns += (uint64_t)take_number(&parser->at, 0, 2) * 10 * NS_PER_MS;
	return true;
}

/* The hour of "10 am", or the day of "Mar 1". */
static bool take_small_number(struct parser *parser)
{
	const int number = take_number(&parser->at, 1, 2);
	const char *after = parser->at + (*parser->at == ' ');

	if (parser->has_time || (!take_text(&after, "am") && !take_text(&after, "pm")))
		return set_once(&parser->moment->day, number);
	parser->hour = number;
	parser->has_time = true;
	return true;
}

static bool take_digits(struct parser *parser)
{
	const size_t count = count_digits(parser->at);
	const char next[] = { parser->at[count], 0 };

	if (*next == ':')
		return take_time(parser, next) && !count_digits(parser->at);
	if (count == 4 && *next && strchr("-/.", *next))
		return take_date(parser, next) && !count_digits(parser->at);
	if (count <= 2)
		return *next == '.' ? take_dotted_date(parser) : take_small_number(parser);
	if (count == 4 && !parser->moment->year)
		return set_once(&parser->moment->year, take_number(&parser->at, 4, 4));
	if ((count == 4 || count == 6) && parser->moment->year)
		return take_time(parser, "");
	if (count == 8)
		return take_date(parser, "");
	return (count == 12 || count == 14 || count == 16) && take_stamp(parser);
}

/* +01:00, -0500 or +1. It may follow "UTC" or "GMT". */
static bool take_offset(struct parser *parser)
{
	struct moment *moment = parser->moment;
	const int sign = *parser->at++ == '-' ? -1 : 1;
	const size_t count = count_digits(parser->at);
	const int hours = take_number(&parser->at, 1, 2);
	const int minutes = take_text(&parser->at, ":") || count == 4 ? take_number(&parser->at, 2, 2) : 0;

	if (!parser->has_time || moment->zone_seconds || hours < 0 || hours > MAX_ZONE_HOURS || minutes < 0 ||
	    minutes > 59 || count_digits(parser->at))
		return false;
	moment->has_zone = true;
	moment->zone_seconds = sign * (hours * 60 + minutes) * 60;
	return true;
}

static bool set_zone(struct moment *moment, int seconds)
{
	const bool is_first = !moment->has_zone;

	moment->has_zone = true;
	moment->zone_seconds = seconds;
	return is_first;
}

/* The names of other zones are not unique, so only this one's are known, in any season. */
static bool set_local_zone(struct parser *parser, const char *word)
{
	for (int64_t days = 0; days < 365; days += 91) {
		const struct tm local = local_time_at((int64_t)(parser->now_ns / NS_PER_S) + days * SECONDS_PER_DAY);

		if (local.tm_zone && strcasecmp(local.tm_zone, word) == 0)
			return set_zone(parser->moment, (int)local.tm_gmtoff);
	}
	return false;
}

static bool set_days_ago(struct parser *parser, int days)
{
	struct tm date = local_time_at((int64_t)(parser->now_ns / NS_PER_S));

	date.tm_mday -= days;
	gmtime_r(&(time_t){ timegm(&date) }, &date);
	return set_date(parser->moment, date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

/* The number, from 1, of the name that begins with a word of three letters or more; or 0. */
static int find_name(const char *const *names, size_t count, const char *word)
{
	for (size_t i = 0; i < count; i++) {
		if (strlen(word) >= 3 && strncmp(names[i], word, strlen(word)) == 0)
			return (int)i + 1;
	}
	return 0;
}

static bool take_word(struct parser *parser)
{
	static const char *const months[] = { "january", "february", "march",	  "april",   "may",	 "june",
					      "july",	 "august",   "september", "october", "november", "december" };
	static const char *const weekdays[] = { "monday", "tuesday",  "wednesday", "thursday",
						"friday", "saturday", "sunday" };
	char word[MAX_TEXT_BYTES] = "";
	const size_t length = strspn(parser->at, LETTERS);

	memcpy(word, parser->at, length);
	parser->at += length;

	const int month = find_name(months, ARRAY_SIZE(months), word);
	if (month)
		return set_once(&parser->moment->month, month);
	if (find_name(weekdays, ARRAY_SIZE(weekdays), word)) {
		parser->has_weekday = true;
		return true;
	}
	if (strcmp(word, "today") == 0 || strcmp(word, "yesterday") == 0)
		return set_days_ago(parser, *word == 'y');
	if (strcmp(word, "z") == 0 || strcmp(word, "utc") == 0 || strcmp(word, "gmt") == 0)
		return set_zone(parser->moment, 0);
	if (strcmp(word, "am") == 0 || strcmp(word, "pm") == 0) {
		const bool is_first = !parser->half_of_day;

		parser->half_of_day = *word;
		return is_first && parser->has_time;
	}
	return strcmp(word, "t") == 0 || strcmp(word, "at") == 0 || (length && set_local_zone(parser, word));
}

static bool take_parts(struct parser *parser)
{
	const struct moment *moment = parser->moment;
	bool is_sound = true;

	while (is_sound && *(parser->at += strspn(parser->at, " ,_"))) {
		if (count_digits(parser->at))
			is_sound = take_digits(parser);
		else
			is_sound = strchr("+-", *parser->at) ? take_offset(parser) : take_word(parser);
	}
	if (moment->month || moment->day)
		return is_sound && moment->month && moment->day;
	return is_sound && parser->has_time && !moment->year && !parser->has_weekday;
}

static int64_t day_of(int year, int month, int day)
{
	struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };

	return timegm(&date) / SECONDS_PER_DAY;
}

int64_t moment_day(const struct moment *moment)
{
	return day_of(moment->year, moment->month, moment->day);
}

bool moment_fits_day(const struct moment *moment, int64_t day)
{
	struct tm date;

	return !moment->month ||
	       (gmtime_r(&(time_t){ (time_t)(day * SECONDS_PER_DAY) }, &date) && date.tm_mon + 1 == moment->month &&
		date.tm_mday == moment->day && (!moment->year || date.tm_year + 1900 == moment->year));
}

static int finish_calendar(struct parser *parser, struct error *err)
{
	struct moment *moment = parser->moment;
	const int leap_year = 2000, year = moment->year ? moment->year : leap_year;
	const bool is_midnight = parser->hour == 24 && !parser->minute && !parser->second && !parser->fraction_ns;

	if (year < 1970 || year > MOMENT_LAST_YEAR)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "'%s' is not in the years from 1970 to %d",
				      moment->text, MOMENT_LAST_YEAR);
	if (!moment_fits_day(moment, day_of(year, moment->month, moment->day)))
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"'%s' names a day that does not exist; write year, month and day, as in 2026-03-01",
			moment->text);
	if ((parser->hour > (parser->half_of_day ? 12 : 23) && (parser->half_of_day || !is_midnight)) ||
	    parser->minute > 59 || parser->second > 60)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s' names a time of day that does not exist; write one from 00:00 to 24:00",
				      moment->text);
	if (parser->half_of_day)
		parser->hour = parser->hour % 12 + (parser->half_of_day == 'p' ? 12 : 0);
	moment->kind = MOMENT_CALENDAR;
	moment->time_of_day_ns =
		(uint64_t)((parser->hour * 60 + parser->minute) * 60 + parser->second) * NS_PER_S + parser->fraction_ns;
	return 0;
}

/* @1772356325.5; or without the @, in seconds or milliseconds, if it has the digits of our times. */
static bool parse_epoch(const char *at, uint64_t *out_ns)
{
	const bool is_marked = take_text(&at, "@");
	const size_t count = count_digits(at);
	const uint64_t value = strtoull(at, NULL, 10), unit_ns = count == 13 ? NS_PER_MS : NS_PER_S;

	if (!count || (!is_marked && (*at != '1' || (count != 10 && count != 13))) || value >= INT64_MAX / unit_ns)
		return false;
	at += count;
	*out_ns = value * unit_ns + (count == 13 ? 0 : take_fraction_ns(&at));
	return !*at;
}

/* now, end-5s, -5min, +30s, 5 min ago; and 5min, which is that too. */
static bool parse_relative(char *text, uint64_t now_ns, struct moment *out)
{
	const size_t length = strlen(text);
	const bool says_ago = length > 4 && strcmp(text + length - 4, " ago") == 0;
	const char *at = text;
	uint64_t distance_ns = 0;
	struct error unused;

	text[says_ago ? length - 4 : length] = 0;
	out->kind = take_text(&at, "start") ? MOMENT_FROM_START
		    : take_text(&at, "end") ? MOMENT_FROM_END
					    : MOMENT_EXACT;

	const bool has_origin = out->kind != MOMENT_EXACT || take_text(&at, "now");
	take_text(&at, " ");

	const bool is_later = take_text(&at, "+"), has_sign = is_later || take_text(&at, "-");
	if ((says_ago && (has_origin || has_sign)) || (has_origin && !has_sign && *at))
		return false;
	if ((has_sign || !has_origin) && units_parse_time(at, 0, &distance_ns, &unused) < 0)
		return false;
	out->kind = is_later && !has_origin ? MOMENT_FROM_SINCE : out->kind;
	out->shift_ns = is_later ? (int64_t)distance_ns : -(int64_t)distance_ns;
	out->date_ns = date_shift(now_ns, out->shift_ns);
	return has_origin || has_sign || distance_ns;
}

int moment_parse(const char *text, uint64_t now_ns, struct moment *out, struct error *err)
{
	char plain[MAX_TEXT_BYTES] = "";
	struct parser parser = { .at = plain, .now_ns = now_ns, .moment = out };
	const bool fits = tidy(text, plain);

	*out = (struct moment){ .kind = MOMENT_EXACT, .text = text };
	if (fits && parse_epoch(plain, &out->date_ns))
		return 0;
	if (fits && take_parts(&parser))
		return finish_calendar(&parser, err);
	*out = (struct moment){ .text = text };
	if (fits && parse_relative(plain, now_ns, out))
		return 0;
	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "'%.200s' is not a time; write one like 10:12:05, '2026-03-01 10:12', "
			      "2026-03-01T10:12:05+01:00, -5min or start+30s",
			      text);
}

static uint64_t date_of(int64_t seconds, uint64_t fraction_ns)
{
	return seconds < 0 ? 0 : min_u64((uint64_t)seconds, INT64_MAX / NS_PER_S - 1) * NS_PER_S + fraction_ns;
}

size_t moment_readings(const struct moment *moment, int64_t day, uint64_t out_ns[static 2])
{
	const int64_t wall = day * SECONDS_PER_DAY + (int64_t)(moment->time_of_day_ns / NS_PER_S);
	const uint64_t fraction_ns = moment->time_of_day_ns % NS_PER_S;

	if (moment->has_zone) {
		out_ns[0] = date_of(wall - moment->zone_seconds, fraction_ns);
		return 1;
	}

	const int64_t before = local_time_at(wall - SECONDS_PER_DAY).tm_gmtoff;
	const int64_t after = local_time_at(wall + SECONDS_PER_DAY).tm_gmtoff;
	const bool fits_before = local_time_at(wall - before).tm_gmtoff == before;
	const bool fits_after = after != before && local_time_at(wall - after).tm_gmtoff == after;
	size_t count = 0;

	if (fits_before || !fits_after)
		out_ns[count++] = date_of(wall - before, fraction_ns);
	if (fits_after)
		out_ns[count++] = date_of(wall - after, fraction_ns);
	return count;
}
