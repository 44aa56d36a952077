#include "profile/flame/graph.h"

#include "base/container/hash.h"
#include "base/container/map64.h"
#include "base/text/escape.h"
#include "profile/function_names.h"
#include "symbol/resolver.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define UNPLACED 0

/* Where one of the profile's stacks is under the first process that had it. Most have only one. */
struct place {
	uint32_t process; /* the process's stack plus one */
	uint32_t stack;
};

/* Any other stack: one of a further process, or one that has a merged frame. */
struct shared_stack {
	struct profile_stack key;
	uint32_t stack; /* plus one */
};

struct builder {
	struct flame_graph *graph;
	uint32_t *frames;     /* ours for each of the profile's */
	bool *is_merged;      /* for each of ours: it stands for several of the profile's */
	struct place *places; /* for each of the profile's stacks */
	uint32_t *path;
	struct intern shared;
};

static uint32_t add_frame(struct flame_graph *graph, const struct flame_frame *frame)
{
	return intern_add(&graph->frames, frame, sizeof(*frame), sizeof(*frame));
}

static uint32_t add_stack(struct flame_graph *graph, uint32_t caller, uint32_t frame)
{
	const struct profile_stack stack = { caller, frame };

	buf_append(&graph->stacks, &stack, sizeof(stack));
	return graph->stack_count++;
}

static uint32_t share_stack(struct builder *builder, uint32_t caller, uint32_t frame)
{
	const struct profile_stack key = { caller, frame };
	const uint32_t number = intern_add(&builder->shared, &key, sizeof(key), sizeof(struct shared_stack));

	if (number == INTERN_FAILED)
		return 0;

	struct shared_stack *shared = (struct shared_stack *)builder->shared.items + number;
	if (!shared->stack)
		shared->stack = add_stack(builder->graph, caller, frame) + 1;
	return shared->stack - 1;
}

/* Two builds may have "parse.isra.0" and "parse.part.3" for one function. */
static const char *name_across_builds(struct flame_graph *graph, const char *symbol)
{
	const struct dictionary_entry *entry = dictionary_add(&graph->names, symbol, function_name_length(symbol));

	return entry ? entry->key : symbol;
}

static struct flame_frame frame_for(struct flame_graph *graph, const struct profile_frame *frame)
{
	struct flame_frame out = { frame->symbol, frame->dso, FLAME_USER, frame->is_inlined };

	if (frame->is_cut)
		return (struct flame_frame){ .kind = FLAME_CUT };
	if (is_kernel_mode(frame->mode))
		out.kind = FLAME_KERNEL;
	else if (frame->is_jit)
		out.kind = FLAME_JIT;
	if (frame->is_jit)
		out.dso = NULL; /* it is named after the pid */
	if (flame_is_diff(graph) && frame->symbol) {
		out.symbol = name_across_builds(graph, frame->symbol);
		out.dso = NULL;
		out.is_inlined = false; /* the other build may call it */
	}
	return out;
}

/*
 * In a diff of ./old and ./new, the stacks would have no box in common. So if most samples of each side are of a
 * process name that the other side lacks, this gives those two names. Else it gives NULL for both.
 */
static void find_renamed(const struct profile *profile, const char *names[SIDE_COUNT])
{
	struct map64 samples[SIDE_COUNT] = { 0 };
	uint64_t all[SIDE_COUNT] = { 0 }, most[SIDE_COUNT] = { 0 };

	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const struct profile_thread *thread = profile_thread(profile, cell->thread);
		const enum side side = profile->events[thread->event].is_baseline ? SIDE_A : SIDE_B;
		struct map64_slot *sum =
			thread->is_idle ? NULL : map64_insert(&samples[side], (uintptr_t)thread->process);

		if (!sum)
			continue;
		all[side] += cell->samples;
		sum->number += cell->samples;
		if (sum->number > most[side]) {
			most[side] = sum->number;
			names[side] = thread->process;
		}
	}
	if (most[SIDE_A] <= all[SIDE_A] / 2 || map64_find(&samples[SIDE_B], (uintptr_t)names[SIDE_A]) ||
	    most[SIDE_B] <= all[SIDE_B] / 2 || map64_find(&samples[SIDE_A], (uintptr_t)names[SIDE_B]))
		names[SIDE_A] = names[SIDE_B] = NULL;
	map64_free(&samples[SIDE_A]);
	map64_free(&samples[SIDE_B]);
}

static const char *join_names(struct flame_graph *graph, const char *const names[SIDE_COUNT])
{
	struct buf text = { 0 };

	buf_printf(&text, "%s → %s", names[SIDE_A], names[SIDE_B]);

	const char *joined = dictionary_text(&graph->names, buf_text(&text));
	graph->names.failed |= text.failed;
	buf_free(&text);
	return joined;
}

static uint32_t place_stack(struct builder *builder, uint32_t stack, uint32_t process)
{
	const struct profile *profile = builder->graph->profile;
	bool is_merged = false;
	size_t depth = 0;

	for (; stack != NO_CALLER && builder->places[stack].process != process + 1;
	     stack = profile_stack(profile, stack)->caller)
		builder->path[depth++] = stack;

	uint32_t placed = stack == NO_CALLER ? process : builder->places[stack].stack;
	while (depth--) {
		const uint32_t frame = builder->frames[profile_stack(profile, builder->path[depth])->frame];
		struct place *place = &builder->places[builder->path[depth]];

		is_merged |= builder->is_merged[frame];
		if (is_merged || place->process != UNPLACED) {
			placed = share_stack(builder, placed, frame);
		} else {
			placed = add_stack(builder->graph, placed, frame);
			*place = (struct place){ process + 1, placed };
		}
	}
	return placed;
}

static uint32_t place_process(struct builder *builder, const char *name)
{
	const struct flame_frame frame = { .symbol = name, .kind = FLAME_PROCESS };

	return share_stack(builder, NO_CALLER, add_frame(builder->graph, &frame));
}

static void place_cells(struct builder *builder)
{
	struct flame_graph *graph = builder->graph;
	const struct profile *profile = graph->profile;
	const char *name = NULL, *renamed[SIDE_COUNT] = { NULL, NULL };
	uint32_t process = NO_CALLER;

	if (flame_is_diff(graph))
		find_renamed(profile, renamed);

	const char *joined = renamed[SIDE_A] ? join_names(graph, renamed) : NULL;
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);

		if (name != profile_thread(profile, cell->thread)->process) {
			name = profile_thread(profile, cell->thread)->process;
			process = place_process(builder,
						name == renamed[SIDE_A] || name == renamed[SIDE_B] ? joined : name);
		}
		graph->cell_stacks[i] = place_stack(builder, cell->stack, process);
	}
}

/* Returns false if out of memory. */
static bool add_frames(const struct builder *builder)
{
	struct flame_graph *graph = builder->graph;

	for (uint32_t i = 0; i < graph->profile->frames.count; i++) {
		const struct flame_frame frame = frame_for(graph, profile_frame(graph->profile, i));
		const uint32_t known = graph->frames.count;

		builder->frames[i] = add_frame(graph, &frame);
		if (graph->frames.failed)
			return false;
		builder->is_merged[builder->frames[i]] = builder->frames[i] < known;
	}
	return true;
}

int flame_graph_build(struct flame_graph *graph)
{
	const struct profile *profile = graph->profile;
	struct builder builder = {
		.graph = graph,
		.frames = calloc(profile->frames.count + 1, sizeof(*builder.frames)),
		.is_merged = calloc(profile->frames.count + 1, sizeof(*builder.is_merged)),
		.places = calloc(profile->stacks.count + 1, sizeof(*builder.places)),
		.path = calloc(profile->stacks.count + 1, sizeof(*builder.path)),
	};

	graph->cell_stacks = calloc(profile->cells.count + 1, sizeof(*graph->cell_stacks));

	const bool has_memory = builder.frames && builder.is_merged && builder.places && builder.path &&
				graph->cell_stacks && add_frames(&builder);
	if (has_memory)
		place_cells(&builder);

	const bool failed = !has_memory || builder.shared.failed || graph->names.failed || graph->frames.failed ||
			    graph->stacks.failed;
	free(builder.frames);
	free(builder.is_merged);
	free(builder.places);
	free(builder.path);
	intern_free(&builder.shared);
	return failed ? -ENOMEM
		      : measures_find(&graph->measures, profile, flame_is_diff(graph), graph->config.prefers_sum);
}

void flame_graph_free(struct flame_graph *graph)
{
	free(graph->measures.list);
	dictionary_free(&graph->names);
	intern_free(&graph->frames);
	buf_free(&graph->stacks);
	free(graph->cell_stacks);
}

const char *flame_kind_name(enum flame_kind kind)
{
	static const char *const names[] = { [FLAME_USER] = "user",
					     [FLAME_KERNEL] = "kernel",
					     [FLAME_JIT] = "jit",
					     [FLAME_PROCESS] = "process",
					     [FLAME_CUT] = "cut" };

	return names[kind];
}

static const char *raw_name(const struct flame_frame *frame)
{
	if (frame->symbol || frame->dso)
		return frame->symbol ? frame->symbol : frame->dso;
	return frame->kind == FLAME_CUT ? "[callers missing]" : frame->kind == FLAME_JIT ? "[JIT code]" : "[unknown]";
}

void flame_frame_name(const struct flame_frame *frame, struct buf *out)
{
	const char *name = raw_name(frame);
	const bool needs_brackets = !frame->symbol && name[0] != '[';

	buf_append(out, "[", needs_brackets);
	escape_terminal(out, name);
	buf_append(out, "]", needs_brackets);
}

/* A part that ends in a digit is taken for a compiler's, as in "Serve.func3". With a space, it may be a JIT's path. */
static const char *last_part(const char *symbol)
{
	const char *last = symbol, *end = symbol + function_name_length(symbol);
	size_t depth = 0;

	for (const char *at = symbol; at < end && (depth || *at != ' '); at++) {
		if (strchr("(<[{", *at)) {
			depth++;
		} else if (depth) {
			depth -= strchr(")>]}", *at) != NULL;
		} else if (at > symbol && (*at == '.' || (*at == ':' && at[-1] == ':')) &&
			   (isalpha((uint8_t)at[1]) || at[1] == '_')) {
			if (!isdigit((uint8_t)at[strcspn(at + 1, ".:")]))
				last = at + 1;
		}
	}
	return last;
}

void flame_frame_short_name(const struct flame_frame *frame, struct buf *out)
{
	const char *part = frame->symbol && frame->kind != FLAME_PROCESS ? last_part(frame->symbol) : frame->symbol;

	if (part)
		escape_terminal(out, part);
	else
		flame_frame_name(frame, out);
}

uint32_t flame_frame_shade(const struct flame_frame *frame)
{
	const char *name = raw_name(frame);

	return (uint32_t)((hash_bytes(HASH_START, name, strlen(name)) * GOLDEN_RATIO) >> 32) % FLAME_SHADES;
}
