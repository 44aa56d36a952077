/*
 * console.h - everything that goes to standard error. Text is escaped, and never collides with the status line.
 *
 * Threads: any. No call waits for standard error: see stderr_queue.h.
 */
#ifndef FASTREC_TOOL_CONSOLE_H
#define FASTREC_TOOL_CONSOLE_H

#include "base/container/buf.h"
#include "base/error.h"

struct console {
	bool quiet; /* these two are set before any thread starts */
	bool verbose;
};

/* Shows warnings unless quiet, and details if verbose. */
struct notifier console_notifier(struct console *console);

/* Shown even when quiet. */
void console_error(const struct error *err);

/* Lines that the user asked for, shown even when quiet. */
void console_answer(const char *text);

/* One line, shown unless quiet. */
void console_say(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether standard error is a terminal that can redraw a line. */
bool console_is_terminal(void);

/* Replaces the status line, unless this is a background job. NULL removes it. */
void console_set_status(const char *text);

#endif
