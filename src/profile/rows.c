#include "profile/rows.h"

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
	const struct entry *a = *(const struct entry *const *)left, *b = *(const struct entry *const *)right;
	const struct row_key *x = row_key_of(a), *y = row_key_of(b);
	int order = compare_numbers(x->event, y->event);

	order = order ? order : compare_numbers(b->period, a->period);
	order = order ? order : compare_numbers(b->samples, a->samples);
	order = order ? order : compare_names(x->command, y->command);
	order = order ? order : compare_names(x->process, y->process);
	order = order ? order : compare_names(x->dso, y->dso);
	order = order ? order : compare_names(x->symbol, y->symbol);
	order = order ? order : compare_names(x->file, y->file);
	order = order ? order
		      : compare_numbers((uint64_t)x->line << 1 | x->is_inlined, (uint64_t)y->line << 1 | y->is_inlined);
	order = order ? order : compare_numbers((uint64_t)x->pid << 32 | x->tid, (uint64_t)y->pid << 32 | y->tid);
	return order ? order : compare_numbers((uint64_t)x->cpu << 32 | x->mode, (uint64_t)y->cpu << 32 | y->mode);
}

struct entry **rows_sorted(struct profile *profile)
{
	return dictionary_sorted(&profile->rows, compare_rows);
}

static const struct {
	char mark;
	const char *name;
} modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	{ '?', "unknown" },	 { 'k', "kernel" },	{ '.', "user" },    { 'H', "hypervisor" },
	{ 'g', "guest-kernel" }, { 'u', "guest-user" }, { '?', "unknown" }, { '?', "unknown" },
};

char row_mode_mark(const struct row_key *key)
{
	return modes[key->mode].mark;
}

const char *row_mode_name(const struct row_key *key)
{
	return modes[key->mode].name;
}
