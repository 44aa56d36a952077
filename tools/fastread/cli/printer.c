#include "fastread/cli/printer.h"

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

static void erase_progress(struct printer *printer)
{
	if (printer->progress_shown)
		fputs(ERASE_LINE, stderr);
	printer->progress_shown = false;
}

void printer_flush(struct printer *printer)
{
	if (printer->out.size && !printer->write_error) {
		if (!printer->progress_off && isatty(STDOUT_FILENO)) {
			erase_progress(printer);
			printer->progress_off = true;
		}
		printer->write_error = file_write_all(STDOUT_FILENO, printer->out.data, printer->out.size);
	}
	buf_truncate(&printer->out, 0);
}

bool printer_drain(struct printer *printer)
{
	if (printer->out.size >= DRAIN_BYTES)
		printer_flush(printer);
	return !printer->write_error && !printer->out.failed;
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

void printer_warn(struct printer *printer, const char *format, ...)
{
	struct buf line = { 0 };
	va_list args;

	va_start(args, format);
	append_message(&line, format, args);
	va_end(args);
	printer_flush(printer);
	erase_progress(printer);
	fputs(buf_text(&line), stderr);
	printer->errors.failed |= line.failed;
	buf_free(&line);
}

static void show_note(void *context, enum note_level level, const char *text)
{
	if (level == NOTE_WARNING)
		printer_warn(context, "%s", text);
}

struct notifier printer_notifier(struct printer *printer)
{
	return (struct notifier){ show_note, printer };
}

void printer_error(struct printer *printer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append_message(&printer->errors, format, args);
	va_end(args);
	printer->failed = true;
}

void printer_no_memory(struct printer *printer)
{
	printer->errors.failed = printer->failed = true;
}

void printer_progress(struct printer *printer, uint64_t records, uint64_t done_bytes, uint64_t total_bytes)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (!printer->next_progress_ns) {
		printer->next_progress_ns = now_ns + PROGRESS_DELAY_NS;
		printer->progress_off |= !isatty(STDERR_FILENO);
	}
	if (printer->progress_off || now_ns < printer->next_progress_ns)
		return;
	printer->next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	printer->progress_shown = true;
	if (total_bytes)
		fprintf(stderr, ERASE_LINE "%" PRIu64 " records, %.0f%%", records,
			100.0 * (double)min_u64(done_bytes, total_bytes) / (double)total_bytes);
	else
		fprintf(stderr, ERASE_LINE "%" PRIu64 " records, %" PRIu64 " MiB", records, done_bytes / MIB);
}

bool printer_finish(struct printer *printer)
{
	const bool short_of_memory = printer->out.failed || printer->errors.failed;
	struct error err;

	printer_flush(printer);
	erase_progress(printer);
	fputs(buf_text(&printer->errors), stderr);
	if (printer->write_error)
		fprintf(stderr, "fastread: cannot write to standard output: %s\n", strerror(-printer->write_error));
	if (short_of_memory) {
		error_no_memory(&err);
		fprintf(stderr, "fastread: %s\n", err.text);
	}
	buf_free(&printer->out);
	buf_free(&printer->errors);
	return !printer->failed && !printer->write_error && !short_of_memory;
}
