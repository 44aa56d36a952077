#include "profile/changes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define CHANGE_KEY_SIZE offsetof(struct row, self)

static int by_pair_and_size(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	const double x = fabs(change_of(a)), y = fabs(change_of(b));
	int order = compare_numbers(a->row.thread.event, b->row.thread.event);

	order = order ? order : (x < y) - (x > y);
	order = order ? order : (a->values[SIDE_B] < b->values[SIDE_B]) - (a->values[SIDE_B] > b->values[SIDE_B]);
	return order ? order : rows_compare_keys(&a->row, &b->row);
}

static void add_row(struct intern *set, const struct pairs *pairs, struct row row)
{
	const uint32_t event = row.thread.event;

	row.thread.event = pairs->of_event[event];

	const uint32_t number = intern_add(set, &row, CHANGE_KEY_SIZE, sizeof(struct change));
	if (number == INTERN_FAILED)
		return;

	const struct pair *pair = &pairs->list[row.thread.event];
	const enum side side = event == pair->a ? SIDE_A : SIDE_B;
	struct change *change = (struct change *)set->items + number;
	change->weights[side] = row.total;
	change->values[side] = (double)pair_weight(pair, row.total.samples, row.total.period) * pair->scale[side];
}

int changes_find(struct changes *out, const struct profile *profile, const struct rows *rows)
{
	struct intern set = { 0 };

	*out = (struct changes){ .rows = rows };
	if (pairs_make(&out->pairs, profile) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < rows->count; i++) {
		if (out->pairs.of_event[rows->list[i].thread.event] != NO_PAIR)
			add_row(&set, &out->pairs, rows->list[i]);
	}
	out->list = set.items;
	out->count = set.count;
	if (out->count)
		qsort(out->list, out->count, sizeof(struct change), by_pair_and_size);

	const bool has_failed = set.failed;
	set.items = NULL;
	intern_free(&set);
	return has_failed ? -ENOMEM : 0;
}

void changes_free(struct changes *changes)
{
	pairs_free(&changes->pairs);
	free(changes->list);
}

size_t changes_end_of_pair(const struct changes *changes, size_t at)
{
	const uint32_t pair = changes->list[at].row.thread.event;

	while (at < changes->count && changes->list[at].row.thread.event == pair)
		at++;
	return at;
}

double changes_total(const struct changes *changes, const struct profile *profile, const struct pair *pair,
		     enum side side)
{
	const uint32_t number = side == SIDE_A ? pair->a : pair->b;
	const struct profile_event *event = &profile->events[number];
	const struct weight idle = changes->rows->idle[number];

	return (double)pair_weight(pair, event->samples - idle.samples, event->period - idle.period) *
	       pair->scale[side];
}
