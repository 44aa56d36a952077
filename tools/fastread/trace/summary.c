#include "fastread/trace/summary.h"

#include "fastread/trace/syscall_names.h"

#include <stdlib.h>

struct counted_call {
	uint64_t time_ns, known_ns;
	uint32_t row;
	bool is_timed, has_failed;
};

void summary_free(struct summary *summary)
{
	intern_free(&summary->rows);
	buf_free(&summary->doubtful);
}

bool summary_has_failed(const struct summary *summary)
{
	return summary->rows.failed || summary->doubtful.failed;
}

static struct summary_row *row_at(const struct summary *summary, uint32_t index)
{
	return (struct summary_row *)summary->rows.items + index;
}

static void count_call(struct summary *summary, const struct counted_call *call)
{
	struct summary_row *row = row_at(summary, call->row);

	if (call->known_ns < summary->least_ns) {
		summary->left_out += !call->is_timed;
		return;
	}
	row->calls++;
	row->errors += call->has_failed;
	row->untimed += !call->is_timed;
	if (call->is_timed) {
		row->total_ns += call->known_ns;
		row->worst_ns = max_u64(row->worst_ns, call->known_ns);
	}
}

static struct counted_call *doubtful_calls(const struct summary *summary, size_t *count)
{
	*count = summary->doubtful.size / sizeof(struct counted_call);
	return (struct counted_call *)(void *)summary->doubtful.data;
}

static void settle_all_but(struct summary *summary, size_t kept)
{
	size_t count;
	struct counted_call *calls = doubtful_calls(summary, &count);

	if (count <= kept)
		return;
	for (size_t i = 0; i < count - kept; i++)
		count_call(summary, &calls[i]);
	memmove(calls, calls + count - kept, kept * sizeof(*calls));
	buf_truncate(&summary->doubtful, kept * sizeof(*calls));
}

void summary_settle(struct summary *summary)
{
	settle_all_but(summary, 0);
}

/* A new task starts with a return from the call that made it, which its parent has counted. */
static bool is_start_of_task(const struct call *call)
{
	static const char *const makers[] = { "clone", "clone3", "fork", "vfork" };

	if (call->entry || call->result)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		if (strcmp(call->name, makers[i]) == 0)
			return true;
	}
	return false;
}

void summary_add(struct summary *summary, const struct call *call, uint64_t now_ns)
{
	const struct counted_call counted = {
		.time_ns = now_ns,
		.known_ns = call->known_ns,
		.row = intern_add(&summary->rows, &call->name, sizeof(call->name), sizeof(struct summary_row)),
		.is_timed = call->state == CALL_RETURNED && call->entry,
		.has_failed = syscall_has_failed(call->result),
	};

	if (counted.row == INTERN_FAILED || is_start_of_task(call))
		return;
	if (call->was_unfinished) {
		row_at(summary, counted.row)->errors += counted.has_failed && !summary->least_ns;
	} else if (counted.known_ns < DOUBTFUL_FROM_NS) {
		count_call(summary, &counted);
	} else {
		if (summary->doubtful.size == SUMMARY_MAX_DOUBTFUL * sizeof(counted))
			settle_all_but(summary, SUMMARY_MAX_DOUBTFUL / 2);
		buf_append(&summary->doubtful, &counted, sizeof(counted));
	}
}

void summary_doubt(struct summary *summary, uint64_t after_ns)
{
	size_t count;
	struct counted_call *calls = doubtful_calls(summary, &count);

	while (count && calls[count - 1].time_ns > after_ns) {
		struct counted_call *call = &calls[--count];

		call->is_timed = false;
		call->known_ns = 0;
		count_call(summary, call);
	}
	buf_truncate(&summary->doubtful, count * sizeof(*calls));
}

static int compare_rows(const void *left, const void *right)
{
	const struct summary_row *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return compare_numbers(b->total_ns, a->total_ns);
	if (a->calls != b->calls)
		return compare_numbers(b->calls, a->calls);
	return strcmp(a->name, b->name);
}

const struct summary_row *summary_finish(struct summary *summary, size_t *count)
{
	struct summary_row *rows = summary->rows.items, *total = &summary->total;

	summary_settle(summary);
	if (summary->rows.count)
		qsort(rows, summary->rows.count, sizeof(*rows), compare_rows);
	for (*count = 0; *count < summary->rows.count && rows[*count].calls; ++*count) {
		total->calls += rows[*count].calls;
		total->errors += rows[*count].errors;
		total->untimed += rows[*count].untimed;
		total->total_ns += rows[*count].total_ns;
		total->worst_ns = max_u64(total->worst_ns, rows[*count].worst_ns);
	}
	return rows;
}
