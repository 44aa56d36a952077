#include "fastread/select/name_match.h"

#include "base/util.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#define COMM_BYTES 15
#define EVENT_MODIFIERS "ukhIGHpPSDWebRX"

/* Names have brackets and backslashes of their own, as systemd's \x2d, so those are plain without a wildcard. */
static bool is_pattern(const char *text)
{
	return strpbrk(text, "*?");
}

static size_t comm_length(const char *name)
{
	size_t length = strnlen(name, COMM_BYTES);

	while (length && name[length - 1] == ' ')
		length--;
	return length;
}

bool comm_matches(const char *wanted, const char *name)
{
	const size_t length = comm_length(wanted);

	return (length == comm_length(name) && memcmp(wanted, name, length) == 0) ||
	       (is_pattern(wanted) && fnmatch(wanted, name, 0) == 0);
}

/* Neither has a leading slash. */
static bool is_at_or_below(const char *wanted, const char *path)
{
	const size_t length = strlen(wanted);
	char above[PATH_MAX];

	if (strncmp(wanted, path, length) == 0 && (!length || !path[length] || path[length] == '/'))
		return true;
	if (!is_pattern(wanted))
		return false;
	snprintf(above, sizeof(above), "%s", path);
	while (fnmatch(wanted, above, FNM_PATHNAME) != 0) {
		char *slash = strrchr(above, '/');

		if (!slash)
			return false;
		*slash = 0;
	}
	return true;
}

/* Without the place where the hierarchy is mounted, if it starts with that. */
static const char *path_in_hierarchy(const char *path)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup" };

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		const size_t length = strlen(mounts[i]);

		if (strncmp(path, mounts[i], length) == 0 && (!path[length] || path[length] == '/'))
			return path + length;
	}
	return path;
}

bool cgroup_matches(const char *wanted, const char *path)
{
	const bool is_from_root = *wanted == '/';
	char plain[PATH_MAX];

	wanted = path_in_hierarchy(wanted);
	snprintf(plain, sizeof(plain), "%s", wanted + strspn(wanted, "/"));
	for (size_t end = strlen(plain); end && plain[end - 1] == '/'; end--)
		plain[end - 1] = 0;
	for (; path; path = is_from_root ? NULL : strchr(path, '/')) {
		path += strspn(path, "/");
		if (is_at_or_below(plain, path))
			return true;
	}
	return false;
}

static bool are_modifiers(const char *text)
{
	return !text[strspn(text, EVENT_MODIFIERS)];
}

/* Whether the name is the wanted text, and then at most terms or modifiers. */
static bool begins_with(const char *wanted, size_t length, const char *name)
{
	if (!length || strncasecmp(wanted, name, length) != 0)
		return false;

	const char *rest = name + length, *colon = memrchr(wanted, ':', length);
	const bool ends_in_modifiers =
		wanted[length - 1] == '/' || (colon && are_modifiers(name + (colon - wanted) + 1));

	return !*rest || *rest == '/' || (*rest == ':' && (are_modifiers(rest + 1) || strchr(rest, '/'))) ||
	       (ends_in_modifiers && are_modifiers(rest));
}

bool event_matches(const char *wanted, const char *name)
{
	const char *after_prefix = strpbrk(name, ":/");

	wanted += *wanted == '{'; /* a group, as it was given to the recorder */
	if (strcasecmp(wanted, "off-cpu") == 0 || strcasecmp(wanted, "offcpu") == 0)
		wanted = "offcpu-time";

	const size_t length = strcspn(wanted, "}");
	return begins_with(wanted, length, name) || (is_pattern(wanted) && fnmatch(wanted, name, 0) == 0) ||
	       (after_prefix && !are_modifiers(after_prefix + 1) && begins_with(wanted, length, after_prefix + 1));
}
