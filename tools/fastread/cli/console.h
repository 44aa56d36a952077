/*
 * console.h - results on standard output; messages and progress on standard error.
 */
#ifndef FASTREAD_CLI_CONSOLE_H
#define FASTREAD_CLI_CONSOLE_H

#include "base/container/buf.h"

/* Zeroed memory is ready for use. */
struct console {
	struct buf out;	   /* results not yet written */
	struct buf errors; /* lines that wait for console_finish() */
	bool failed;
	int write_error; /* a negative errno; once set, results are discarded */
	bool progress_off, progress_shown;
	uint64_t next_progress_ns;
};

/* Writes all of `out`. */
void console_flush(struct console *console);

/* Writes `out` if it has grown large. Returns false once there is no use in producing more. */
bool console_drain(struct console *console);

/* Both escape the whole text. An error makes the run fail, and is printed after the results that led up to it. */
void console_warn(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_error(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_no_memory(struct console *console);

/* Shows how far the reading has got, if that takes long and there is a terminal. total_bytes is 0 if unknown. */
void console_progress(struct console *console, uint64_t records, uint64_t done_bytes, uint64_t total_bytes);

/* Writes what is left and frees everything. Returns false if the run failed. */
bool console_finish(struct console *console);

/* "s", unless count is 1. */
const char *plural(uint64_t count);

#endif
