#include "symbol/jit/listing.h"

#include "base/system/file.h"

#include <stdlib.h>

#define FORK_SLACK_NS NS_PER_S /* between the start that /proc gives and the FORK record */

struct generation {
	uint64_t since_ns;
	struct jit_source *source; /* only while the time is near it */
	bool is_missing;
};

static struct generation *generations_of(const struct listing *listing, enum index_word series, size_t *count)
{
	*count = listing->series[series].size / sizeof(struct generation);
	return (struct generation *)(void *)listing->series[series].data;
}

void listing_destroy(struct listing *listing)
{
	for (struct listing *parent; listing; listing = parent) {
		for (size_t series = 0; series < INDEX_SERIES_COUNT; series++) {
			size_t count;
			struct generation *generations = generations_of(listing, (enum index_word)series, &count);

			for (size_t i = 0; i < count; i++)
				source_release(&generations[i].source);
			buf_free(&listing->series[series]);
		}
		source_release(&listing->found[0]);
		source_release(&listing->found[1]);
		free(listing->life.dump_path);
		parent = listing->parent;
		free(listing);
	}
}

static void remember(const struct listing *listing, enum index_word word, uint64_t value)
{
	struct jit_context *context = listing->context;

	used_add_line(&context->sources.used, context->origin.run_id, listing->life.pid,
		      (struct index_line){ word, listing->begin_ns, value });
}

/* Finds the last process of the pid to begin by time_ns, and limits the listing to its time. */
static bool choose_process(struct listing *listing, const char *index)
{
	uint64_t begin_ns = 0, end_ns = TIME_NEVER;
	struct index_line line;
	bool has_begun = false;

	for (const char *cursor = index; index_next(&cursor, &line);) {
		if (line.word == INDEX_BEGIN && line.begin_ns > listing->time_ns) {
			listing->end_ns = min_u64(listing->end_ns, line.begin_ns - 1);
		} else if (line.word == INDEX_BEGIN) {
			begin_ns = max_u64(begin_ns, line.begin_ns);
			has_begun = true;
		}
	}
	for (const char *cursor = index; index_next(&cursor, &line);) {
		if (line.word == INDEX_END && line.begin_ns == begin_ns)
			end_ns = min_u64(end_ns, line.value);
	}
	if (!has_begun)
		return false;
	listing->first_ns = end_ns < listing->time_ns ? end_ns + 1 : begin_ns;
	/* A killed recorder writes no end. */
	if (end_ns < listing->time_ns || begin_ns + FORK_SLACK_NS < listing->life.fork_ns)
		return false;
	listing->begin_ns = begin_ns;
	listing->end_ns = min_u64(listing->end_ns, end_ns);
	listing->has_ended = end_ns != TIME_NEVER;
	return true;
}

static void take_line(struct listing *listing, struct index_line line)
{
	const struct generation generation = { .since_ns = line.value };

	if (line.word < INDEX_SERIES_COUNT)
		buf_append(&listing->series[line.word], &generation, sizeof(generation));
	else if (line.word == INDEX_PARENT)
		listing->parent_pid = (uint32_t)line.value;
	else if (line.word == INDEX_FORK)
		listing->fork_ns = line.value;
	else if (line.word == INDEX_EXEC && line.value <= listing->time_ns)
		listing->exec_ns = max_u64(listing->exec_ns, line.value);
	else if (line.word == INDEX_EXEC)
		listing->end_ns = min_u64(listing->end_ns, line.value - 1);
	else if (line.word == INDEX_PROBLEM && line.value < JIT_PROBLEM_COUNT)
		listing->problem = (enum jit_problem)line.value;
	remember(listing, line.word, line.value);
}

static int by_time(const void *left, const void *right)
{
	const struct generation *a = left, *b = right;

	return compare_numbers(a->since_ns, b->since_ns);
}

/* Several stores may tell of one generation. */
static void sort_series(struct listing *listing, enum index_word series)
{
	size_t count, kept = 0;
	struct generation *generations = generations_of(listing, series, &count);

	if (count)
		qsort(generations, count, sizeof(*generations), by_time);
	for (size_t i = 0; i < count; i++) {
		if (!kept || generations[i].since_ns != generations[kept - 1].since_ns)
			generations[kept++] = generations[i];
	}
	buf_truncate(&listing->series[series], kept * sizeof(*generations));
	listing->context->sources.failed |= listing->series[series].failed;
}

static void read_index(struct listing *listing)
{
	struct jit_context *context = listing->context;
	struct buf index = { 0 };
	struct index_line line;

	sources_read_index(&context->sources, context->origin.run_id, listing->life.pid, &index);
	if (choose_process(listing, buf_text(&index))) {
		for (const char *cursor = buf_text(&index); index_next(&cursor, &line);) {
			if (line.begin_ns == listing->begin_ns)
				take_line(listing, line);
		}
	}
	for (size_t series = 0; series < INDEX_SERIES_COUNT; series++)
		sort_series(listing, (enum index_word)series);
	buf_free(&index);
}

struct listing *listing_create(struct jit_context *context, const struct life *life, uint64_t time_ns)
{
	struct listing *listing = malloc(sizeof(*listing));
	const uint64_t born_ns = life->exec_ns ? life->exec_ns : life->fork_ns;

	if (!listing) {
		context->sources.failed = true;
		return NULL;
	}
	*listing = (struct listing){ .context = context,
				     .life = *life,
				     .time_ns = time_ns,
				     .begin_ns = min_u64(born_ns ? born_ns : sub_or_zero(context->start_ns, NS_PER_S),
							 time_ns),
				     .exec_ns = life->exec_ns,
				     .end_ns = TIME_NEVER };
	listing->life.dump_path = life->dump_path ? strdup(life->dump_path) : NULL;
	context->sources.failed |= life->dump_path && !listing->life.dump_path;
	read_index(listing);
	remember(listing, INDEX_BEGIN, 0);
	if (life->parent) {
		listing->parent_pid = life->parent->pid;
		listing->fork_ns = life->fork_ns;
	}
	/* A recorded fork knows better than the index whether the parent had any code by then. */
	if (listing->exec_ns || (life->fork_ns && !life->parent))
		listing->parent_pid = 0;
	listing->life.exec_ns = listing->exec_ns;
	listing->first_ns = min_u64(max_u64(listing->first_ns, listing->exec_ns), time_ns);
	listing->last_ns = listing->end_ns;
	return listing;
}

/* The first reason stands, unless it is only that there is no map. */
static void note_problem(struct listing *listing, enum jit_problem problem)
{
	if (problem && (listing->problem <= JIT_NO_MAP || jit_problem_is_limit(problem)))
		listing->problem = problem;
}

static void search_for(struct listing *listing, const struct map_search *search, bool wants_dump)
{
	const enum index_word series = wants_dump ? INDEX_FOUND_DUMP : INDEX_FOUND_MAP;
	struct jit_context *context = listing->context;
	char name[ITEM_NAME_BYTES];
	struct map_status status;
	int fd;

	note_problem(listing, map_search_open(search, wants_dump, &fd, &status));
	if (fd < 0)
		return;
	index_item_name(listing->life.pid, series, listing->begin_ns, name);

	const struct dump_clock clock = map_search_dump_clock(search, &status);
	struct jit_source *source = sources_get_found(&context->sources, context->origin.run_id, name, fd, &status,
						      wants_dump ? &clock : NULL);
	file_close(&fd);
	if (!source)
		return;
	listing->found[!wants_dump] = source;
	note_problem(listing, source->problem);
	if (!jit_problem_is_limit(source->problem))
		remember(listing, series, listing->begin_ns);
}

/* The recorder knew the process, so its refusal stands. A stale map may since have been replaced by a sound one. */
static bool is_settled(const struct listing *listing)
{
	if (listing->has_ended)
		return true;
	if (listing->problem == JIT_TOO_OLD)
		return listing->series[INDEX_MAP].size != 0;
	return listing->problem > JIT_UNREADABLE && listing->problem != JIT_NOT_STORED;
}

static void search_machine(struct listing *listing)
{
	struct jit_context *context = listing->context;
	const bool was_packed = listing->series[INDEX_FOUND_DUMP].size || listing->series[INDEX_FOUND_MAP].size;
	struct map_search search = { .origin = &context->origin,
				     .exits = &context->exits,
				     .symfs = context->symfs,
				     .only_symfs = context->sources.packs || is_settled(listing),
				     .life = &listing->life,
				     .time_ns = listing->time_ns };

	listing->has_searched = true;
	if (was_packed)
		return;
	map_search_start(&search);
	search_for(listing, &search, true);
	search_for(listing, &search, false);
	if (listing->parent_pid || listing->exec_ns || listing->life.fork_ns)
		return;
	listing->parent_pid = map_search_parent(&search, &listing->fork_ns);
	if (listing->parent_pid) {
		remember(listing, INDEX_PARENT, listing->parent_pid);
		remember(listing, INDEX_FORK, listing->fork_ns);
	}
}

static struct jit_source *source_of(struct listing *listing, enum index_word series, struct generation *generation)
{
	struct jit_context *context = listing->context;
	char name[ITEM_NAME_BYTES];

	if (generation->source || generation->is_missing)
		return generation->source;
	index_item_name(listing->life.pid, series, generation->since_ns, name);
	generation->source = sources_get_stored(&context->sources, context->origin.run_id, name);
	generation->is_missing = !generation->source;
	listing->has_stored |= generation->source != NULL;
	note_problem(listing, generation->source ? generation->source->problem : JIT_NOT_STORED);
	return generation->source;
}

struct question {
	uint64_t address, time_ns;
	struct match now, later;
	uint64_t last_ns;
};

static void hold_until(struct question *question, uint64_t change_ns)
{
	if (change_ns != TIME_NEVER && change_ns > question->time_ns)
		question->last_ns = min_u64(question->last_ns, change_ns - 1);
}

static void ask_source(const struct listing *listing, const struct jit_source *source, struct question *question)
{
	uint64_t next_ns, unused;

	if (!source || question->now.code)
		return;

	const struct code_map *codes = &source->map.codes;
	struct code *code = code_map_find(codes, question->address, question->time_ns, &next_ns);
	hold_until(question, next_ns);
	if (code && code->seen_ns >= listing->exec_ns) {
		question->now = (struct match){ code, code_name(codes, code) };
		return;
	}
	if (question->later.code || next_ns == TIME_NEVER || next_ns > listing->end_ns)
		return;
	/* A map may be written long after its code has run, but a dump's times are those of the code. */
	code = code_map_find(codes, question->address, next_ns, &unused);
	if (code && code->seen_ns > code->since_ns)
		question->later = (struct match){ code, code_name(codes, code) };
}

static size_t count_begun(const struct generation *generations, size_t count, uint64_t time_ns)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = (low + count) / 2;

		if (generations[middle].since_ns <= time_ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void ask_series(struct listing *listing, enum index_word series, struct question *question)
{
	size_t count;
	struct generation *generations = generations_of(listing, series, &count);
	const size_t next = count_begun(generations, count, question->time_ns);

	if (question->now.code)
		return;
	for (size_t *kept = &listing->first_kept[series]; *kept + 2 < next; ++*kept)
		source_release(&generations[*kept].source);

	const struct jit_source *current = next ? source_of(listing, series, &generations[next - 1]) : NULL;
	ask_source(listing, current, question);
	/* Until the recorder saw the rewritten map, the earlier one may have been there. */
	if (!question->now.code && next > 1 && current && question->time_ns < current->map.first_seen_ns) {
		hold_until(question, current->map.first_seen_ns);
		ask_source(listing, source_of(listing, series, &generations[next - 2]), question);
	}
	if (next == count)
		return;
	hold_until(question, generations[next].since_ns);
	if (!question->now.code && !question->later.code && generations[next].since_ns <= listing->end_ns)
		ask_source(listing, source_of(listing, series, &generations[next]), question);
}

static void ask_machine(struct listing *listing, struct question *question)
{
	if (!listing->has_searched)
		search_machine(listing);
	ask_source(listing, listing->found[0], question);
	ask_source(listing, listing->found[1], question);
}

struct match listing_find(struct listing *listing, uint64_t address, uint64_t time_ns, struct match *later,
			  uint64_t *last_ns)
{
	struct question question = { .address = address, .time_ns = time_ns, .last_ns = *last_ns };

	/* In a live pipe, the store is behind. */
	if (listing->context->is_live)
		ask_machine(listing, &question);
	ask_series(listing, INDEX_DUMP, &question);
	ask_series(listing, INDEX_MAP, &question);
	if (!question.now.code && !question.later.code) {
		ask_series(listing, INDEX_FOUND_DUMP, &question);
		ask_series(listing, INDEX_FOUND_MAP, &question);
		ask_machine(listing, &question);
	}
	*later = question.later;
	*last_ns = question.last_ns;
	return question.now;
}

struct listing *listing_parent(struct listing *listing)
{
	/* A child has its parent's dump mapped. */
	const struct life unknown = { .pid = listing->parent_pid, .dump_path = listing->life.dump_path };
	const struct life *known = listing->life.parent;

	if (!listing->parent && listing->parent_pid)
		listing->parent = listing_create(listing->context, known ? known : &unknown, listing->fork_ns);
	return listing->parent;
}

enum jit_problem listing_problem(const struct listing *listing)
{
	const bool has_names = listing->has_stored || listing->found[0] || listing->found[1];

	if (!has_names)
		return listing->problem ? listing->problem : JIT_NO_MAP;
	return jit_problem_is_limit(listing->problem) || listing->problem == JIT_DAMAGED ? listing->problem : JIT_FINE;
}
