#include "symbol/jit/perf_map.h"

#include "base/time/clock.h"

#include <inttypes.h>
#include <stdlib.h>

#define TIME_WORD "#time "
#define MOVE_WORD "#move "

void perf_map_free(struct perf_map *map)
{
	code_map_free(&map->codes);
	buf_free(&map->line);
	*map = (struct perf_map){ 0 };
}

/* Returns what follows the numbers, or NULL if there are fewer. */
static const char *parse_numbers(const char *text, int base, uint64_t *out, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *end;

		out[i] = strtoull(text, &end, base);
		if (end == text)
			return NULL;
		text = end;
	}
	return text;
}

static void add(struct perf_map *map, uint64_t start, uint64_t size, uint32_t name)
{
	if (size)
		code_map_add(&map->codes, (struct code){ .start = start,
							 .last = start + size - 1,
							 .since_ns = map->since_ns,
							 .seen_ns = map->has_times ? map->seen_ns : TIME_NEVER,
							 .name = name });
}

static void take_time(struct perf_map *map, const char *text)
{
	uint64_t times[2];

	if (!parse_numbers(text, 10, times, ARRAY_SIZE(times)))
		return;
	map->since_ns = times[0];
	map->seen_ns = times[1];
	if (!map->has_times)
		map->first_seen_ns = map->seen_ns;
	map->has_times = true;
}

static void take_move(struct perf_map *map, const char *text)
{
	uint64_t numbers[3], next_ns;

	if (!parse_numbers(text, 16, numbers, ARRAY_SIZE(numbers)))
		return;

	const struct code *old = code_map_find(&map->codes, numbers[0], TIME_NEVER, &next_ns);
	const bool is_known = old && old->start == numbers[0];
	const uint32_t name = is_known ? old->name : CODE_NO_NAME;

	/* Without a time between the two, samples at the old address are from before the move. */
	if (is_known && old->since_ns < map->since_ns)
		add(map, numbers[0], numbers[2], CODE_NO_NAME);
	add(map, numbers[1], numbers[2], name);
}

/* Returns the name, or NULL if it is no such line. */
static const char *parse_code(const char *line, uint64_t range[static 2], size_t *length)
{
	const char *name = parse_numbers(line, 16, range, 2);

	if (!name || (*name != ' ' && *name != '\t'))
		return NULL;
	name += strspn(name, " \t");
	*length = strcspn(name, "\r");
	return *length ? name : NULL;
}

bool perf_map_is_code(const char *line)
{
	uint64_t range[2];
	size_t length;

	return parse_code(line, range, &length);
}

static void take_code(struct perf_map *map, const char *line)
{
	uint64_t range[2];
	size_t length;
	const char *name = parse_code(line, range, &length);

	if (name)
		add(map, range[0], range[1], code_map_add_name(&map->codes, name, length));
}

static void take_line(struct perf_map *map)
{
	const char *line = buf_text(&map->line);

	if (map->line.failed)
		map->codes.failed = true;
	else if (strncmp(line, TIME_WORD, strlen(TIME_WORD)) == 0)
		take_time(map, line + strlen(TIME_WORD));
	else if (strncmp(line, MOVE_WORD, strlen(MOVE_WORD)) == 0)
		take_move(map, line + strlen(MOVE_WORD));
	else
		take_code(map, line);
}

void perf_map_feed(struct perf_map *map, const char *text, size_t size)
{
	while (size) {
		const char *newline = memchr(text, '\n', size);
		const size_t length = newline ? (size_t)(newline - text) : size;

		buf_append(&map->line, text, min_u64(length, PERF_MAP_LINE_BYTES - map->line.size));
		if (!newline)
			return;
		take_line(map);
		buf_truncate(&map->line, 0);
		text += length + 1;
		size -= length + 1;
	}
}

void perf_map_print_code(struct buf *out, uint64_t start, uint64_t size, const char *name, size_t length)
{
	buf_printf(out, "%" PRIx64 " %" PRIx64 " ", start, size);

	char *copy = buf_extend(out, length + 1);
	if (!copy)
		return;
	memcpy(copy, name, length);
	for (size_t i = 0; i < length; i++) {
		if (copy[i] == '\n' || copy[i] == '\r')
			copy[i] = ' ';
	}
	copy[length] = '\n';
}

void perf_map_print_time(struct buf *out, uint64_t since_ns, uint64_t seen_ns)
{
	buf_printf(out, TIME_WORD "%" PRIu64 " %" PRIu64 "\n", since_ns, seen_ns);
}

void perf_map_print_move(struct buf *out, uint64_t old_start, uint64_t start, uint64_t size)
{
	buf_printf(out, MOVE_WORD "%" PRIx64 " %" PRIx64 " %" PRIx64 "\n", old_start, start, size);
}
