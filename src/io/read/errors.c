#include "io/read/errors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

int read_error_damaged(struct error *err, const char *name, uint64_t offset, const char *format, ...)
{
	char what[256];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	return error_set(err, -EBADMSG, "%s is damaged at offset %" PRIu64 ": %s; use another copy if there is one",
			 name, offset, what);
}

int read_error_cut(struct error *err, const char *name, uint64_t offset, const char *inside)
{
	return error_set(err, -EBADMSG,
			 "%s is cut short: the input ends before the end of %s at offset %" PRIu64
			 "; use a complete copy if there is one",
			 name, inside, offset);
}

int read_error_from_code(struct error *err, int code, const char *name, uint64_t offset, const char *what)
{
	switch (code) {
	case 0:
		return read_error_cut(err, name, offset, what);
	case -ENOMEM:
		return error_no_memory(err);
	case -E2BIG:
		return read_error_damaged(err, name, offset, "%s is larger than any recorder writes", what);
	case -EBADMSG:
		return read_error_damaged(err, name, offset, "%s is malformed", what);
	default:
		return error_set(err, code, "cannot read %s at offset %" PRIu64 ": %s", name, offset, strerror(-code));
	}
}
