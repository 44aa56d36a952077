/*
 * error.h - how a module tells its caller what went wrong, or what the user should know.
 *
 * Modules describe and return; only the tools print and choose an exit status. A message is one sentence without a
 * final newline that names the cause and, after a semicolon, the remedy.
 */
#ifndef FASTREC_BASE_ERROR_H
#define FASTREC_BASE_ERROR_H

#include "base/util.h"

/* Whose fault it is. The recorder maps these to perf's exit statuses. */
enum error_kind {
	ERROR_FAILED,	 /* the system refused or failed */
	ERROR_USAGE,	 /* an unknown flag or event, or text that does not parse */
	ERROR_BAD_VALUE, /* a value out of range, or flags that contradict each other */
	ERROR_NO_TASK,
	ERROR_NO_CPU,
};

struct error {
	int code; /* a negative errno; 0 while there is no error */
	enum error_kind kind;
	char text[1024];
};

/* Both fill in *err and return code, which is a negative errno. error_set() means ERROR_FAILED. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_set_kind(struct error *err, enum error_kind kind, int code, const char *format, ...) PRINTF_LIKE(4, 5);

/* Returns -ENOMEM. */
int error_no_memory(struct error *err);

enum note_level {
	NOTE_WARNING, /* shown unless the user asked for quiet */
	NOTE_DETAIL,  /* shown on request */
};

/* Receives what is worth saying but is no failure. It may be called from any thread. */
struct notifier {
	void (*show)(void *context, enum note_level level, const char *text);
	void *context;
};

/* A notifier that is NULL, or has no function, discards the note. */
void notify(const struct notifier *notifier, enum note_level level, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
