#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(4, 0)
static int describe(struct error *err, enum error_kind kind, int code, const char *format, va_list args)
{
	char text[sizeof(err->text)]; /* an argument may be err->text itself */

	vsnprintf(text, sizeof(text), format, args);
	memcpy(err->text, text, strlen(text) + 1);
	err->kind = kind;
	err->code = code;
	return code;
}

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(err, ERROR_FAILED, code, format, args);
	va_end(args);
	return code;
}

int error_set_kind(struct error *err, enum error_kind kind, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(err, kind, code, format, args);
	va_end(args);
	return code;
}

int error_no_memory(struct error *err)
{
	return error_set(err, -ENOMEM, "out of memory; free some, or raise this process's memory limit");
}

void notify(const struct notifier *notifier, enum note_level level, const char *format, ...)
{
	char text[1024];
	va_list args;

	if (!notifier || !notifier->show)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	notifier->show(notifier->context, level, text);
}
