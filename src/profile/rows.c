#include "profile/rows.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>

uint32_t rows_details(const struct sort_keys *keys)
{
	static const uint32_t needs[SORT_KEY_COUNT] = {
		[SORT_COMM] = DETAIL_COMMAND, [SORT_PID] = DETAIL_PID, [SORT_TID] = DETAIL_TID | DETAIL_COMMAND,
		[SORT_CPU] = DETAIL_CPU,      [SORT_DSO] = DETAIL_DSO, [SORT_SYM] = DETAIL_SYMBOL,
		[SORT_SRCLINE] = DETAIL_LINE,
	};
	uint32_t details = 0;

	for (size_t i = 0; i < keys->count; i++)
		details |= needs[keys->list[i]];
	return details;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

/* By event, then the heaviest first; the rest only makes the order the same in every run. */
static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	const struct profile_thread *s = &a->thread, *t = &b->thread;
	const struct profile_frame *x = &a->frame, *y = &b->frame;
	int order = compare_numbers(s->event, t->event);

	order = order ? order : compare_numbers(b->period, a->period);
	order = order ? order : compare_numbers(b->samples, a->samples);
	order = order ? order : compare_names(s->command, t->command);
	order = order ? order : compare_names(s->process, t->process);
	order = order ? order : compare_names(x->dso, y->dso);
	order = order ? order : compare_names(x->symbol, y->symbol);
	order = order ? order : compare_names(x->file, y->file);
	order = order ? order
		      : compare_numbers((uint64_t)x->line << 1 | x->is_inlined, (uint64_t)y->line << 1 | y->is_inlined);
	order = order ? order : compare_numbers((uint64_t)s->pid << 32 | s->tid, (uint64_t)t->pid << 32 | t->tid);
	return order ? order : compare_numbers((uint64_t)s->cpu << 32 | x->mode, (uint64_t)t->cpu << 32 | y->mode);
}

int rows_sum(struct rows *out, const struct profile *profile, const struct sort_keys *keys)
{
	*out = (struct rows){ keys, calloc(profile->cells.count + 1, sizeof(struct row)), profile->cells.count };
	if (!out->list)
		return -ENOMEM;
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);

		out->list[i] = (struct row){ *profile_thread(profile, cell->thread),
					     *profile_frame(profile, profile_stack(profile, cell->stack)->frame),
					     cell->samples, cell->period };
	}
	qsort(out->list, out->count, sizeof(struct row), compare_rows);
	return 0;
}

void rows_free(struct rows *rows)
{
	free(rows->list);
}

static const struct {
	char mark;
	const char *name;
} modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	{ '?', "unknown" },	 { 'k', "kernel" },	{ '.', "user" },    { 'H', "hypervisor" },
	{ 'g', "guest-kernel" }, { 'u', "guest-user" }, { '?', "unknown" }, { '?', "unknown" },
};

char row_mode_mark(const struct row *row)
{
	return modes[row->frame.mode].mark;
}

const char *row_mode_name(const struct row *row)
{
	return modes[row->frame.mode].name;
}
