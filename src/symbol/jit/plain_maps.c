#include "symbol/jit/plain_maps.h"

#include "symbol/jit/perf_map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The key of an entry. */
struct named_code {
	uint64_t pid, start, last;
	char name[];
};

void plain_maps_free(struct plain_maps *maps)
{
	dictionary_free(&maps->codes);
	buf_free(&maps->key);
}

void plain_maps_add(struct plain_maps *maps, uint32_t pid, const struct code *code, const char *name)
{
	const struct named_code named = { pid, code->start, code->last };

	buf_truncate(&maps->key, 0);
	buf_append(&maps->key, &named, sizeof(named));
	buf_append(&maps->key, name, strlen(name));
	if (!maps->key.failed)
		dictionary_add(&maps->codes, maps->key.data, maps->key.size);
}

static const struct named_code *code_of(const struct dictionary_entry *entry)
{
	return (const void *)entry->key;
}

static int by_place(const void *left, const void *right)
{
	const struct named_code *a = code_of(*(struct dictionary_entry *const *)left),
				*b = code_of(*(struct dictionary_entry *const *)right);

	if (a->pid != b->pid)
		return compare_numbers(a->pid, b->pid);
	return compare_numbers(a->start, b->start);
}

/* Takes the first code and all that overlaps it, directly or not. Returns how many those are. */
static size_t print_group(struct dictionary_entry *const *entries, size_t count, struct buf *out)
{
	const struct named_code *first = code_of(entries[0]);
	uint64_t last = first->last;
	bool has_one_name = true;
	size_t taken = 1;

	for (; taken < count; taken++) {
		const struct named_code *code = code_of(entries[taken]);

		if (code->pid != first->pid || code->start > last)
			break;
		last = max_u64(last, code->last);
		has_one_name &= strcmp(code->name, first->name) == 0;
	}
	if (has_one_name)
		perf_map_print_code(out, first->start, last - first->start + 1, first->name, strlen(first->name));
	return taken;
}

int plain_maps_list(struct plain_maps *maps, jit_item_visitor *visit, void *context)
{
	struct dictionary_entry **entries =
		maps->codes.failed || maps->key.failed ? NULL : dictionary_sorted(&maps->codes, by_place);
	const size_t count = maps->codes.count;
	struct buf text = { 0 };
	char name[40];
	int rc = entries ? 0 : -ENOMEM;

	for (size_t i = 0; rc == 0 && i < count;) {
		const uint64_t pid = code_of(entries[i])->pid;

		buf_truncate(&text, 0);
		while (i < count && code_of(entries[i])->pid == pid)
			i += print_group(entries + i, count - i, &text);
		snprintf(name, sizeof(name), "perf-%" PRIu64 ".map", pid);
		rc = text.failed ? -ENOMEM : visit(context, name, buf_text(&text), text.size);
	}
	buf_free(&text);
	free(entries);
	return rc;
}
