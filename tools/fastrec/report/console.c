#include "fastrec/report/console.h"

#include "base/text/escape.h"
#include "fastrec/report/stderr_queue.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DEFAULT_COLUMNS 80

static void print_lines(const char *prefix, const char *text, bool important)
{
	struct buf out = { 0 };

	buf_printf(&out, "%s", prefix);
	for (const char *line = text; *line;) {
		const size_t length = strcspn(line, "\n");

		escape_terminal_bytes(&out, line, length);
		buf_append(&out, "\n", 1);
		line += length + (line[length] == '\n');
	}
	/* The message may well be about the lack of memory, and must still get out. */
	if (out.failed)
		stderr_queue_put((const char *const[]){ prefix, text, "\n", NULL }, important);
	else
		stderr_queue_put((const char *const[]){ buf_text(&out), NULL }, important);
	buf_free(&out);
}

static void show_note(void *context, enum note_level level, const char *text)
{
	struct console *console = context;

	if (!console->quiet && (level == NOTE_WARNING || console->verbose))
		print_lines(level == NOTE_WARNING ? "fastrec: warning: " : "fastrec: ", text, false);
}

struct notifier console_notifier(struct console *console)
{
	return (struct notifier){ show_note, console };
}

void console_error(const struct error *err)
{
	print_lines("fastrec: ", err->text, true);
}

void console_answer(const char *text)
{
	print_lines("", text, false);
}

void console_say(struct console *console, const char *format, ...)
{
	char text[PATH_MAX + 512];
	va_list args;

	if (console->quiet)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	print_lines("", text, false);
}

bool console_is_terminal(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool in_background(void)
{
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

/* A line that wraps cannot be redrawn. No character is wider than it is long in bytes, so bytes are a safe measure. */
static void cut_to_width(struct buf *line)
{
	struct winsize window = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

	size_t size = (window.ws_col ? window.ws_col : DEFAULT_COLUMNS) - 1U;
	if (size >= line->size)
		return;
	while (size > 0 && (line->data[size] & 0xc0) == 0x80)
		size--;
	buf_truncate(line, size);
}

void console_set_status(const char *text)
{
	struct buf line = { 0 };

	if (in_background()) {
		stderr_queue_forget_status();
		return;
	}
	if (text) {
		escape_terminal(&line, text);
		cut_to_width(&line);
	}
	stderr_queue_set_status(buf_text(&line));
	buf_free(&line);
}
