/*
 * stamp.h - the YYYYMMDDhhmmssCC at the end of a finished file's name.
 *
 * As a number, a stamp is a local time in hundredths of a second since 1970. Numbers and texts sort alike. 0 is none.
 */
#ifndef FASTREC_IO_WRITE_PATH_STAMP_H
#define FASTREC_IO_WRITE_PATH_STAMP_H

#include <stdint.h>

#define STAMP_LENGTH 16

/* time_ns is on CLOCK_REALTIME. */
uint64_t stamp_of_time(uint64_t time_ns);

void stamp_format(uint64_t stamp, char text[static STAMP_LENGTH + 1]);

/* 0 unless text is exactly what stamp_format() writes, for a year that leaves room for later stamps. */
uint64_t stamp_parse(const char *text);

/* Compares two uint64_t, or structures that start with one, for qsort() and bsearch(). */
int stamp_compare(const void *one, const void *other);

#endif
