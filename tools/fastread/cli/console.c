#include "fastread/cli/console.h"

#include "base/error.h"
#include "base/system/file.h"
#include "base/text/escape.h"
#include "base/time/clock.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define DRAIN_BYTES (64 * KIB)
#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static void erase_progress(struct console *console)
{
	if (console->progress_shown)
		fputs(ERASE_LINE, stderr);
	console->progress_shown = false;
}

void console_flush(struct console *console)
{
	if (console->out.size && !console->write_error) {
		if (!console->progress_off && isatty(STDOUT_FILENO)) {
			erase_progress(console);
			console->progress_off = true;
		}
		console->write_error = file_write_all(STDOUT_FILENO, console->out.data, console->out.size);
	}
	buf_truncate(&console->out, 0);
}

bool console_drain(struct console *console)
{
	if (console->out.size >= DRAIN_BYTES)
		console_flush(console);
	return !console->write_error && !console->out.failed;
}

PRINTF_LIKE(2, 0)
static void append_message(struct buf *out, const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	buf_printf(out, "fastread: ");
	escape_terminal(out, text);
	buf_printf(out, "\n");
}

void console_warn(struct console *console, const char *format, ...)
{
	struct buf line = { 0 };
	va_list args;

	va_start(args, format);
	append_message(&line, format, args);
	va_end(args);
	console_flush(console);
	erase_progress(console);
	fputs(buf_text(&line), stderr);
	console->errors.failed |= line.failed;
	buf_free(&line);
}

void console_error(struct console *console, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append_message(&console->errors, format, args);
	va_end(args);
	console->failed = true;
}

void console_no_memory(struct console *console)
{
	console->errors.failed = console->failed = true;
}

void console_progress(struct console *console, uint64_t records, uint64_t done_bytes, uint64_t total_bytes)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (!console->next_progress_ns) {
		console->next_progress_ns = now_ns + PROGRESS_DELAY_NS;
		console->progress_off |= !isatty(STDERR_FILENO);
	}
	if (console->progress_off || now_ns < console->next_progress_ns)
		return;
	console->next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	console->progress_shown = true;
	if (total_bytes)
		fprintf(stderr, ERASE_LINE "%" PRIu64 " records, %.0f%%", records,
			100.0 * (double)min_u64(done_bytes, total_bytes) / (double)total_bytes);
	else
		fprintf(stderr, ERASE_LINE "%" PRIu64 " records, %" PRIu64 " MiB", records, done_bytes / MIB);
}

bool console_finish(struct console *console)
{
	const bool short_of_memory = console->out.failed || console->errors.failed;
	struct error err;

	console_flush(console);
	erase_progress(console);
	fputs(buf_text(&console->errors), stderr);
	if (console->write_error)
		fprintf(stderr, "fastread: cannot write to standard output: %s\n", strerror(-console->write_error));
	if (short_of_memory) {
		error_no_memory(&err);
		fprintf(stderr, "fastread: %s\n", err.text);
	}
	buf_free(&console->out);
	buf_free(&console->errors);
	return !console->failed && !console->write_error && !short_of_memory;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
