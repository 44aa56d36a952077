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

static bool next_in_chain(struct resolver *resolver, struct frame_walk *walk, struct location *out)
{
	const struct sample *sample = &walk->record->sample;

	while (walk->next < sample->callchain_count) {
		const uint64_t address = load_u64(sample->callchain + 8 * walk->next++);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			walk->is_deferred = address == CONTEXT_USER_DEFERRED;
			walk->next += walk->is_deferred;
			walk->mode = mode_after(address);
			walk->frames_in_mode = 0;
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

bool frames_lack_pointers(const struct stack_findings *findings)
{
	return findings->broken_chains >= TELLING_CHAINS && findings->broken_chains > findings->pointer_chains / 4;
}
