#include "profile/flame/graph.h"

#include "base/container/hash.h"
#include "base/text/escape.h"
#include "symbol/resolver.h"

#include <errno.h>
#include <stdlib.h>

/* Where one of the profile's stacks was put last. Most stacks belong to one process, so one place is enough. */
struct place {
	uint32_t process; /* its stack plus two, which makes NO_CALLER 1 and leaves 0 for "nowhere yet" */
	uint32_t stack;
};

struct builder {
	struct flame_graph *graph;
	uint32_t *frames;     /* ours, for each of the profile's */
	uint32_t *processes;  /* the stack that stands for each thread's process, or NO_CALLER */
	struct place *places; /* for each of the profile's stacks */
	uint32_t *path;
};

static uint32_t add_frame(struct flame_graph *graph, const struct flame_frame *frame)
{
	return intern_add(&graph->frames, frame, sizeof(*frame), sizeof(*frame));
}

static uint32_t add_stack(struct flame_graph *graph, uint32_t caller, uint32_t frame)
{
	const struct profile_stack stack = { caller, frame };

	return intern_add(&graph->stacks, &stack, sizeof(stack), sizeof(stack));
}

static struct flame_frame frame_for(const struct profile_frame *frame, bool is_diff)
{
	struct flame_frame out = { frame->symbol, frame->dso, FLAME_USER, frame->is_inlined };

	if (frame->is_cut)
		return (struct flame_frame){ .kind = FLAME_CUT };
	if (is_kernel_mode(frame->mode))
		out.kind = FLAME_KERNEL;
	else if (frame->is_jit)
		out.kind = FLAME_JIT;
	/* The image of JIT code is named after its pid. */
	if (frame->is_jit || (is_diff && frame->symbol))
		out.dso = NULL;
	return out;
}

/* As in a diff of ./old and ./new, whose stacks would otherwise have nothing in common. */
static bool has_one_process_a_side(const struct profile *profile)
{
	const char *names[SIDE_COUNT] = { NULL, NULL };

	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_thread *thread = profile_thread(profile, profile_cell(profile, i)->thread);
		const char **name = &names[profile->events[thread->event].is_baseline ? SIDE_A : SIDE_B];

		if (*name && *name != thread->process)
			return false;
		*name = thread->process;
	}
	return names[SIDE_A] != names[SIDE_B];
}

static void add_processes(const struct builder *builder)
{
	struct flame_graph *graph = builder->graph;
	const bool is_left_out = flame_is_diff(graph) && has_one_process_a_side(graph->profile);

	for (uint32_t i = 0; i < graph->profile->threads.count; i++) {
		const struct flame_frame frame = { .symbol = profile_thread(graph->profile, i)->process,
						   .kind = FLAME_PROCESS };

		builder->processes[i] = is_left_out ? NO_CALLER : add_stack(graph, NO_CALLER, add_frame(graph, &frame));
	}
}

static uint32_t place_stack(const struct builder *builder, uint32_t stack, uint32_t process)
{
	const struct profile *profile = builder->graph->profile;
	size_t depth = 0;

	for (; stack != NO_CALLER && builder->places[stack].process != process + 2;
	     stack = profile_stack(profile, stack)->caller)
		builder->path[depth++] = stack;

	uint32_t placed = stack == NO_CALLER ? process : builder->places[stack].stack;
	while (depth) {
		stack = builder->path[--depth];
		placed = add_stack(builder->graph, placed, builder->frames[profile_stack(profile, stack)->frame]);
		builder->places[stack] = (struct place){ process + 2, placed };
	}
	return placed;
}

static void fill(const struct builder *builder)
{
	struct flame_graph *graph = builder->graph;
	const struct profile *profile = graph->profile;

	for (uint32_t i = 0; i < profile->frames.count; i++) {
		const struct flame_frame frame = frame_for(profile_frame(profile, i), flame_is_diff(graph));

		builder->frames[i] = add_frame(graph, &frame);
	}
	add_processes(builder);
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const uint32_t stack = place_stack(builder, cell->stack, builder->processes[cell->thread]);
		const struct flame_frame unknown = { .kind = FLAME_USER };

		graph->cell_stacks[i] =
			stack != NO_CALLER ? stack : add_stack(graph, stack, add_frame(graph, &unknown));
	}
}

int flame_graph_build(struct flame_graph *graph)
{
	const struct profile *profile = graph->profile;
	const struct builder builder = {
		.graph = graph,
		.frames = calloc(profile->frames.count + 1, sizeof(*builder.frames)),
		.processes = calloc(profile->threads.count + 1, sizeof(*builder.processes)),
		.places = calloc(profile->stacks.count + 1, sizeof(*builder.places)),
		.path = calloc(profile->stacks.count + 1, sizeof(*builder.path)),
	};

	graph->cell_stacks = calloc(profile->cells.count + 1, sizeof(*graph->cell_stacks));

	const bool has_memory =
		builder.frames && builder.processes && builder.places && builder.path && graph->cell_stacks;
	if (has_memory)
		fill(&builder);
	free(builder.frames);
	free(builder.processes);
	free(builder.places);
	free(builder.path);
	if (!has_memory || graph->frames.failed || graph->stacks.failed)
		return -ENOMEM;
	return measures_find(&graph->measures, profile, flame_is_diff(graph), graph->config.prefers_sum);
}

void flame_graph_free(struct flame_graph *graph)
{
	free(graph->measures.list);
	intern_free(&graph->frames);
	intern_free(&graph->stacks);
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

uint32_t flame_frame_shade(const struct flame_frame *frame)
{
	const char *name = raw_name(frame);

	return (uint32_t)((hash_bytes(HASH_START, name, strlen(name)) * GOLDEN_RATIO) >> 32) % FLAME_SHADES;
}
