#include "base/threads/cpu_set.h"

#include "base/system/file.h"

#include <ctype.h>
#include <errno.h>

uint32_t cpu_set_count(const struct cpu_set *set)
{
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += (uint32_t)__builtin_popcountll(set->words[i]);
	return count;
}

uint32_t cpu_set_next(const struct cpu_set *set, uint32_t from)
{
	for (uint32_t cpu = from; cpu < CPU_LIMIT; cpu = (cpu / 64 + 1) * 64) {
		const uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + (uint32_t)__builtin_ctzll(rest);
	}
	return CPU_LIMIT;
}

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Reads a number and the blanks around it. One too large to be a CPU comes back as CPU_LIMIT. */
static bool take_number(const char **text, uint32_t *out)
{
	const char *at = skip_blanks(*text);

	if (!isdigit((unsigned char)*at))
		return false;
	for (*out = 0; isdigit((unsigned char)*at); at++)
		*out = (uint32_t)min_u64(*out * 10 + (uint32_t)(*at - '0'), CPU_LIMIT);
	*text = skip_blanks(at);
	return true;
}

static bool take_range(const char **text, uint32_t *first, uint32_t *last)
{
	if (!take_number(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return take_number(text, last) && *last >= *first;
}

int cpu_set_parse(struct cpu_set *set, const char *text, struct error *err)
{
	*set = (struct cpu_set){ 0 };
	for (const char *at = skip_blanks(text); *at;) {
		uint32_t first, last;

		if (!take_range(&at, &first, &last) || (*at && *at != ','))
			return error_set_kind(
				err, ERROR_NO_CPU, -EINVAL,
				"'%s' is not a list of CPUs; write numbers and rising ranges, as in 0,2-3", text);
		if (last >= CPU_LIMIT)
			return error_set_kind(err, ERROR_NO_CPU, -ENODEV,
					      "'%s' names a CPU that does not exist; CPU numbers are below %d", text,
					      CPU_LIMIT);
		for (uint32_t cpu = first; cpu <= last; cpu++)
			cpu_set_add(set, cpu);
		if (*at)
			at = skip_blanks(at + 1);
	}
	return 0;
}

int cpu_set_read(struct cpu_set *set, const char *path, struct error *err)
{
	struct buf text = { 0 };
	int rc = file_read(path, &text);

	if (rc < 0)
		error_set(err, rc, "cannot read %s: %s; check that sysfs is mounted", path, strerror(-rc));
	else
		rc = cpu_set_parse(set, buf_text(&text), err);
	buf_free(&text);
	return rc;
}

void cpu_set_format(const struct cpu_set *set, struct buf *out)
{
	const char *separator = "";

	for (uint32_t first = cpu_set_next(set, 0); first < CPU_LIMIT;) {
		uint32_t last = first;

		while (cpu_set_has(set, last + 1))
			last++;
		buf_printf(out, "%s%u", separator, first);
		if (last > first)
			buf_printf(out, "-%u", last);
		separator = ",";
		first = cpu_set_next(set, last + 1);
	}
}
