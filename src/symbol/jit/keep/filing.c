#include "symbol/jit/keep/filing.h"

#include "symbol/jit/index.h"

#define MAX_PINNED 16

struct generation {
	enum index_word series;
	uint64_t since_ns, replaced_ns;
	bool is_pinned;
};

static struct generation *generations_of(const struct filing *filing, size_t *count)
{
	*count = filing->generations.size / sizeof(struct generation);
	return (struct generation *)(void *)filing->generations.data;
}

void filing_free(struct filing *filing)
{
	buf_free(&filing->generations);
}

static void add_line(struct filing *filing, struct cabinet *cabinet, enum index_word word, uint64_t value)
{
	const bool is_first = !filing->owner;
	char name[ITEM_NAME_BYTES];
	struct buf text = { 0 };

	if (is_first) {
		filing->owner = ++cabinet->last_owner;
		index_print(&text, (struct index_line){ INDEX_BEGIN, filing->begin_ns, 0 });
	}
	if (word != INDEX_BEGIN)
		index_print(&text, (struct index_line){ word, filing->begin_ns, value });
	index_name(filing->pid, name);
	outbox_append(cabinet->outbox, filing->owner, name, is_first, &text);
}

static void begin_generation(struct filing *filing, struct cabinet *cabinet, enum index_word series, uint64_t since_ns)
{
	const struct generation added = { series, max_u64(since_ns, filing->since_ns[series] + 1), TIME_NEVER, false };
	size_t count;
	struct generation *generations = generations_of(filing, &count);

	for (size_t i = 0; i < count; i++) {
		if (generations[i].series == series)
			generations[i].replaced_ns = min_u64(generations[i].replaced_ns, added.since_ns);
	}
	buf_append(&filing->generations, &added, sizeof(added));
	filing->since_ns[series] = added.since_ns;
	filing->is_open[series] = true;
	if (!filing->owner)
		add_line(filing, cabinet, INDEX_BEGIN, 0);
}

/* Text that the store refuses may replace what it has. So the index then gets a generation that has no item. */
static void guard_against_gap(const struct filing *filing, struct cabinet *cabinet, enum index_word series,
			      uint64_t since_ns)
{
	const struct index_line line = { series, filing->begin_ns, max_u64(since_ns, filing->since_ns[series] + 1) };
	char name[ITEM_NAME_BYTES];
	struct buf text = { 0 };

	index_print(&text, line);
	index_name(filing->pid, name);
	outbox_tell_gap(cabinet->outbox, filing->owner, series, name, &text);
}

static void take_text(struct filing *filing, struct cabinet *cabinet, enum index_word series, struct watched_file *file)
{
	const bool is_new = file->was_rewritten || !filing->is_open[series];
	char name[ITEM_NAME_BYTES];
	struct buf text = { 0 };

	if (is_new)
		begin_generation(filing, cabinet, series, file->since_ns);
	file->was_rewritten = false;
	if (!file->follower.dump.has_times)
		perf_map_print_time(&text, file->since_ns, file->seen_ns);
	buf_append(&text, file->text.data, file->text.size);
	text.failed |= file->text.failed;
	buf_free(&file->text);
	index_item_name(filing->pid, series, filing->since_ns[series], name);
	outbox_append(cabinet->outbox, filing->owner, name, is_new, &text);
	if (is_new)
		add_line(filing, cabinet, series, filing->since_ns[series]);
	guard_against_gap(filing, cabinet, series, file->since_ns);
}

/* Only what was found while the process lived is certain. */
static enum jit_problem problem_of(const struct filing *filing, const struct watch *watch)
{
	const struct watched_file *map = &watch->files[INDEX_MAP], *dump = &watch->files[INDEX_DUMP];
	const enum jit_problem problem = map->problem > JIT_NO_MAP ? map->problem : dump->problem;

	if (!watch->was_seen_alive || problem == JIT_TOO_NEW)
		return filing->problem;
	if (problem > JIT_NO_MAP)
		return problem;
	return map->follower.skipped_bytes ? JIT_TOO_OLD : JIT_FINE;
}

void filing_take(struct filing *filing, struct cabinet *cabinet, struct watch *watch)
{
	const enum jit_problem problem = problem_of(filing, watch);

	for (size_t i = 0; i < WATCH_FILES; i++) {
		if (watch->files[i].text.size || watch->files[i].text.failed)
			take_text(filing, cabinet, (enum index_word)i, &watch->files[i]);
	}
	if (problem != filing->problem)
		add_line(filing, cabinet, INDEX_PROBLEM, problem);
	filing->problem = problem;
}

void filing_set_parent(struct filing *filing, struct cabinet *cabinet, uint32_t pid, uint64_t fork_ns)
{
	if (filing->has_parent)
		return;
	filing->has_parent = true;
	add_line(filing, cabinet, INDEX_FORK, fork_ns);
	add_line(filing, cabinet, INDEX_PARENT, pid);
}

void filing_set_exec(struct filing *filing, struct cabinet *cabinet, uint64_t exec_ns)
{
	if (!filing->owner || exec_ns == filing->exec_ns)
		return;
	filing->exec_ns = exec_ns;
	add_line(filing, cabinet, INDEX_EXEC, exec_ns);
}

void filing_end(struct filing *filing, struct cabinet *cabinet, uint64_t end_ns)
{
	filing->end_ns = end_ns;
	if (filing->owner)
		add_line(filing, cabinet, INDEX_END, end_ns);
}

bool filing_recover(struct filing *filing, struct cabinet *cabinet)
{
	if (!filing->owner || !outbox_has_failed(cabinet->outbox, filing->owner))
		return false;
	outbox_forget(cabinet->outbox, filing->owner);
	filing->owner = filing->exec_ns = 0;
	filing->problem = JIT_FINE;
	filing->has_parent = false;
	memset(filing->is_open, 0, sizeof(filing->is_open));
	return true;
}

void filing_pin(struct filing *filing, uint64_t fork_ns)
{
	size_t count;
	struct generation *generations = generations_of(filing, &count);

	for (size_t i = 0; i < count; i++)
		generations[i].is_pinned |= generations[i].since_ns <= fork_ns && fork_ns < generations[i].replaced_ns;
}

void filing_need(struct filing *filing, struct cabinet *cabinet, uint32_t sequence, uint64_t before_ns)
{
	size_t count, kept = 0;
	struct generation *generations = generations_of(filing, &count);
	char name[ITEM_NAME_BYTES];

	index_name(filing->pid, name);
	if (filing->owner)
		outbox_need(cabinet->outbox, name, sequence);
	for (size_t i = 0; i < count; i++) {
		index_item_name(filing->pid, generations[i].series, generations[i].since_ns, name);
		outbox_need(cabinet->outbox, name, sequence);
		if (generations[i].replaced_ns >= before_ns || (generations[i].is_pinned && kept < MAX_PINNED))
			generations[kept++] = generations[i];
	}
	buf_truncate(&filing->generations, kept * sizeof(*generations));
}
