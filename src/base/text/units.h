/*
 * units.h - sizes, times and counts as people type them.
 *
 * A number may have a fraction (1.5 or 1,5) or groups of three digits (1,000,000 or 1_000). Blanks may stand around it
 * and before its unit, whose case does not matter. "1,500" could be either form, and is refused with both readings.
 * Text that does not parse is ERROR_USAGE; a value above UNITS_MAX is ERROR_BAD_VALUE. *out changes only on success.
 */
#ifndef FASTREC_BASE_TEXT_UNITS_H
#define FASTREC_BASE_TEXT_UNITS_H

#include "base/container/buf.h"
#include "base/error.h"

/* Small enough to add two values, or one to a clock reading. */
#define UNITS_MAX (UINT64_MAX / 2)

/* 512M, 512MB, 512MiB (all powers of 1024), 1.5G. A bare number counts in bare_bytes; if that is 0 it must be 0. */
int units_parse_size(const char *text, uint64_t bare_bytes, uint64_t *out_bytes, struct error *err);

/* 250ms, 30s, 10min, 1h30m, 2 days. A bare number counts in bare_ns; if that is 0 it must be 0. */
int units_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns, struct error *err);

/* A whole number: 4000, 4k, 1.5M (powers of 1000). */
int units_parse_count(const char *text, uint64_t *out, struct error *err);

/* A count that may end in Hz: 99, 99Hz, 25kHz. */
int units_parse_rate(const char *text, uint64_t *out_hz, struct error *err);

enum quantity {
	QUANTITY_SIZE,
	QUANTITY_TIME,
};

/* Either, told apart by the unit. As in perf, a lone m is minutes and a lone M is mebibytes. */
int units_parse_size_or_time(const char *text, enum quantity *kind, uint64_t *out, struct error *err);

/* Appends a size for people to read: "512 B", "1.5 MiB". */
void units_format_size(struct buf *out, uint64_t bytes);

/* "s", unless count is 1. */
const char *plural(uint64_t count);

#endif
