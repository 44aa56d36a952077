#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int64_t allocations_left = -1; /* below 0 for no end */

static void *scarce_malloc(size_t size)
{
	return allocations_left-- ? malloc(size) : NULL;
}

/* The code under test is compiled here, so that its allocations can be made to fail. */
#define malloc scarce_malloc	 /* NOLINT(readability-identifier-naming) */
#include "task/state/map_set.c"	 /* NOLINT(bugprone-suspicious-include) */
#include "task/state/map_tree.c" /* NOLINT(bugprone-suspicious-include) */
#undef malloc

#define SPAN 400 /* addresses in the model */
#define VERSIONS 4
#define MANY UINT64_C(20000)

/* Criterion's assertions are too slow for inner loops. */
#define CHECK(condition)                                                          \
	do {                                                                      \
		if (!(condition))                                                 \
			cr_assert_fail("seed %" PRIu64 ": %s", seed, #condition); \
	} while (0)

static const char *const paths[] = { "//data", "/data", "//code", "/code" };

/* What is mapped at one address; `serial` is 0 for nothing. */
struct cell {
	uint64_t serial, file_offset, added_ns;
	size_t kind; /* an index of paths[] */
};

struct version {
	struct map_set *set;
	struct cell cells[SPAN + 1];
};

static struct map_pool pool;
static uint64_t seed, random_state, last_serial;

static void tear_down(void)
{
	map_store_free(&pool.store);
}

TestSuite(map_set, .fini = tear_down, .timeout = 120);

static uint64_t random_below(uint64_t bound)
{
	random_state = random_state * UINT64_C(6364136223846793005) + 1;
	return (random_state >> 33) % bound;
}

static int add(struct map_set **set, uint64_t start, uint64_t end, size_t kind, enum map_overlap overlap)
{
	const struct map_description map = { .start = start,
					     .end = end,
					     .file_offset = 7 * start,
					     .record_type = PERF_RECORD_MMAP2,
					     .misc = kind < 2 ? PERF_RECORD_MISC_MMAP_DATA : 0,
					     .path = paths[kind] };

	return map_set_add(&pool, set, &map, overlap);
}

static uint32_t check_balance(const struct map_tree *tree) /* NOLINT(misc-no-recursion) */
{
	if (!tree)
		return 0;

	const uint32_t low = check_balance(tree->children[LOW]), high = check_balance(tree->children[HIGH]);
	CHECK(low <= high + 1 && high <= low + 1 && tree->height == max_u64(low, high) + 1);
	return tree->height;
}

static bool starts_piece(const struct cell *cells, uint64_t address)
{
	return cells[address].serial && (!address || cells[address - 1].serial != cells[address].serial);
}

static void clear_from(struct cell *cells, uint64_t address)
{
	for (const uint64_t serial = cells[address].serial; serial && cells[address].serial == serial; address++)
		cells[address].serial = 0;
}

/* Drops the pieces that the set has dropped. Those must be no more than needed, and data before any code. */
static uint64_t model_make_room(struct version *version)
{
	struct cell *cells = version->cells;
	uint64_t count = 0, dropped = 0;
	bool dropped_code = false, kept_data = false;

	for (uint64_t at = 0; at < SPAN; at++) {
		if (!starts_piece(cells, at))
			continue;
		count++;
		if (map_tree_find(tree_of(version->set), at)) {
			kept_data |= cells[at].kind < 2;
			continue;
		}
		dropped++;
		dropped_code |= cells[at].kind >= 2;
		clear_from(cells, at);
	}
	CHECK(dropped == sub_or_zero(count + 1, pool.set_limit) && !(dropped_code && kept_data));
	return dropped;
}

static void add_to_both(struct version *version, uint64_t start, uint64_t end)
{
	const enum map_overlap overlap = random_below(4) ? MAP_KEEP_BOTH_ENDS : MAP_KEEP_START;
	const size_t kind = random_below(ARRAY_SIZE(paths));
	const uint64_t forgotten = pool.forgotten, bytes = pool.store.bytes;
	struct cell *cells = version->cells;

	if (add(&version->set, start, end, kind, overlap) < 0) {
		CHECK(allocations_left == -1 && pool.store.bytes == bytes && pool.forgotten == forgotten);
		return;
	}
	if (overlap == MAP_KEEP_START)
		clear_from(cells, end - 1);
	for (uint64_t at = start; at < end; at++)
		cells[at].serial = 0;
	CHECK(pool.forgotten - forgotten == model_make_room(version));
	last_serial++;
	for (uint64_t at = start; at < end; at++)
		cells[at] = (struct cell){ last_serial, 7 * start + (at - start), pool.now_ns, kind };
}

static void remove_from_both(struct version *version, uint64_t address)
{
	if (map_set_remove_at(&pool, &version->set, address) < 0 || !version->cells[address].serial)
		return;
	while (!starts_piece(version->cells, address))
		address--;
	clear_from(version->cells, address);
}

static void check_lookups(const struct version *version)
{
	const struct cell *cells = version->cells;
	const uint64_t start = random_below(SPAN), end = start + 1 + random_below(40);
	const uint64_t time_ns = random_below(1000);
	bool has_newer = false;

	for (uint64_t at = 0; at < SPAN; at++) {
		struct task_mapping found;

		CHECK(map_set_find(version->set, at, &found) == !!cells[at].serial);
		if (!cells[at].serial)
			continue;
		CHECK(strcmp(found.path, paths[cells[at].kind]) == 0);
		CHECK(found.file_offset + (at - found.start) == cells[at].file_offset);
		CHECK((found.start == at) == starts_piece(cells, at));
		if (random_below(500) == 0)
			task_mapping_note_sample(&found);
		has_newer |= at >= start && at < end && cells[at].added_ns > time_ns;
	}
	CHECK(map_set_has_newer(version->set, &(struct map_description){ .start = start, .end = end }, time_ns) ==
	      has_newer);
}

/* The records must be the longest runs of equal, non-zero labels, in order. Frees them. */
static void check_runs(struct buf *records, const uint64_t *labels)
{
	size_t cursor = 0;

	for (uint64_t start = 0, end = 0; start < SPAN; start = end) {
		while (end < SPAN && labels[end] == labels[start])
			end++;
		if (!labels[start])
			continue;

		const struct record_mmap2 *map = collected_next(records, PERF_RECORD_MMAP2, &cursor);
		CHECK(map && map->start == start && map->length == end - start);
	}
	CHECK(!collected_next(records, PERF_RECORD_MMAP2, &cursor));
	buf_free(records);
}

static void check_records(const struct version *old, const struct version *current)
{
	struct buf records = { 0 };
	const struct record_sink sink = collecting_sink(&records);
	uint64_t labels[SPAN];

	for (uint64_t at = 0; at < SPAN; at++)
		labels[at] = old->cells[at].serial;
	CHECK(map_set_emit(old->set, 1, 1, &sink) == 0);
	check_runs(&records, labels);
	for (uint64_t at = 0; at < SPAN; at++)
		labels[at] = old->cells[at].serial && old->cells[at].kind % 2 && !current->cells[at].serial;
	CHECK(map_set_emit_covers(old->set, current->set, 1, &sink) == 0);
	check_runs(&records, labels);
}

static void change_at_random(struct version *version, const struct version *other)
{
	const uint64_t choice = random_below(100), start = random_below(SPAN);

	/* Not in order: what a scan has read is applied with the time of the reading. */
	pool.now_ns = random_below(1000);
	if (random_below(8) == 0) {
		map_store_free(&pool.store);
		allocations_left = (int64_t)random_below(map_tree_count(tree_of(version->set)) + 5);
	}
	if (choice < 3 && version != other) {
		map_set_release(&pool, &version->set);
		*version = *other;
		map_set_share(version->set);
	} else if (choice < 15) {
		remove_from_both(version, start);
	} else {
		add_to_both(version, start, min_u64(start + 1 + random_below(choice < 17 ? SPAN / 2 : 5), SPAN));
	}
	allocations_left = -1;
}

Test(map_set, every_version_agrees_with_an_array_through_changes_and_shortages)
{
	static struct version versions[VERSIONS];

	for (seed = 1; seed <= 12; seed++) {
		random_state = seed;
		pool.set_limit = seed % 2 ? SPAN : 4 * seed;
		memset(versions, 0, sizeof(versions));
		for (size_t step = 0; step < 1500; step++) {
			struct version *version = &versions[random_below(VERSIONS)];
			const struct version *other = &versions[random_below(VERSIONS)];

			change_at_random(version, other);
			check_balance(tree_of(version->set));
			check_lookups(version);
			check_lookups(other);
			check_records(version, other);
		}
		for (size_t i = 0; i < VERSIONS; i++)
			map_set_release(&pool, &versions[i].set);
		CHECK(pool.store.bytes == 0);
	}
}

enum order {
	ASCENDING,
	DESCENDING,
	INWARDS,
	SCATTERED,
	ORDER_COUNT
};

/* MANY adjacent mappings of 4 bytes each, which fill the set. */
static struct map_set *make_large(enum order order, size_t kind)
{
	struct map_set *set = NULL;

	pool.set_limit = MANY;
	for (uint64_t i = 0; i < MANY; i++) {
		const uint64_t places[] = { i, MANY - 1 - i, i % 2 ? MANY - 1 - i / 2 : i / 2, i * 7919 % MANY };

		CHECK(add(&set, 4 * places[order], 4 * places[order] + 4, kind, MAP_KEEP_BOTH_ENDS) == 0);
	}
	return set;
}

/* Returns how many nodes the change made. */
static size_t count_new_nodes(struct map_set **set, uint64_t start, uint64_t end)
{
	CHECK(map_tree_reserve(&pool.store, tree_of(*set)) == 0);

	const size_t spares = pool.store.spare_count;
	CHECK(add(set, start, end, 3, MAP_KEEP_BOTH_ENDS) == 0);
	return spares - pool.store.spare_count;
}

Test(map_set, a_change_after_a_fork_copies_a_few_paths_whatever_the_order_of_addresses)
{
	for (seed = 0; seed < ORDER_COUNT; seed++) {
		struct map_set *parent = make_large((enum order)seed, 3);
		const size_t height = check_balance(tree_of(parent)), bytes = pool.store.bytes;

		for (size_t i = 0; i < 2000; i++) {
			struct map_set *child = map_set_share(parent);
			const uint64_t start = random_below(4 * MANY), length = 1 + random_below(i % 2 ? 4 * MANY : 3);

			CHECK(count_new_nodes(&child, start, start + length) <= 6 * height);
			if (i % 100 < 2)
				check_balance(tree_of(child));
			map_set_release(&pool, &child);
			CHECK(pool.store.bytes == bytes);
		}
		CHECK(count_new_nodes(&parent, 400, 404) == 1);
		map_set_release(&pool, &parent);
	}
}

static int count_range(void *context, uint64_t start, uint64_t end)
{
	*(size_t *)context += start < end;
	return 0;
}

Test(map_set, adjacent_files_are_walked_in_a_few_steps)
{
	struct map_set *set = make_large(SCATTERED, 3);
	size_t steps = 0;

	map_tree_walk_files(tree_of(set), count_range, &steps);
	cr_expect(steps >= 1 && steps <= 4 * (size_t)tree_of(set)->height, "%zu steps", steps);
	map_set_release(&pool, &set);
}

Test(map_set, a_search_does_not_enter_a_subtree_that_holds_no_answer)
{
	struct map_set *set = make_large(ASCENDING, 2);
	const struct map_description all = { .end = 4 * MANY };
	size_t steps = 0;

	pool.now_ns = 9;
	cr_assert_eq(add(&set, 4 * MANY, 4 * MANY + 4, 3, MAP_KEEP_BOTH_ENDS), 0);

	/* The tree's summaries do not know of this, so only a search that visits the mapping can see it. */
	struct map_source *marked = map_tree_find(tree_of(set), 400)->source;
	marked->added_ns = 9;
	marked->is_file = true;
	cr_expect_not(map_set_has_newer(set, &all, 5));
	map_tree_walk_files(tree_of(set), count_range, &steps);
	cr_expect_eq(steps, 1);
	map_set_release(&pool, &set);
}

#define LIMIT 64
#define CHURN_START 100000

static void add_path(struct map_set **set, uint64_t start, uint64_t length, const char *path, uint16_t misc)
{
	const struct map_description map = {
		.start = start, .end = start + length, .record_type = PERF_RECORD_MMAP2, .misc = misc, .path = path
	};

	CHECK(map_set_add(&pool, set, &map, MAP_KEEP_BOTH_ENDS) == 0);
}

static bool sample(const struct map_set *set, uint64_t address)
{
	struct task_mapping found;

	if (!map_set_find(set, address, &found))
		return false;
	task_mapping_note_sample(&found);
	return true;
}

/* Adds many times more mappings than the set holds. Each is sampled or none, and the one at `busy` all along. */
static void churn(struct map_set **set, const char *path, bool are_sampled, uint64_t busy)
{
	for (size_t i = 0; i < 20 * (size_t)LIMIT; i++) {
		const uint64_t start = CHURN_START + 10 * ++last_serial;

		add_path(set, start, 4, path, 0);
		CHECK(i < LIMIT / 8 || map_tree_find(tree_of(*set), start - 10 * LIMIT / 8));
		CHECK(!are_sampled || sample(*set, start));
		CHECK(!busy || sample(*set, busy));
	}
}

Test(map_set, early_rare_and_sampled_code_outlasts_any_number_of_mappings)
{
	pool.set_limit = LIMIT;
	for (seed = 0; seed < 4; seed++) {
		const char *own = seed & 1 ? "/code" : "//anon", *churned = seed & 2 ? "/code" : "//anon";
		struct map_set *set = NULL;

		add_path(&set, 10, 4, own, 0);
		churn(&set, churned, false, 0);
		add_path(&set, 20, 4, own, 0);
		add_path(&set, 30, 5, churned, 0);
		add_path(&set, 40, 4, churned, 0);
		CHECK(sample(set, 20));
		churn(&set, churned, false, 0);
		CHECK(sample(set, 10) && sample(set, 20) && sample(set, 30) && !sample(set, 40));
		churn(&set, churned, true, 20);
		CHECK(!sample(set, 10));
		map_set_release(&pool, &set);
	}
}

static void expect_mapping(const struct map_set *set, uint64_t address, uint64_t start, uint64_t end, bool is_covered)
{
	struct task_mapping found;

	cr_assert(map_set_find(set, address, &found));
	cr_expect(found.start == start && found.end == end && strcmp(found.path, "//anon") == 0);
	cr_expect_str_eq(found.covered_path ? found.covered_path : "", is_covered ? "/code" : "");
	cr_expect(!is_covered || found.file_offset == start - 100);
}

Test(map_set, anonymous_memory_keeps_the_code_that_it_covers_also_in_the_next_file)
{
	struct map_set *set = NULL, *next = NULL;
	struct buf records = { 0 };
	const struct record_sink sink = collecting_sink(&records);
	struct map_description map;
	struct task_mapping found;
	size_t cursor = 0;

	pool.set_limit = LIMIT;
	add_path(&set, 100, 100, "/code", 0);
	add_path(&set, 120, 30, "//anon", PERF_RECORD_MISC_MMAP_DATA);
	add_path(&set, 120, 30, "//anon", 0);
	add_path(&set, 120, 100, "//anon", 0); /* the kernel has merged it with the next one */
	cr_assert_eq(map_set_emit(set, 1, 1, &sink), 0);
	for (const struct perf_event_header *record; (record = collected_next(&records, PERF_RECORD_MMAP2, &cursor));)
		cr_assert(map_describe(record, &map) && map_set_add(&pool, &next, &map, MAP_KEEP_BOTH_ENDS) == 0);
	for (size_t i = 0; i < 2; i++) {
		expect_mapping(i ? next : set, 199, 120, 200, true);
		expect_mapping(i ? next : set, 200, 200, 220, false);
	}
	cr_expect(map_set_find_code_beside(set, 210, false, &found) && found.start == 100 && found.end == 120);
	cr_expect_not(map_set_find_code_beside(set, 210, true, &found));

	add_path(&set, 120, 100, "/data", PERF_RECORD_MISC_MMAP_DATA);
	add_path(&set, 120, 100, "//anon", 0);
	expect_mapping(set, 199, 120, 220, false);
	map_set_release(&pool, &set);
	map_set_release(&pool, &next);
	cr_expect_eq(pool.store.bytes, 0);
	buf_free(&records);
}
