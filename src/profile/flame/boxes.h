/*
 * boxes.h - lays out a still flame graph: the boxes of its first measure that are wide enough to see.
 */
#ifndef FASTREC_PROFILE_FLAME_BOXES_H
#define FASTREC_PROFILE_FLAME_BOXES_H

#include "profile/flame/graph.h"

#define BOXES_MAX_ROWS 150
#define BOXES_MAX_COUNT 4000 /* more are avoided by leaving out the narrowest */
#define NO_FRAME UINT32_MAX

struct box {
	uint32_t frame;	 /* NO_FRAME for the first box, which stands for everything */
	uint32_t parent; /* only used for the layout */
	uint32_t row;
	double weights[SIDE_COUNT];
	double left, width; /* as parts of the whole. In a diff, both sides count in the width */
};

struct boxes {
	struct box *list;
	uint32_t count, rows;
	uint64_t samples[SIDE_COUNT];
	double scales[SIDE_COUNT]; /* make the weights of the sides comparable */
	double idle_weight;	   /* of both sides; it is left out */
	bool is_too_deep;	   /* rows are left out */
};

/* Returns 0 or -ENOMEM. Either way, the caller frees `list`. */
int boxes_lay_out(struct boxes *out, const struct flame_graph *graph, double min_width);

#endif
