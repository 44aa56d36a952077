#include "core/merge/unwinding.h"

#include "core/ring/ring.h"
#include "task/mapping_path.h"
#include "unwind/sample.h"

#include <errno.h>

/* While the workers hurry, a batch may take this long. That is more than compressing its dumps would. */
#define HURRIED_BATCH_NS (10 * NS_PER_MS)
#define PREFETCHED_BYTES (3 * KIB)

struct unwinding {
	const struct naming *naming;
	const _Atomic bool *hurry; /* relaxed: it guards no data */
	struct unwinder *unwinder;
	uint64_t views; /* that it has met */

	/* Of the sample at hand. */
	const struct task_view *view;
	uint32_t pid;
	bool missed_rules; /* that were still being read */
};

int unwinding_create(struct unwinding **out, const struct naming *naming, const _Atomic bool *hurry)
{
	struct unwinding *unwinding = malloc(sizeof(*unwinding));

	if (!unwinding)
		return -ENOMEM;
	*unwinding = (struct unwinding){ .naming = naming, .hurry = hurry };
	if (unwinder_create(&unwinding->unwinder) < 0) {
		free(unwinding);
		return -ENOMEM;
	}
	*out = unwinding;
	return 0;
}

void unwinding_destroy(struct unwinding *unwinding)
{
	if (unwinding)
		unwinder_destroy(unwinding->unwinder);
	free(unwinding);
}

static struct unwind_code find_code(void *context, uint64_t address)
{
	struct unwinding *unwinding = context;
	struct task_mapping mapping;

	if (!map_set_find(task_view_maps(unwinding->view, unwinding->pid), address, &mapping) || !mapping.executable)
		return (struct unwind_code){ .kind = CODE_NONE };

	struct unwind_code code = { CODE_GENERATED,	 mapping.start, mapping.end,
				    mapping.file_offset, NULL,		mapping.covered_path };
	const int rc = mapping.attachment ? binaries_find_rules(unwinding->naming->binaries, &mapping, unwinding->pid,
								unwinding->hurry, &code.rules)
					  : -ENOEXEC;
	if (rc == 0 || (rc != -ENOEXEC && !path_is_anonymous(mapping.path) && !path_is_shared_memory(mapping.path)))
		code.kind = CODE_BINARY;
	unwinding->missed_rules |= rc == -EAGAIN;
	return code;
}

static void unwind_sample(struct unwinding *unwinding, struct batch *batch, struct perf_event_header *record,
			  uint64_t deadline_ns)
{
	const struct map64_slot *slot =
		map64_find(&unwinding->naming->stack_attrs, load_u64((const uint8_t *)record + SAMPLE_ID_OFFSET));
	struct unwind_result result = { .end = STACK_NO_TIME, .needs_dump = true };
	struct sample sample;

	if (!slot || !sample_parse(slot->pointer, record, &sample) || !sample_has_dump(slot->pointer, &sample))
		return;
	unwinding->pid = sample.pid;
	unwinding->missed_rules = false;
	if (!atomic_load_explicit(unwinding->hurry, memory_order_relaxed) ||
	    clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
		result = sample_unwind(
			unwinding->unwinder, unwind_host_arch(), slot->pointer, &sample,
			&(struct unwind_process){ find_code, unwinding, unwinding->views << 32 | sample.pid, true });
	batch->stacks.ends[result.end == STACK_NO_BINARY && unwinding->missed_rules ? STACK_NO_TIME : result.end]++;
	batch->stacks.kept_dumps += result.needs_dump;
	if (result.needs_dump)
		return;
	batch->dropped_bytes += record->size;
	sample_replace_dump(record, slot->pointer, &sample, result.frames, result.count);
	batch->dropped_bytes -= record->size;
	if (result.end != STACK_WHOLE)
		record->misc |= SAMPLE_MISC_CUT;
}

/* It was written on another CPU, and each frame's place is known only from the one before. */
static ALWAYS_INLINE void prefetch_dump(const struct perf_event_header *record)
{
	const uint8_t *bytes = (const void *)record;

	for (size_t at = 64; at < min_u64(record->size, PREFETCHED_BYTES); at += 64)
		__builtin_prefetch(bytes + at);
	__builtin_prefetch(bytes + record->size - 16);
}

void unwinding_run(struct unwinding *unwinding, struct batch *batch)
{
	const struct batch_view *views = (const void *)batch->maps->views.data;
	const size_t view_count = batch_maps_view_count(batch->maps);
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + HURRIED_BATCH_NS;

	for (size_t i = view_count ? views->first_record : batch->count, next_view = 0; i < batch->count; i++) {
		if (next_view < view_count && views[next_view].first_record == i) {
			unwinding->view = &views[next_view++].view;
			unwinding->views++;
		}
		if (i + 2 < batch->count)
			__builtin_prefetch(batch->records[i + 2]);
		if (i + 1 < batch->count)
			prefetch_dump(batch->records[i + 1]);
		if (batch->records[i]->type == PERF_RECORD_SAMPLE)
			unwind_sample(unwinding, batch, (struct perf_event_header *)batch->records[i], deadline_ns);
	}
}
