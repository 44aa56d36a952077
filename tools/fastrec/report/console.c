#include "fastrec/report/console.h"

#include "base/escape.h"
#include "base/file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define DEFAULT_COLUMNS 80

/* There is nowhere to report a failure. */
static void emit(const char *text)
{
	file_write_all(STDERR_FILENO, text, strlen(text));
}

static void print_lines(struct console *console, const char *prefix, const char *text)
{
	struct buf out = { 0 };

	buf_printf(&out, "%s", prefix);
	for (const char *line = text; *line;) {
		const size_t length = strcspn(line, "\n");

		escape_terminal_bytes(&out, line, length);
		buf_append(&out, "\n", 1);
		line += length + (line[length] == '\n');
	}

	pthread_mutex_lock(&console->lock);
	if (console->status_shown)
		emit(ERASE_LINE);
	console->status_shown = false;
	if (out.failed) {
		/* The message may well be about the lack of memory, and must still get out. */
		emit(prefix);
		emit(text);
		emit("\n");
	} else {
		emit(buf_text(&out));
	}
	pthread_mutex_unlock(&console->lock);
	buf_free(&out);
}

static void show_note(void *context, enum note_level level, const char *text)
{
	struct console *console = context;

	if (!console->quiet && (level == NOTE_WARNING || console->verbose))
		print_lines(console, level == NOTE_WARNING ? "fastrec: warning: " : "fastrec: ", text);
}

struct notifier console_notifier(struct console *console)
{
	return (struct notifier){ show_note, console };
}

void console_error(struct console *console, const struct error *err)
{
	print_lines(console, "fastrec: ", err->text);
}

void console_answer(struct console *console, const char *text)
{
	print_lines(console, "", text);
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
	print_lines(console, "", text);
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

void console_set_status(struct console *console, const char *text)
{
	struct buf line = { 0 }, out = { 0 };

	if (text) {
		escape_terminal(&line, text);
		cut_to_width(&line);
	}

	/* The cursor goes back to the margin, so that the command's own output starts there. */
	buf_printf(&out, ERASE_LINE "%s\r", buf_text(&line));
	pthread_mutex_lock(&console->lock);
	if ((text || console->status_shown) && !in_background())
		emit(buf_text(&out));
	console->status_shown = text && !in_background();
	pthread_mutex_unlock(&console->lock);
	buf_free(&line);
	buf_free(&out);
}
