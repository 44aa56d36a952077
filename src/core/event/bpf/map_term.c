#include "core/event/bpf/map_term.h"

#include <errno.h>
#include <stdio.h>

#define PREFIX "map:"

/* Parses what follows the '[' of "[0,3...5]" or "[all]". */
static bool parse_indices(const char *text, struct map_term *out)
{
	if (strcmp(text, "all]") == 0)
		return true;
	for (; out->range_count < ARRAY_SIZE(out->ranges); text++) {
		uint64_t first = 0;

		text = spec_scan_number(text, &first);

		uint64_t last = first;

		if (text && strncmp(text, "...", 3) == 0)
			text = spec_scan_number(text + 3, &last);
		if (!text || first > last || last > UINT32_MAX)
			return false;
		out->ranges[out->range_count++] = (struct index_range){ (uint32_t)first, (uint32_t)last };
		if (*text != ',')
			return strcmp(text, "]") == 0;
	}
	return false;
}

static bool parse(const struct event_term *term, struct map_term *out)
{
	if (strncmp(term->key, PREFIX, strlen(PREFIX)) != 0 || !term->value || term->value[0] == '\0')
		return false;

	const char *name = term->key + strlen(PREFIX);
	const size_t length = strcspn(name, "[");

	if (length >= sizeof(out->map) || (name[length] == '[' && !parse_indices(name + length + 1, out)))
		return false;
	memcpy(out->map, name, length);

	char *dot = strrchr(out->map, '.');

	if (!dot)
		return false;
	*dot = '\0';
	if (strcmp(dot + 1, "value") == 0)
		return spec_parse_number(term->value, &out->value);
	return strcmp(dot + 1, "event") == 0 &&
	       snprintf(out->event, sizeof(out->event), "%s", term->value) < (int)sizeof(out->event);
}

int map_term_parse(const struct event_term *term, struct map_term *out, struct error *err)
{
	*out = (struct map_term){ 0 };
	if (parse(term, out))
		return 0;
	return error_set_kind(
		err, ERROR_USAGE, -EINVAL,
		"bad term '%.200s' for a BPF object; write map:NAME.value=NUMBER or map:NAME.event=EVENT, "
		"with indices if need be, as in map:NAME.value[0,3...5]=1",
		term->key);
}

bool map_term_covers(const struct map_term *term, uint32_t index)
{
	for (size_t i = 0; i < term->range_count; i++)
		if (term->ranges[i].first <= index && index <= term->ranges[i].last)
			return true;
	return term->range_count == 0;
}

uint32_t map_term_last_index(const struct map_term *term)
{
	uint32_t last = 0;

	for (size_t i = 0; i < term->range_count; i++)
		last = (uint32_t)max_u64(last, term->ranges[i].last);
	return last;
}
