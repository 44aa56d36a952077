#include "profile/rows.h"

#include "base/system/file.h"
#include "profile/function_names.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>

struct sum {
	uint32_t thread, frame; /* the key: numbers in the sets of struct summing */
	struct weight self, total;
	uint64_t last_cell; /* that is in `total`, plus one */
};

struct summing {
	struct rows *rows;
	const struct profile *profile;
	struct profile kept;		      /* only its frames and threads: what the keys leave of the profile's */
	uint32_t *kept_frames, *kept_threads; /* the numbers there, by those in the profile */
	struct intern sums;
};

uint32_t rows_details(const struct grouping *grouping)
{
	static const uint32_t needs[SORT_KEY_COUNT] = {
		[SORT_COMM] = DETAIL_COMMAND, [SORT_PID] = DETAIL_PID,	     [SORT_TID] = DETAIL_TID | DETAIL_COMMAND,
		[SORT_CPU] = DETAIL_CPU,      [SORT_DSO] = DETAIL_DSO,	     [SORT_SYM] = DETAIL_SYMBOL,
		[SORT_SRCLINE] = DETAIL_LINE, [SORT_CGROUP] = DETAIL_CGROUP,
	};
	uint32_t details = grouping->hides_idle ? DETAIL_IDLE : 0;

	for (size_t i = 0; i < grouping->keys.count; i++)
		details |= needs[grouping->keys.list[i]];
	return details | (grouping->with_children ? DETAIL_CALLERS | DETAIL_SELF : 0);
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

int rows_compare_keys(const struct row *a, const struct row *b)
{
	const struct profile_thread *s = &a->thread, *t = &b->thread;
	const struct profile_frame *x = &a->frame, *y = &b->frame;
	int order = compare_names(s->command, t->command);

	order = order ? order : compare_names(s->process, t->process);
	order = order ? order : compare_names(s->cgroup, t->cgroup);
	order = order ? order : compare_names(x->dso, y->dso);
	order = order ? order : compare_names(x->symbol, y->symbol);
	order = order ? order : compare_names(x->file, y->file);
	order = order ? order
		      : compare_numbers((uint64_t)x->line << 1 | x->is_inlined, (uint64_t)y->line << 1 | y->is_inlined);
	order = order ? order : compare_numbers((uint64_t)s->pid << 32 | s->tid, (uint64_t)t->pid << 32 | t->tid);
	return order ? order : compare_numbers((uint64_t)s->cpu << 32 | x->mode, (uint64_t)t->cpu << 32 | y->mode);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = compare_numbers(a->thread.event, b->thread.event);

	order = order ? order : compare_numbers(b->total.period, a->total.period);
	order = order ? order : compare_numbers(b->total.samples, a->total.samples);
	order = order ? order : compare_numbers(b->self.period, a->self.period);
	return order ? order : rows_compare_keys(a, b);
}

static const char *keep_name(struct rows *rows, const char *name, size_t length)
{
	const struct dictionary_entry *entry = dictionary_add(&rows->names, name, length);

	return entry ? entry->key : "";
}

static const char *keep_text(struct rows *rows, const char *text)
{
	return text ? keep_name(rows, text, strlen(text)) : NULL;
}

/* JIT code and cgroups are named anew in each input, so their equal names may have different addresses. */
static struct profile_frame kept_frame(struct rows *rows, struct profile_frame frame)
{
	const struct grouping *grouping = rows->grouping;

	frame.dso = grouping->keys.has[SORT_DSO]
			    ? keep_text(rows, grouping->spans_builds && frame.is_jit ? "[JIT]" : frame.dso)
			    : NULL;
	frame.is_jit = false;
	if (!grouping->spans_builds)
		return frame;
	if (frame.symbol)
		frame.symbol = keep_name(rows, frame.symbol, function_name_length(frame.symbol));
	if (frame.file)
		frame.file = keep_text(rows, file_name_of(frame.file));
	frame.is_inlined = false;
	return frame;
}

static void keep_keys(struct summing *summing)
{
	const struct profile *profile = summing->profile;

	for (uint32_t i = 0; i < profile->frames.count; i++) {
		const struct profile_frame frame = kept_frame(summing->rows, *profile_frame(profile, i));

		summing->kept_frames[i] = profile_add_frame(&summing->kept, &frame);
	}
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		struct profile_thread thread = *profile_thread(profile, i);

		thread.cgroup = keep_text(summing->rows, thread.cgroup);
		thread.is_idle = false;
		summing->kept_threads[i] = profile_add_thread(&summing->kept, &thread);
	}
}

static void find_idle_time(struct rows *rows, const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const struct profile_thread *thread = profile_thread(profile, cell->thread);

		if (thread->is_idle)
			weight_add(&rows->idle[thread->event], cell);
	}
	for (size_t i = 0; i < profile->event_count; i++) {
		if (rows->idle[i].samples == profile->events[i].samples)
			rows->idle[i] = (struct weight){ 0 };
	}
}

static void add_cell(struct summing *summing, uint32_t number)
{
	const struct profile *profile = summing->profile;
	const struct profile_cell *cell = profile_cell(profile, number);

	for (uint32_t stack = cell->stack; stack != NO_CALLER; stack = profile_stack(profile, stack)->caller) {
		const uint32_t key[] = { summing->kept_threads[cell->thread],
					 summing->kept_frames[profile_stack(profile, stack)->frame] };
		const uint32_t place = intern_add(&summing->sums, key, sizeof(key), sizeof(struct sum));

		if (place == INTERN_FAILED)
			return;

		struct sum *sum = (struct sum *)summing->sums.items + place;
		if (stack == cell->stack)
			weight_add(&sum->self, cell);
		if (sum->last_cell != (uint64_t)number + 1)
			weight_add(&sum->total, cell);
		sum->last_cell = (uint64_t)number + 1;
	}
}

static int sum_cells(struct summing *summing)
{
	const struct profile *profile = summing->profile;
	struct rows *rows = summing->rows;

	keep_keys(summing);
	find_idle_time(rows, profile);
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_thread *thread = profile_thread(profile, profile_cell(profile, i)->thread);

		if (!thread->is_idle || !rows->idle[thread->event].samples)
			add_cell(summing, i);
	}
	rows->list = calloc((size_t)summing->sums.count + 1, sizeof(struct row));
	if (!rows->list || rows->names.failed || summing->sums.failed || profile_has_failed(&summing->kept))
		return -ENOMEM;
	for (; rows->count < summing->sums.count; rows->count++) {
		const struct sum *sum = (const struct sum *)summing->sums.items + rows->count;

		rows->list[rows->count] =
			(struct row){ *profile_thread(&summing->kept, sum->thread),
				      *profile_frame(&summing->kept, sum->frame), sum->self, sum->total };
	}
	qsort(rows->list, rows->count, sizeof(struct row), compare_rows);
	return 0;
}

int rows_sum(struct rows *out, const struct profile *profile, const struct grouping *grouping)
{
	struct summing summing = { .rows = out,
				   .profile = profile,
				   .kept_frames = calloc((size_t)profile->frames.count + 1, sizeof(uint32_t)),
				   .kept_threads = calloc((size_t)profile->threads.count + 1, sizeof(uint32_t)) };

	*out = (struct rows){ .grouping = grouping, .idle = calloc(profile->event_count + 1, sizeof(struct weight)) };

	const int rc = out->idle && summing.kept_frames && summing.kept_threads ? sum_cells(&summing) : -ENOMEM;
	free(summing.kept_frames);
	free(summing.kept_threads);
	profile_clear(&summing.kept);
	intern_free(&summing.sums);
	return rc;
}

void rows_free(struct rows *rows)
{
	free(rows->list);
	free(rows->idle);
	dictionary_free(&rows->names);
}

size_t rows_end_of_event(const struct rows *rows, size_t at)
{
	const uint32_t event = rows->list[at].thread.event;

	while (at < rows->count && rows->list[at].thread.event == event)
		at++;
	return at;
}

static const struct {
	char mark;
	const char *name;
} modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	{ '?', "unknown" },	 { 'k', "kernel" },	{ '.', "user" },    { 'H', "hypervisor" },
	{ 'g', "guest-kernel" }, { 'u', "guest-user" }, { '?', "unknown" }, { '?', "unknown" },
};

char mode_mark(const struct profile_frame *frame)
{
	return modes[frame->mode].mark;
}

const char *mode_name(const struct profile_frame *frame)
{
	return modes[frame->mode].name;
}
