#include "base/system/resource_error.h"

static const char *cause_of(int code)
{
	if (code == -ENOMEM)
		return "out of memory";
	return code == -ENFILE ? "the system has too many open files" : "too many open files";
}

static const char *remedy_for(int code)
{
	if (code == -ENOMEM)
		return "free some memory, or raise this process's memory limit";
	return code == -ENFILE ? "raise fs.file-max" : "raise `ulimit -n`";
}

int resource_error_set(struct error *err, int code, const char *what)
{
	return error_set(err, code, "cannot read %s: %s; %s", what, cause_of(code), remedy_for(code));
}

void resource_warn(struct resource_warning *warning, int code, const char *what, const char *effect)
{
	if (!is_resource_error(code) || warning->given)
		return;
	warning->given = true;
	notify(warning->notifier, NOTE_WARNING, "cannot read %s: %s, so %s until a retry succeeds; %s", what,
	       cause_of(code), effect, remedy_for(code));
}
