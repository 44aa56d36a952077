#include "profile/flame/boxes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define NO_BOX UINT32_MAX
#define MIN_ROWS 32
#define SPIKE_WIDTH 0.03 /* about the least that has a label */

/* A stack that has weight of its own, on its way from the innermost frame outwards. */
struct walker {
	uint32_t stack, box;
	uint32_t own_stack;
};

struct candidate {
	uint32_t parent, frame; /* the key */
	double weights[SIDE_COUNT];
	uint32_t box;
};

struct layout {
	const struct flame_graph *graph;
	struct boxes *boxes;
	struct buf list;
	double (*weights)[SIDE_COUNT]; /* of each stack */
	double min_width;
};

static void add_weights(double sum[SIDE_COUNT], const double part[SIDE_COUNT])
{
	sum[SIDE_A] += part[SIDE_A];
	sum[SIDE_B] += part[SIDE_B];
}

static void weigh_stacks(struct layout *layout)
{
	const struct flame_graph *graph = layout->graph;
	const struct measure *measure = &graph->measures.list[graph->measures.first];

	for (uint32_t i = 0; i < graph->profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(graph->profile, i);
		const struct profile_thread *thread = profile_thread(graph->profile, cell->thread);
		const double weight = (double)(measure->counts_samples ? cell->samples : cell->period);
		const enum side side = graph->profile->events[thread->event].is_baseline ? SIDE_A : SIDE_B;

		if (!measure_has(measure, side, thread->event))
			continue;
		if (measure->has_idle && thread->is_idle) {
			layout->boxes->idle_weight += weight;
			continue;
		}
		layout->weights[graph->cell_stacks[i]][side] += weight;
		layout->boxes->list[0].weights[side] += weight;
		layout->boxes->samples[side] += cell->samples;
	}
	for (enum side side = SIDE_A; side <= SIDE_B; side++)
		layout->boxes->scales[side] = measure->basis == BASIS_SHARE
						      ? 1 / fmax(layout->boxes->list[0].weights[side], 1)
						      : measure->sides[side].scale;
}

static double scaled_sum(const struct boxes *boxes, const double weights[SIDE_COUNT])
{
	return weights[SIDE_A] * boxes->scales[SIDE_A] + weights[SIDE_B] * boxes->scales[SIDE_B];
}

/* Returns NO_BOX if it would be too narrow or too deep, or if out of memory. */
static uint32_t add_box(struct layout *layout, uint32_t parent, uint32_t frame, const double weights[SIDE_COUNT])
{
	struct boxes *boxes = layout->boxes;
	const double whole = scaled_sum(boxes, boxes->list[0].weights);
	const struct box box = { .frame = frame,
				 .parent = parent,
				 .row = boxes->list[parent].row + 1,
				 .weights = { weights[SIDE_A], weights[SIDE_B] },
				 .width = whole > 0 ? scaled_sum(boxes, weights) / whole : 0 };

	if (box.width < layout->min_width)
		return NO_BOX;
	if (box.row == BOXES_MAX_ROWS) {
		boxes->is_too_deep = true;
		return NO_BOX;
	}
	buf_append(&layout->list, &box, sizeof(box));
	boxes->list = (struct box *)(void *)layout->list.data;
	return layout->list.failed ? NO_BOX : boxes->count++;
}

static bool add_callers_first(struct layout *layout)
{
	const struct flame_graph *graph = layout->graph;
	uint32_t *box_of = calloc(graph->stack_count + 1, sizeof(*box_of));

	if (!box_of)
		return false;
	for (uint32_t i = graph->stack_count; i--;) {
		if (flame_stack(graph, i)->caller != NO_CALLER)
			add_weights(layout->weights[flame_stack(graph, i)->caller], layout->weights[i]);
	}
	for (uint32_t i = 0; i < graph->stack_count; i++) {
		const struct profile_stack *stack = flame_stack(graph, i);
		const uint32_t parent = stack->caller == NO_CALLER ? 0 : box_of[stack->caller];

		box_of[i] = parent == NO_BOX ? NO_BOX : add_box(layout, parent, stack->frame, layout->weights[i]);
	}
	free(box_of);
	return true;
}

/* Adds one row, and moves each walker on to its caller. Returns how many are left. */
static size_t add_row_of_callers(struct layout *layout, struct intern *row, struct walker *walkers, size_t count)
{
	size_t kept = 0;

	intern_restart(row);
	for (struct walker *walker = walkers; walker < walkers + count; walker++) {
		const uint32_t key[] = { walker->box, flame_stack(layout->graph, walker->stack)->frame };

		walker->box = intern_add(row, key, sizeof(key), sizeof(struct candidate));
		if (row->failed)
			return 0;
		add_weights(((struct candidate *)row->items)[walker->box].weights, layout->weights[walker->own_stack]);
	}

	struct candidate *candidates = row->items;
	for (uint32_t i = 0; i < row->count; i++)
		candidates[i].box = add_box(layout, candidates[i].parent, candidates[i].frame, candidates[i].weights);
	for (size_t i = 0; i < count; i++) {
		const struct walker next = { flame_stack(layout->graph, walkers[i].stack)->caller,
					     candidates[walkers[i].box].box, walkers[i].own_stack };

		if (next.stack != NO_CALLER && next.box != NO_BOX)
			walkers[kept++] = next;
	}
	return kept;
}

static bool add_callees_first(struct layout *layout)
{
	struct walker *walkers = calloc(layout->graph->stack_count + 1, sizeof(*walkers));
	struct intern row = { 0 };
	size_t count = 0;

	if (!walkers)
		return false;
	for (uint32_t i = 0; i < layout->graph->stack_count; i++) {
		if (layout->weights[i][SIDE_A] + layout->weights[i][SIDE_B] > 0)
			walkers[count++] = (struct walker){ i, 0, i };
	}
	while (count)
		count = add_row_of_callers(layout, &row, walkers, count);

	const bool failed = row.failed;
	intern_free(&row);
	free(walkers);
	return !failed;
}

/* A box is no wider than its parent, so the parent comes first. */
static int by_width(const void *left, const void *right, void *list)
{
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const double a = ((const struct box *)list)[i].width, b = ((const struct box *)list)[j].width;

	return a > b ? -1 : a < b ? 1 : (i > j) - (i < j);
}

/* A thin spike of a hundred rows would leave most of the picture blank. */
static uint32_t count_rows(const struct boxes *boxes)
{
	uint32_t rows = MIN_ROWS;

	for (uint32_t i = 0; i < boxes->count; i++) {
		if (boxes->list[i].width >= SPIKE_WIDTH)
			rows = (uint32_t)max_u64(rows, boxes->list[i].row + 1);
	}
	return rows;
}

static void drop_spikes(struct boxes *boxes)
{
	const uint32_t rows = count_rows(boxes);
	uint32_t kept = 0;

	for (uint32_t i = 0; i < boxes->count; i++) {
		if (boxes->list[i].row < rows)
			boxes->list[kept++] = boxes->list[i];
	}
	boxes->is_too_deep |= kept < boxes->count;
	boxes->rows = (uint32_t)min_u64(boxes->rows, rows);
	boxes->count = kept;
}

/* Keeps the widest boxes, and puts each to the right of its wider siblings. */
static bool arrange(struct boxes *boxes)
{
	const uint32_t kept = (uint32_t)min_u64(boxes->count, BOXES_MAX_COUNT);
	uint32_t *order = calloc(2 * (size_t)boxes->count, sizeof(*order));
	double *free_from = calloc(kept, sizeof(*free_from));
	struct box *list = calloc(kept, sizeof(*list));
	const bool has_memory = order && free_from && list;

	if (has_memory) {
		uint32_t *new_numbers = order + boxes->count;

		for (uint32_t i = 0; i < boxes->count; i++)
			order[i] = i;
		qsort_r(order + 1, boxes->count - 1, sizeof(*order), by_width, boxes->list);
		list[0] = boxes->list[0];
		for (uint32_t i = 1; i < kept; i++) {
			struct box *box = &list[i];

			*box = boxes->list[order[i]];
			new_numbers[order[i]] = i;
			box->parent = new_numbers[box->parent];
			box->left = free_from[i] = free_from[box->parent];
			free_from[box->parent] += box->width;
			boxes->rows = (uint32_t)max_u64(boxes->rows, box->row + 1);
		}
		memcpy(boxes->list, list, kept * sizeof(*list));
		boxes->count = kept;
		drop_spikes(boxes);
	}
	free(order);
	free(free_from);
	free(list);
	return has_memory;
}

int boxes_lay_out(struct boxes *out, const struct flame_graph *graph, double min_width)
{
	struct layout layout = { .graph = graph, .boxes = out, .min_width = min_width };

	*out = (struct boxes){ .list = buf_extend(&layout.list, sizeof(*out->list)), .count = 1, .rows = 1 };
	if (!out->list)
		return -ENOMEM;
	out->list[0] = (struct box){ .frame = NO_FRAME, .width = 1 };
	layout.weights = calloc(graph->stack_count + 1, sizeof(*layout.weights));
	if (!layout.weights)
		return -ENOMEM;
	weigh_stacks(&layout);

	const bool is_added = graph->config.is_reversed ? add_callees_first(&layout) : add_callers_first(&layout);
	free(layout.weights);
	return is_added && !layout.list.failed && arrange(out) ? 0 : -ENOMEM;
}
