#include "symbol/frames.h"

#include "unwind/sample.h"

#define TELLING_CHAINS 20

static uint16_t mode_after(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_HV:
		return PERF_RECORD_MISC_HYPERVISOR;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

/* Then its user frames come from unwinding, which gives an address within each call, and not the one after it. */
static bool is_unwound(const struct data_record *record)
{
	const struct perf_event_attr *attr = record->event ? &record->event->attr : NULL;

	return attr && (attr->sample_type & PERF_SAMPLE_STACK_USER) && attr->exclude_callchain_user;
}

static void pass_marker(struct frame_walk *walk, uint64_t marker)
{
	walk->is_deferred = marker == CONTEXT_USER_DEFERRED;
	walk->next += walk->is_deferred;
	walk->mode = mode_after(marker);
	walk->frames_in_mode = 0;
}

static bool next_in_chain(struct resolver *resolver, struct frame_walk *walk, struct location *out)
{
	const struct sample *sample = &walk->record->sample;

	while (walk->next < sample->callchain_count) {
		const uint64_t address = load_u64(sample->callchain + 8 * walk->next++);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			pass_marker(walk, address);
			continue;
		}

		const bool is_user = walk->mode == PERF_RECORD_MISC_USER;
		/* A return address may lie past the end of a caller whose last instruction is the call. */
		const uint64_t back = walk->frames_in_mode++ && is_user && address && !is_unwound(walk->record);
		walk->address = address - back;
		*out = resolver_locate(resolver, walk->mode, sample->pid, walk->address);
		out->offset += back;
		if (is_user && walk->mapped_user_frames == walk->user_frames++ && out->dso->kind != DSO_BARE)
			walk->mapped_user_frames++;
		return true;
	}
	return false;
}

/* An attr gives no limit if it takes the kernel's. That is taken for the default until a chain is longer. */
static bool fills_chain(struct stack_findings *findings, const struct frame_walk *walk)
{
	const struct perf_event_attr *attr = &walk->record->event->attr;
	const bool is_wait = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
	const uint64_t frames = walk->frames - (is_wait && walk->frames); /* less the one for the kind of wait */

	if (attr->sample_max_stack)
		return frames == attr->sample_max_stack;
	findings->has_long_chains |= frames > PERF_MAX_STACK_DEPTH;
	return frames == PERF_MAX_STACK_DEPTH && !findings->has_long_chains;
}

static void leave_chain(struct resolver *resolver, struct frame_walk *walk)
{
	const struct data_record *record = walk->record;
	struct stack_findings *findings = resolver_findings(resolver);

	walk->is_past_chain = true;
	if (is_unwound(record))
		walk->is_cut = record->header->misc & SAMPLE_MISC_CUT;
	else if (record->event && !walk->is_deferred)
		walk->is_cut = fills_chain(findings, walk);
	if (walk->user_frames && !is_unwound(record)) {
		findings->pointer_chains++;
		findings->broken_chains += walk->mapped_user_frames < 2;
	} else if (!walk->user_frames && record->event && sample_has_dump(&record->event->attr, &record->sample)) {
		walk->unwound = resolver_unwind(resolver, record);
		findings->dumps.ends[walk->unwound.end]++;
		walk->is_cut = walk->unwound.end != STACK_WHOLE;
	}
}

bool resolver_next_frame(struct resolver *resolver, struct frame_walk *walk, struct location *out)
{
	const struct sample *sample = &walk->record->sample;

	if (LIKELY(next_in_chain(resolver, walk, out))) {
		walk->frames++;
		return true;
	}
	if (!walk->is_past_chain)
		leave_chain(resolver, walk);
	if (walk->unwound.count) {
		walk->unwound.count--;
		walk->address = *walk->unwound.frames++;
		*out = resolver_locate(resolver, PERF_RECORD_MISC_USER, sample->pid, walk->address);
		walk->frames++;
		return true;
	}
	if (walk->frames || walk->chain_only)
		return false;
	walk->chain_only = true;
	walk->address = sample->ip;
	*out = resolver_locate(resolver, mode_of(walk->record), sample->pid, sample->ip);
	return true;
}

static uint32_t space_of(struct resolver *resolver, struct frame_memo *memo, uint16_t mode, uint32_t pid)
{
	const uint32_t owner = mode == PERF_RECORD_MISC_KERNEL ? 0 : pid;
	const uint64_t generation = resolver_generation(resolver, mode), mode_and_pid = (uint64_t)mode << 32 | owner;
	struct memo_space *space = &memo->spaces[(owner + mode) % ARRAY_SIZE(memo->spaces)];

	if (LIKELY(space->number && space->generation == generation && space->mode_and_pid == mode_and_pid))
		return space->number;
	if (memo->last_space == UINT32_MAX)
		memset(memo, 0, sizeof(*memo));
	*space = (struct memo_space){ generation, mode_and_pid, ++memo->last_space };
	return space->number;
}

static ALWAYS_INLINE struct memo_entry *entry_of(struct frame_memo *memo, uint32_t space, uint64_t address)
{
	return &memo->entries[(address ^ (uint64_t)space << 32) * GOLDEN_RATIO >> (64 - FRAME_MEMO_BITS)];
}

/* A frame in no code is left out, so that all recalled ones count as mapped. */
void frames_memorize(struct resolver *resolver, const struct frame_walk *walk, const struct location *location,
		     struct frame_memo *memo, uint32_t number)
{
	if (walk->is_past_chain || !location->is_lasting || location->dso->kind == DSO_BARE)
		return;

	const uint32_t space = space_of(resolver, memo, walk->mode, walk->record->sample.pid);
	*entry_of(memo, space, walk->address) = (struct memo_entry){ walk->address, space, number };
}

/* Stops at a marker too. */
static size_t recall_in_mode(struct resolver *resolver, struct frame_walk *walk, struct frame_memo *memo,
			     uint32_t *numbers)
{
	const struct sample *sample = &walk->record->sample;
	const uint8_t *chain = sample->callchain + 8 * walk->next;
	const uint32_t space = space_of(resolver, memo, walk->mode, sample->pid);
	const bool is_user = walk->mode == PERF_RECORD_MISC_USER, steps_back = is_user && !is_unwound(walk->record);
	const size_t left = sample->callchain_count - walk->next;
	size_t count = 0;

	for (uint64_t back = steps_back && walk->frames_in_mode; count < left; count++, back = steps_back) {
		const uint64_t address = load_u64(chain + 8 * count);
		const struct memo_entry *entry = entry_of(memo, space, address - back);

		if (address >= (uint64_t)PERF_CONTEXT_MAX || entry->address != address - back || entry->space != space)
			break;
		numbers[count] = entry->number;
	}
	walk->next += count;
	walk->frames += count;
	walk->frames_in_mode += count;
	walk->mapped_user_frames += is_user && walk->mapped_user_frames == walk->user_frames ? count : 0;
	walk->user_frames += is_user ? count : 0;
	return count;
}

size_t frames_recall(struct resolver *resolver, struct frame_walk *walk, struct frame_memo *memo, uint32_t *numbers)
{
	const struct sample *sample = &walk->record->sample;
	size_t count = 0;

	for (bool may_be_known = true; walk->next < sample->callchain_count;) {
		const uint64_t address = load_u64(sample->callchain + 8 * walk->next);
		const bool is_marker = address >= (uint64_t)PERF_CONTEXT_MAX;

		if (!is_marker && !may_be_known)
			break;
		if (is_marker) {
			walk->next++;
			pass_marker(walk, address);
		} else {
			count += recall_in_mode(resolver, walk, memo, numbers + count);
		}
		may_be_known = is_marker;
	}
	return count;
}

bool frames_lack_pointers(const struct stack_findings *findings)
{
	return findings->broken_chains >= TELLING_CHAINS && findings->broken_chains > findings->pointer_chains / 4;
}
