/*
 * printer.h - results on standard output; messages and progress on standard error.
 */
#ifndef FASTREAD_CLI_PRINTER_H
#define FASTREAD_CLI_PRINTER_H

#include "base/container/buf.h"
#include "base/error.h"

/* Zeroed memory is ready for use. */
struct printer {
	struct buf out;	   /* results not yet written */
	struct buf errors; /* lines that wait for printer_finish() */
	bool failed;
	bool is_misused; /* the failure is of the command line */
	int write_error; /* a negative errno; once set, results are discarded */
	bool progress_off, progress_shown;
	uint64_t next_progress_ns;
};

/* Writes all of `out`. */
void printer_flush(struct printer *printer);

/* Writes `out` if it has grown large. Returns false once a write or an allocation has failed. */
bool printer_drain(struct printer *printer);

/* Both escape the whole text. An error makes the run fail, and is printed after the results that led up to it. */
void printer_warn(struct printer *printer, const char *format, ...) PRINTF_LIKE(2, 3);
void printer_error(struct printer *printer, const char *format, ...) PRINTF_LIKE(2, 3);
void printer_no_memory(struct printer *printer);

/* Passes notes to printer_warn(). */
struct notifier printer_notifier(struct printer *printer);

/* Shows how far the reading has got, if that takes long and there is a terminal. total_bytes is 0 if unknown. */
void printer_progress(struct printer *printer, uint64_t records, uint64_t done_bytes, uint64_t total_bytes);

/* Writes what is left and frees everything. Returns false if the run failed. */
bool printer_finish(struct printer *printer);

#endif
