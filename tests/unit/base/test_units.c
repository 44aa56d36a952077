#include "base/text/units.h"
#include "base/time/clock.h"

#include <criterion/criterion.h>

struct reading {
	const char *text;
	uint64_t value;
};

struct refusal {
	const char *text;
	const char *words;
};

typedef int parser(const char *text, uint64_t *out, struct error *err);

static int parse_size(const char *text, uint64_t *out, struct error *err)
{
	return units_parse_size(text, 0, out, err);
}

static int parse_time(const char *text, uint64_t *out, struct error *err)
{
	return units_parse_time(text, 0, out, err);
}

static void expect_readings(parser *parse, const struct reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct error err = { 0 };
		uint64_t value = 7;

		cr_expect_eq(parse(readings[i].text, &value, &err), 0, "'%s': %s", readings[i].text, err.text);
		cr_expect_eq(value, readings[i].value, "'%s'", readings[i].text);
	}
}

static void expect_refusals(parser *parse, const struct refusal *refusals, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct error err = { 0 };
		uint64_t value = 7;

		cr_expect_lt(parse(refusals[i].text, &value, &err), 0, "'%s'", refusals[i].text);
		cr_expect_not_null(strstr(err.text, refusals[i].words), "'%s': %s", refusals[i].text, err.text);
		cr_expect_eq(value, 7);
	}
}

Test(units, sizes_as_typed)
{
	static const struct reading readings[] = {
		{ "512M", 512 * MIB },
		{ "512MB", 512 * MIB },
		{ "512MiB", 512 * MIB },
		{ " 512 mb\r\n", 512 * MIB },
		{ "512m", 512 * MIB },
		{ "512Mi", 512 * MIB },
		{ "1.5G", 1536 * MIB },
		{ "1,5G", 1536 * MIB },
		{ ".5k", 512 },
		{ "100B", 100 },
		{ "2T", 2048 * GIB },
		{ "0", 0 },
		{ "0.0001B", 1 },
		{ "1,000,000 bytes", 1000000 },
		{ "1_024K", MIB },
		{ "0,500K", 512 },
		{ "1,024.5K", MIB + 512 },
	};

	expect_readings(parse_size, readings, ARRAY_SIZE(readings));
}

Test(units, bad_sizes)
{
	static const struct refusal refusals[] = {
		{ "", "not a size" },	       { "M", "not a size" },	    { "-1M", "not a size" },
		{ "1X", "not a size" },	       { "1M2K", "not a size" },    { "1..5M", "not a size" },
		{ "10s", "not a size" },       { ",5M", "not a size" },	    { "100", "100B or 100M" },
		{ "1,500M", "1500 or 1.500" }, { "9999999T", "too large" }, { "99999999999999999999999B", "too large" },
	};

	expect_refusals(parse_size, refusals, ARRAY_SIZE(refusals));
}

Test(units, times_as_typed)
{
	static const struct reading readings[] = {
		{ "30s", 30 * NS_PER_S },
		{ "10min", 600 * NS_PER_S },
		{ "10m", 600 * NS_PER_S },
		{ "250ms", 250 * NS_PER_MS },
		{ "10 milliseconds", 10 * NS_PER_MS },
		{ "500µs", 500 * NS_PER_US },
		{ "500 μs", 500 * NS_PER_US },
		{ "0.1s", 100 * NS_PER_MS },
		{ "1h30m", 5400 * NS_PER_S },
		{ "1 hour 1 SEC", 3601 * NS_PER_S },
		{ "1.5d", 129600 * NS_PER_S },
		{ "5us", 5000 },
		{ "0", 0 },
	};
	static const struct refusal refusals[] = {
		{ "30", "30ms or 30s" },
		{ "1h30", "not a time" },
		{ "1G", "not a time" },
		{ "99999w", "too large" },
	};

	expect_readings(parse_time, readings, ARRAY_SIZE(readings));
	expect_refusals(parse_time, refusals, ARRAY_SIZE(refusals));
}

Test(units, counts_and_rates_are_whole)
{
	static const struct reading counts[] = { { "4000", 4000 }, { "4k", 4000 }, { "1.5M", 1500000 }, { "010", 10 } };
	static const struct reading rates[] = { { "99", 99 }, { "99Hz", 99 }, { "2.5 kHz", 2500 } };
	static const struct refusal refusals[] = {
		{ "1.5", "whole" },
		{ "1.0001k", "whole" },
		{ "10,000", "10000 or 10.000" },
		{ "0x10", "whole" },
	};

	expect_readings(units_parse_count, counts, ARRAY_SIZE(counts));
	expect_readings(units_parse_rate, rates, ARRAY_SIZE(rates));
	expect_refusals(units_parse_count, refusals, ARRAY_SIZE(refusals));
	expect_refusals(units_parse_rate, refusals, ARRAY_SIZE(refusals));
}

Test(units, a_point_before_three_digits_in_a_count_is_ambiguous)
{
	static const struct refusal refusals[] = { { "10.000", "10000 or 10.000" }, { "1.500", "1500 or 1.500" } };
	static const struct reading readings[] = { { "1.500k", 1500 } };

	expect_refusals(units_parse_count, refusals, ARRAY_SIZE(refusals));
	expect_readings(units_parse_count, readings, ARRAY_SIZE(readings));
}

Test(units, bare_numbers_take_the_given_unit)
{
	struct error err;
	uint64_t value;

	cr_assert_eq(units_parse_size("129", 4096, &value, &err), 0);
	cr_expect_eq(value, 129 * UINT64_C(4096));
	cr_assert_eq(units_parse_time("500", NS_PER_MS, &value, &err), 0);
	cr_expect_eq(value, 500 * NS_PER_MS);
}

Test(units, the_unit_tells_a_size_from_a_time)
{
	static const struct {
		const char *text;
		enum quantity kind;
		uint64_t value;
	} cases[] = {
		{ "1m", QUANTITY_TIME, 60 * NS_PER_S }, { "1M", QUANTITY_SIZE, MIB },
		{ "1mb", QUANTITY_SIZE, MIB },		{ "1MS", QUANTITY_TIME, NS_PER_MS },
		{ "1g", QUANTITY_SIZE, GIB },		{ "1Min", QUANTITY_TIME, 60 * NS_PER_S },
	};
	struct error err;
	enum quantity kind;
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(units_parse_size_or_time(cases[i].text, &kind, &value, &err), 0);
		cr_expect(kind == cases[i].kind && value == cases[i].value, "%s", cases[i].text);
	}
	cr_assert_lt(units_parse_size_or_time("30", &kind, &value, &err), 0);
	cr_expect_not_null(strstr(err.text, "30s (a time) or 30M (a size)"));
	cr_expect_lt(units_parse_size_or_time("soon", &kind, &value, &err), 0);
}

Test(units, sizes_for_people)
{
	static const struct reading readings[] = {
		{ "1023 B", 1023 },
		{ "1.5 KiB", 1536 },
		{ "1.0 MiB", MIB - 1 },
		{ "2048.0 TiB", 2 * MIB * GIB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		struct buf text = { 0 };

		units_format_size(&text, readings[i].value);
		cr_expect_str_eq(buf_text(&text), readings[i].text);
		buf_free(&text);
	}
}
