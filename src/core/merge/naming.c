#include "core/merge/naming.h"

#include "core/ring/ring.h"
#include "io/format/record_list.h"
#include "io/format/sample.h"
#include "task/task_records.h"

#include <errno.h>

#define RANGE_SLOTS 64
#define RANGE_SHIFT 16
#define WHOLE_PROCESS_SLOTS 16

/* Addresses of one process, or of KERNEL_PID, that need no further look. */
struct noted_range {
	uint64_t start, length;
	uint32_t pid;
};

/* A walk through the records of one view. */
struct walk {
	const struct naming *naming;
	const struct task_view *view;
	uint32_t sequence, pid;
	struct noted_range ranges[RANGE_SLOTS];
	const struct map_set *whole_processes[WHOLE_PROCESS_SLOTS];
};

int naming_learn_events(struct naming *naming, const struct header_info *info)
{
	for (const struct header_event *event = info->events; event < info->events + info->event_count; event++) {
		const bool has_stack = event->attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);

		for (size_t i = 0; has_stack && i < event->id_count; i++) {
			struct map64_slot *slot = map64_insert(&naming->stack_attrs, event->ids[i]);

			if (!slot)
				return -ENOMEM;
			slot->pointer = (void *)event->attr;
		}
	}
	return 0;
}

void naming_free(struct naming *naming)
{
	binaries_destroy(naming->binaries);
	build_id_list_destroy(naming->list);
	map64_free(&naming->stack_attrs);
}

static void complete_mapping(const struct naming *naming, const struct batch_mapping *mapping, uint32_t sequence,
			     const _Atomic bool *hurry)
{
	struct perf_event_header *record = mapping->record;
	const bool in_kernel = is_kernel_record(record);
	struct build_id listed = { 0 };
	struct map_description map;
	struct binary_id id;

	/* perf tells the vdso by its name, and may give a process its own in any case. */
	if (!map_describe(record, &map) || (!in_kernel && map.path[0] != '/'))
		return;

	const bool is_known = binaries_identify(naming->binaries, mapping->binary, hurry, &id);
	if (is_known && record->type == PERF_RECORD_MMAP2) {
		((struct record_mmap2 *)record)->file = id.file;
		record->misc |= id.has_build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
	}
	if (is_known && id.has_build_id && build_id_from_record(&id.file, &listed) && build_id_is_stand_in(&listed))
		listed = (struct build_id){ 0 };
	if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA))
		build_id_list_add(naming->list, sequence, map.path, in_kernel, &listed);
}

void naming_complete_mappings(const struct naming *naming, const struct batch *batch, const _Atomic bool *hurry)
{
	const struct batch_mapping *mappings = (const void *)batch->maps->mappings.data;

	for (size_t i = 0; naming->list && i < batch->maps->mappings.size / sizeof(*mappings); i++)
		complete_mapping(naming, &mappings[i], batch->note.sequence, hurry);
}

static ALWAYS_INLINE bool is_within(struct noted_range range, uint32_t pid, uint64_t address)
{
	return address - range.start < range.length && range.pid == pid;
}

static NEVER_INLINE struct noted_range look_up(struct walk *walk, uint32_t pid, uint64_t address)
{
	struct task_mapping mapping;

	if (pid == KERNEL_PID ? !task_view_find_kernel(walk->view, address, &mapping)
			      : !map_set_find(task_view_maps(walk->view, pid), address, &mapping))
		return (struct noted_range){ address, 1, pid };
	task_mapping_note_sample(&mapping);
	if (walk->naming->notes_samples)
		binaries_note_sample(walk->naming->binaries, &mapping, pid, walk->sequence);
	return (struct noted_range){ mapping.start, mapping.end - mapping.start, pid };
}

static ALWAYS_INLINE struct noted_range note_address(struct walk *walk, uint32_t pid, uint64_t address)
{
	struct noted_range *range = &walk->ranges[((address >> RANGE_SHIFT) + pid) % RANGE_SLOTS];

	if (UNLIKELY(!is_within(*range, pid, address)))
		*range = look_up(walk, pid, address);
	return *range;
}

static void note_chain(struct walk *walk, uint32_t pid, const uint8_t *chain, uint64_t count)
{
	struct noted_range last = { 0 };
	uint32_t owner = pid;

	for (const uint8_t *at = chain; at < chain + 8 * count; at += 8) {
		const uint64_t address = load_u64(at);

		if (LIKELY(address - last.start < last.length))
			continue;
		if (address >= (uint64_t)PERF_CONTEXT_MAX)
			owner = address == (uint64_t)PERF_CONTEXT_KERNEL ? KERNEL_PID : pid;
		else
			last = note_address(walk, owner, address);
	}
}

static int note_mapping(void *context, const struct task_mapping *mapping)
{
	struct walk *walk = context;

	binaries_note_sample(walk->naming->binaries, mapping, walk->pid, walk->sequence);
	return 0;
}

/* A stack dump may lead into any of them. */
static void note_whole_process(struct walk *walk, uint32_t pid)
{
	const struct map_set *maps = task_view_maps(walk->view, pid);

	if (walk->whole_processes[pid % WHOLE_PROCESS_SLOTS] == maps)
		return;
	walk->whole_processes[pid % WHOLE_PROCESS_SLOTS] = maps;
	walk->pid = pid;
	map_set_visit_attached(maps, note_mapping, walk);
}

static NEVER_INLINE void note_stack(struct walk *walk, const struct perf_event_header *record)
{
	const struct map64_slot *attr =
		map64_find(&walk->naming->stack_attrs, load_u64((const uint8_t *)record + SAMPLE_ID_OFFSET));
	struct sample sample;

	if (!attr || !sample_parse(attr->pointer, record, &sample))
		return;
	note_chain(walk, sample.pid, sample.callchain, sample.callchain_count);
	if (sample.stack_used && walk->naming->notes_samples)
		note_whole_process(walk, sample.pid);
}

static NEVER_INLINE void note_deferred_frames(struct walk *walk, const struct perf_event_header *record)
{
	const struct record_deferred_callchain *frames = (const void *)record;
	struct record_trailer trailer;

	if (record_trailer_read(record, walk->naming->sample_type, &trailer))
		note_chain(walk, trailer.pid, (const void *)frames->addresses, frames->count);
}

static void note_records(struct walk *walk, struct record_list list)
{
	const bool has_stacks = walk->naming->stack_attrs.count;

	for (size_t i = 0; i < list.count; i++) {
		const struct perf_event_header *record = list.records[i];
		const uint8_t *bytes = (const void *)record;

		if (LIKELY(i + 2 * RECORD_LIST_AHEAD < list.count))
			__builtin_prefetch(list.records[i + 2 * RECORD_LIST_AHEAD]);
		if (UNLIKELY(record->type != PERF_RECORD_SAMPLE)) {
			if (record->type == RECORD_CALLCHAIN_DEFERRED)
				note_deferred_frames(walk, record);
			continue;
		}
		note_address(walk, is_kernel_record(record) ? KERNEL_PID : load_u32(bytes + SAMPLE_PID_OFFSET),
			     load_u64(bytes + SAMPLE_IP_OFFSET));
		if (has_stacks)
			note_stack(walk, record);
	}
}

void naming_note_samples(const struct naming *naming, const struct batch *batch)
{
	const struct batch_view *views = (const void *)batch->maps->views.data;
	const size_t count = batch_maps_view_count(batch->maps);

	for (size_t i = 0; i < count; i++) {
		const size_t first = views[i].first_record,
			     end = i + 1 < count ? views[i + 1].first_record : batch->count;
		struct walk walk = { .naming = naming, .view = &views[i].view, .sequence = batch->note.sequence };

		note_records(&walk, (struct record_list){ .records = batch->records + first, .count = end - first });
	}
}
