/*
 * graph.h - a profile's stacks as a flame graph shows them: under their process's name, with frames that look alike
 * made one. The page and the picture both read it.
 */
#ifndef FASTREC_PROFILE_FLAME_GRAPH_H
#define FASTREC_PROFILE_FLAME_GRAPH_H

#include "base/container/buf.h"
#include "base/container/dictionary.h"
#include "profile/flame/measures.h"

/* The profile must have these. DETAIL_INLINED is optional, and DETAIL_TIME gives the page a timeline. */
#define FLAME_DETAILS                                                                                           \
	(DETAIL_SYMBOL | DETAIL_DSO | DETAIL_CALLERS | DETAIL_CUTS | DETAIL_COMMAND | DETAIL_PID | DETAIL_TID | \
	 DETAIL_IDLE)

#define FLAME_SHADES 4

enum flame_kind {
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_JIT,
	FLAME_PROCESS,
	FLAME_CUT,
	FLAME_KIND_COUNT
};

struct flame_frame {
	const char *symbol; /* or a process's name. NULL if unknown */
	const char *dso;    /* NULL where it must not tell frames apart, as in a diff of two builds */
	uint32_t kind;	    /* an enum flame_kind */
	uint32_t is_inlined;
};

struct flame_config {
	const char *title;
	const char *sides[SIDE_COUNT]; /* what a diff compares; else NULL */
	const char *dates[SIDE_COUNT]; /* of the first and the last sample, or NULL */
	const char *losses;	       /* a sentence on what the recording lacks, or NULL */
	const char *advice;	       /* one on how to record better, or NULL */
	bool is_reversed;	       /* callees first */
	bool prefers_sum;	       /* start with the time on and off the CPU together, if there is both */
};

/* Set the first two fields and zero the rest. */
struct flame_graph {
	const struct profile *profile;
	struct flame_config config;

	struct measures measures;
	struct dictionary names; /* that a diff's sides share */
	struct intern frames;
	struct buf stacks;
	uint32_t stack_count;
	uint32_t *cell_stacks; /* for each of the profile's cells */
};

/* Returns 0 or -ENOMEM. Either way, flame_graph_free() must follow. Without measures, there is nothing to draw. */
int flame_graph_build(struct flame_graph *graph);
void flame_graph_free(struct flame_graph *graph);

static inline bool flame_is_diff(const struct flame_graph *graph)
{
	return graph->config.sides[SIDE_A];
}

static inline const struct flame_frame *flame_frame(const struct flame_graph *graph, uint32_t number)
{
	return (const struct flame_frame *)graph->frames.items + number;
}

static inline const struct profile_stack *flame_stack(const struct flame_graph *graph, uint32_t number)
{
	return (const struct profile_stack *)(const void *)graph->stacks.data + number;
}

/* Such as "kernel". The styles use these words too. */
const char *flame_kind_name(enum flame_kind kind);

/* Appends what the frame is called, escaped as for a terminal. */
void flame_frame_name(const struct flame_frame *frame, struct buf *out);

/* Appends the name without its scopes, as "Write" for "net.(*conn).Write", for a box that the name does not fit. */
void flame_frame_short_name(const struct flame_frame *frame, struct buf *out);

/* Below FLAME_SHADES, and the same for a name in every graph. */
uint32_t flame_frame_shade(const struct flame_frame *frame);

#endif
