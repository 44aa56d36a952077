#include "profile/sort_keys.h"

#include <errno.h>
#include <strings.h>

#define SEPARATORS ", "

static const char *const spellings[SORT_KEY_COUNT][2] = {
	[SORT_COMM] = { "comm", "command" },	   [SORT_PID] = { "pid", "process" },
	[SORT_TID] = { "tid", "thread" },	   [SORT_CPU] = { "cpu", "cpu" },
	[SORT_DSO] = { "dso", "image" },	   [SORT_SYM] = { "sym", "symbol" },
	[SORT_SRCLINE] = { "srcline", "srcline" }, [SORT_CGROUP] = { "cgroup", "cgroup" },
};

static bool is_spelled(const char *word, size_t length, const char *spelling)
{
	return strlen(spelling) == length && strncasecmp(word, spelling, length) == 0;
}

static enum sort_key key_of(const char *word, size_t length)
{
	enum sort_key key = 0;

	while (key < SORT_KEY_COUNT && !is_spelled(word, length, spellings[key][0]) &&
	       !is_spelled(word, length, spellings[key][1]))
		key++;
	return key;
}

int sort_keys_parse(struct sort_keys *out, const char *text, struct error *err)
{
	*out = (struct sort_keys){ 0 };
	text += strspn(text, SEPARATORS);
	do {
		const size_t length = strcspn(text, SEPARATORS);
		const enum sort_key key = key_of(text, length);

		if (key == SORT_KEY_COUNT)
			return error_set_kind(
				err, ERROR_USAGE, -EINVAL,
				"cannot sort by '%.*s'; the keys are comm, pid, tid, cpu, cgroup, dso, sym and srcline",
				(int)length, text);
		if (!out->has[key])
			out->list[out->count++] = key;
		out->has[key] = true;
		text += length + strspn(text + length, SEPARATORS);
	} while (*text);
	return 0;
}
