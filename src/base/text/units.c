#include "base/text/units.h"

#include "base/time/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#define BILLION UINT64_C(1000000000)
#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

struct unit {
	const char *names; /* separated by spaces; "" stands for the end of a list */
	uint64_t scale;
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },	{ "k kb ki kib", KIB },	       { "m mb mi mib", MIB },
	{ "g gb gi gib", GIB }, { "t tb ti tib", 1024 * GIB }, { "", 0 },
};

static const struct unit time_units[] = {
	{ "ns nsec nsecs nanosecond nanoseconds", 1 },
	{ "us usec usecs microsecond microseconds µs μs", NS_PER_US },
	{ "ms msec msecs millisecond milliseconds", NS_PER_MS },
	{ "s sec secs second seconds", NS_PER_S },
	{ "m min mins minute minutes", 60 * NS_PER_S },
	{ "h hr hrs hour hours", 3600 * NS_PER_S },
	{ "d day days", 86400 * NS_PER_S },
	{ "w week weeks", 604800 * NS_PER_S },
	{ "", 0 },
};

static const struct unit count_units[] = { { "k", 1000 }, { "m", 1000000 }, { "g", BILLION }, { "", 0 } };
static const struct unit rate_units[] = { { "hz", 1 }, { "k khz", 1000 }, { "m mhz", 1000000 }, { "", 0 } };

/* What is being read. */
struct measure {
	const struct unit *units;
	const char *noun;
	const char *examples;
	const char *small_unit, *large_unit; /* two readings of a bare number */
	bool adds_terms;		     /* 1h30m */
	bool whole;			     /* a fraction left over is an error */
};

static const struct measure sizes = { size_units, "size", "64K, 512MB or 1.5GiB", "B", "M", false, false };
static const struct measure times = { time_units, "time", "250ms, 30s or 10min", "ms", "s", true, false };
static const struct measure counts = { count_units, "whole number", "4000 or 4k", "", "", false, true };
static const struct measure rates = { rate_units, "whole rate", "99, 99Hz or 25kHz", "", "", false, true };

/* A number and the word after it. */
struct term {
	uint64_t whole; /* above UNITS_MAX if it is too large */
	uint64_t billionths;
	const char *digits; /* the number as it was written */
	int digits_length;
	bool ambiguous; /* its only comma could separate thousands or start a fraction */
	const char *unit;
	size_t unit_length;
};

static uint64_t multiply_add(uint64_t value, uint64_t factor, uint64_t addend)
{
	uint64_t result;

	if (__builtin_mul_overflow(value, factor, &result) || __builtin_add_overflow(result, addend, &result))
		return UINT64_MAX;
	return result;
}

static const char *take_digits(const char *at, uint64_t *value)
{
	for (; isdigit((unsigned char)*at); at++)
		*value = multiply_add(*value, 10, (uint64_t)(*at - '0'));
	return at;
}

static const char *take_fraction(const char *at, uint64_t *billionths)
{
	for (uint64_t place = BILLION / 10; isdigit((unsigned char)*at); at++, place /= 10)
		*billionths += place * (uint64_t)(*at - '0');
	return at;
}

static bool starts_group(const char *at)
{
	return (*at == ',' || *at == '_') && strspn(at + 1, DIGITS) == 3;
}

/* Reads a term and the blanks around it. Returns where it ends, or NULL if there is no number. */
static const char *take_term(const char *at, struct term *term)
{
	size_t commas = 0;

	*term = (struct term){ .digits = at + strspn(at, BLANKS) };
	at = take_digits(term->digits, &term->whole);
	if (term->whole > 0 && term->whole < 1000)
		for (; starts_group(at); at = take_digits(at + 1, &term->whole))
			commas += *at == ',';
	term->ambiguous = commas == 1;
	if ((*at == '.' || (*at == ',' && !commas && at != term->digits)) && isdigit((unsigned char)at[1])) {
		term->ambiguous = false;
		at = take_fraction(at + 1, &term->billionths);
	}
	if (at == term->digits)
		return NULL;
	term->digits_length = (int)(at - term->digits);
	term->unit = at + strspn(at, BLANKS);
	for (at = term->unit; isalpha((unsigned char)*at) || (unsigned char)*at > 0x7f; at++)
		term->unit_length++;
	return at + strspn(at, BLANKS);
}

/* Returns 0 for a unit that is not in the list. */
static uint64_t find_scale(const struct unit *units, const struct term *term)
{
	for (const struct unit *unit = units; unit->scale; unit++) {
		for (const char *name = unit->names; *name; name += strspn(name, " ")) {
			const size_t length = strcspn(name, " ");

			if (length == term->unit_length && strncasecmp(name, term->unit, length) == 0)
				return unit->scale;
			name += length;
		}
	}
	return 0;
}

/* Rounds up, so that only zero comes out as zero, which often means "no limit". */
static uint64_t scale_term(const struct term *term, uint64_t scale)
{
	const uint64_t fraction =
		scale / BILLION * term->billionths + (scale % BILLION * term->billionths + BILLION - 1) / BILLION;

	return multiply_add(term->whole, scale, fraction);
}

static int refuse_text(const struct measure *measure, const char *text, struct error *err)
{
	return error_set_kind(err, ERROR_USAGE, -EINVAL, "'%s' is not a %s; write one like %s", text, measure->noun,
			      measure->examples);
}

static int refuse_separator(const struct term *term, struct error *err)
{
	const uint64_t number = term->ambiguous ? term->whole : term->whole * 1000 + term->billionths / 1000000;

	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "'%.*s' could mean %" PRIu64 " or %" PRIu64 ".%03" PRIu64 "; write the one that you mean",
			      term->digits_length, term->digits, number, number / 1000, number % 1000);
}

static int refuse_bare(const struct term *term, const char *one, const char *other, struct error *err)
{
	const int length = term->digits_length;

	return error_set_kind(err, ERROR_USAGE, -EINVAL, "'%.*s' could mean %.*s%s or %.*s%s; add the unit", length,
			      term->digits, length, term->digits, one, length, term->digits, other);
}

/* Nobody writes a count of ten as 10.000, but in much of the world that is ten thousand. */
static bool is_grouped_by_point(const struct term *term)
{
	const size_t whole_digits = strspn(term->digits, DIGITS);

	return term->unit_length == 0 && term->whole > 0 && term->whole < 1000 && term->digits[whole_digits] == '.' &&
	       (size_t)term->digits_length == whole_digits + 4;
}

static bool is_zero(const struct term *term)
{
	return term->whole == 0 && term->billionths == 0;
}

static int parse(const struct measure *measure, const char *text, uint64_t bare_scale, uint64_t *out, struct error *err)
{
	const char *at = text;
	uint64_t total = 0;

	do {
		const bool first = at == text;
		struct term term;

		at = take_term(at, &term);
		if (!at || (*at && !measure->adds_terms))
			return refuse_text(measure, text, err);
		if (term.ambiguous || (measure->whole && is_grouped_by_point(&term)))
			return refuse_separator(&term, err);

		const bool bare = term.unit_length == 0 && first && !*at;
		if (bare && !bare_scale && !is_zero(&term))
			return refuse_bare(&term, measure->small_unit, measure->large_unit, err);

		const uint64_t scale = bare ? max_u64(bare_scale, 1) : find_scale(measure->units, &term);
		if (!scale || (measure->whole && scale * term.billionths % BILLION))
			return refuse_text(measure, text, err);
		total = multiply_add(total, 1, scale_term(&term, scale));
	} while (*at);

	if (total > UNITS_MAX)
		return error_set_kind(err, ERROR_BAD_VALUE, -ERANGE, "'%s' is too large; write a %s like %s", text,
				      measure->noun, measure->examples);
	*out = total;
	return 0;
}

int units_parse_size(const char *text, uint64_t bare_bytes, uint64_t *out_bytes, struct error *err)
{
	return parse(&sizes, text, bare_bytes, out_bytes, err);
}

int units_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns, struct error *err)
{
	return parse(&times, text, bare_ns, out_ns, err);
}

int units_parse_count(const char *text, uint64_t *out, struct error *err)
{
	return parse(&counts, text, 1, out, err);
}

int units_parse_rate(const char *text, uint64_t *out_hz, struct error *err)
{
	return parse(&rates, text, 1, out_hz, err);
}

int units_parse_size_or_time(const char *text, enum quantity *kind, uint64_t *out, struct error *err)
{
	struct term term;
	const char *end = take_term(text, &term);

	if (end && !*end && term.unit_length == 0)
		return refuse_bare(&term, "s (a time)", "M (a size)", err);
	if (end && find_scale(size_units, &term) && !(term.unit_length == 1 && term.unit[0] == 'm')) {
		*kind = QUANTITY_SIZE;
		return units_parse_size(text, 0, out, err);
	}
	if (end && find_scale(time_units, &term)) {
		*kind = QUANTITY_TIME;
		return units_parse_time(text, 0, out, err);
	}
	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "'%s' is neither a size nor a time; write one like 100M or 30s", text);
}

void units_format_size(struct buf *out, uint64_t bytes)
{
	static const char *const names[] = { "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes / 1024;
	size_t index = 0;

	if (bytes < KIB) {
		buf_printf(out, "%" PRIu64 " B", bytes);
		return;
	}
	for (; value >= 1023.95 && index + 1 < ARRAY_SIZE(names); index++)
		value /= 1024;
	buf_printf(out, "%.1f %s", value, names[index]);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
