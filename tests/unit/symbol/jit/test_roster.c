#include "symbol/jit/keep/roster.h"

#include "base/time/clock.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	PARENT = 100,
	CHILD,
	FORK_MS = 1000
};

static struct roster roster;

static void map_code(uint32_t pid, uint64_t time_ms)
{
	struct record_mmap2 *map = calloc(1, sizeof(*map) + 8);

	map->header.type = PERF_RECORD_MMAP2;
	map->pid = map->tid = pid;
	map->protection = PROT_EXEC;
	memcpy(map->path, "//anon", 7);
	roster_learn(&roster, &map->header, time_ms * NS_PER_MS, time_ms * NS_PER_MS, true);
	free(map);
}

/* The child is noticed by its mapping, and linked as /proc suggests, before its fork comes in the ordered records. */
static bool keeps_guessed_parent(uint64_t parents_mapping_ms)
{
	const struct record_task fork = {
		.header.type = PERF_RECORD_FORK, .pid = CHILD, .tid = CHILD, .parent_pid = PARENT
	};

	map_code(CHILD, FORK_MS + 5);

	struct member *child = map64_find(&roster.by_pid, CHILD)->pointer;
	roster_link(&roster, child, PARENT, (FORK_MS + 10) * NS_PER_MS, (FORK_MS + 6) * NS_PER_MS);
	if (parents_mapping_ms)
		map_code(PARENT, parents_mapping_ms);
	roster_learn(&roster, &fork.header, FORK_MS * NS_PER_MS, 2 * NS_PER_S, false);
	return child->parent;
}

Test(roster, a_guessed_parent_without_code_is_dropped)
{
	cr_assert_not(keeps_guessed_parent(0));
}

Test(roster, a_guessed_parent_with_later_code_is_dropped)
{
	cr_assert_not(keeps_guessed_parent(FORK_MS + 100));
}

Test(roster, a_guessed_parent_with_earlier_code_stays)
{
	cr_assert(keeps_guessed_parent(FORK_MS - 100));
}
