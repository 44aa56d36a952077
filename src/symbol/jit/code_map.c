/*
 * An entry's pivot is the address in it that has the most trailing zeros. An address can be covered from only one pivot
 * for each number of zeros, and the entries of a pivot form a list, newest first.
 *
 * To search a list in O(log n), each node heads a span of it: itself alone, or itself and the two spans that follow, if
 * those are equally long. All entries of a span hold the pivot, so together they cover one unbroken range.
 */
#include "symbol/jit/code_map.h"

#include "base/time/clock.h"

/* Nodes are numbered from 1, in the order of adding. */
struct node {
	struct code code;
	uint64_t span_start, span_last;
	uint32_t older, past_span; /* or 0 */
	uint32_t span_count;
};

static struct node *node_at(const struct code_map *map, uint32_t number)
{
	return (struct node *)(void *)map->nodes.data + (number - 1);
}

void code_map_free(struct code_map *map)
{
	buf_free(&map->nodes);
	buf_free(&map->names);
	map64_free(&map->newest);
	*map = (struct code_map){ 0 };
}

size_t code_map_bytes(const struct code_map *map)
{
	return map->nodes.size + map->names.size + map->newest.capacity * sizeof(struct map64_slot);
}

static bool has_room(struct code_map *map, size_t size)
{
	map->is_too_large |= code_map_bytes(map) + size >= CODE_MAP_MAX_BYTES;
	map->failed |= map->nodes.failed || map->names.failed;
	return !map->is_too_large && !map->failed;
}

uint32_t code_map_add_name(struct code_map *map, const char *name, size_t length)
{
	const uint32_t offset = (uint32_t)map->names.size;

	if (!has_room(map, length))
		return CODE_NO_NAME;
	buf_append(&map->names, name, length);
	buf_extend(&map->names, 1);
	return offset;
}

static void link_to_older(const struct code_map *map, struct node *node)
{
	const struct node *first = node_at(map, node->older);
	const struct node *second = first->past_span ? node_at(map, first->past_span) : NULL;

	/* The searches need a list's times in order. Threads of a JIT may write theirs slightly out of it. */
	node->code.since_ns = max_u64(node->code.since_ns, first->code.since_ns);
	node->past_span = node->older;
	if (!second || second->span_count != first->span_count)
		return;
	node->past_span = second->past_span;
	node->span_count += 2 * first->span_count;
	node->span_start = min_u64(node->span_start, min_u64(first->span_start, second->span_start));
	node->span_last = max_u64(node->span_last, max_u64(first->span_last, second->span_last));
}

void code_map_add(struct code_map *map, struct code code)
{
	if (!code.start || code.last < code.start || !has_room(map, sizeof(struct node)))
		return;

	const uint64_t bit = floor_pow2((code.start - 1) ^ code.last);
	struct node *node = buf_extend(&map->nodes, sizeof(*node));
	struct map64_slot *newest = node ? map64_insert(&map->newest, code.last & ~(bit - 1)) : NULL;
	if (!newest) {
		map->failed = true;
		return;
	}
	*node = (struct node){ code, code.start, code.last, .older = (uint32_t)newest->number, .span_count = 1 };
	if (node->older)
		link_to_older(map, node);
	newest->number = map->nodes.size / sizeof(*node);
	map->pivot_bits |= bit;
}

static bool covers(const struct node *node, uint64_t address)
{
	return node->code.start <= address && address <= node->code.last;
}

static bool span_covers(const struct node *node, uint64_t address)
{
	return node->span_start <= address && address <= node->span_last;
}

static const struct node *oldest_in_span(const struct code_map *map, const struct node *node, uint64_t address)
{
	while (node->span_count > 1) {
		const struct node *first = node_at(map, node->older), *second = node_at(map, first->past_span);

		if (!span_covers(first, address) && !span_covers(second, address))
			break;
		node = span_covers(second, address) ? second : first;
	}
	return node;
}

/* Returns the number of the node that code_map_find() wants from one list, or 0, and lowers *next_ns. */
static uint32_t search(const struct code_map *map, uint32_t number, uint64_t address, uint64_t time_ns,
		       uint64_t *next_ns)
{
	const struct node *later = NULL;
	bool is_span_later = false;

	while (number) {
		const struct node *node = node_at(map, number);

		if (!span_covers(node, address)) {
			number = node->past_span;
		} else if (node->past_span && node_at(map, node->past_span)->code.since_ns > time_ns) {
			later = node;
			is_span_later = true;
			number = node->past_span;
		} else if (!covers(node, address)) {
			number = node->older;
		} else if (node->code.since_ns > time_ns) {
			later = node;
			is_span_later = false;
			number = node->older;
		} else {
			break;
		}
	}
	if (later)
		*next_ns =
			min_u64(*next_ns, (is_span_later ? oldest_in_span(map, later, address) : later)->code.since_ns);
	return number;
}

struct code *code_map_find(const struct code_map *map, uint64_t address, uint64_t time_ns, uint64_t *next_ns)
{
	uint32_t best = 0;

	*next_ns = TIME_NEVER;
	for (uint64_t bits = map->pivot_bits; bits; bits &= bits - 1) {
		const uint64_t bit = bits & ~(bits - 1);
		const struct map64_slot *newest = map64_find(&map->newest, (address & ~(bit - 1)) | bit);

		if (newest)
			best = (uint32_t)max_u64(best,
						 search(map, (uint32_t)newest->number, address, time_ns, next_ns));
	}
	return best ? &node_at(map, best)->code : NULL;
}
