#include "core/event/kernel/attr.h"

#include "base/arch.h"
#include "core/event/kernel/flags.h"
#include "core/event/syntax/sample_flags.h"
#include "unwind/arch.h"

#include <errno.h>
#include <inttypes.h>

#define DEFAULT_FREQUENCY 4000
#define STORED_STACK_BYTES 8192	  /* perf's default */
#define UNWOUND_STACK_BYTES 65528 /* the kernel's limit; docs/stacks.md has the measurements */
#define FORWARD_RING_COVER_MS 16
#define FORWARD_RING_LEAST_DUMPS 16
#define FORWARD_RING_MOST_DUMPS 64
#define BACKWARD_RING_DUMPS 512
#define TRACKING_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

void attr_set_clock(struct perf_event_attr *attr, const struct event_options *options)
{
	attr->use_clockid = !options->kernel_clock;
	attr->clockid = options->kernel_clock ? 0 : options->clock;
}

static bool decide(enum choice choice, bool otherwise)
{
	return choice == CHOICE_UNSET ? otherwise : choice == CHOICE_YES;
}

/* The kernel refuses user call chains for the function tracer, which may run inside a page fault. */
static bool traces_functions(const struct event *event)
{
	return event->details->tracepoint && strcmp(event->details->tracepoint, "ftrace/function") == 0;
}

static void set_common(const struct event_list *list, struct event *event)
{
	const struct event_options *options = &list->details->options;
	struct perf_event_attr *attr = &event->attr;
	const bool leads = &list->events[event->leader] == event;
	const bool waits = options->delayed && event->role == EVENT_SAMPLING;

	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->read_format |= PERF_FORMAT_ID | READ_FORMAT_TIMES | READ_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->exclude_callchain_user = traces_functions(event);
	attr->disabled = leads;
	attr->enable_on_exec = leads && options->launched && !waits && !event->cpu_wide;
	/* A BPF map refuses an event that is inherited. */
	attr->inherit = decide(event->details->overrides.inherit, !options->no_inherit) && !event->cpu_wide;
	if (event->details->most_precise)
		attr->precise_ip = 3;
	attr_set_clock(attr, options);
}

static bool has_payload(const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT || event->cpu_wide;
}

static void set_frequency(const struct event_list *list, struct event *event, uint64_t wanted, uint64_t top)
{
	if (wanted > top)
		notify(&list->details->notifier, NOTE_WARNING,
		       "'%s' samples at %" PRIu64 " Hz, the kernel's limit; "
		       "raise kernel.perf_event_max_sample_rate for more",
		       event->name, top);
	event->attr.freq = 1;
	event->attr.sample_freq = min_u64(wanted, top);
	event->attr.sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_rate(const struct event_list *list, struct event *event, uint64_t top_frequency)
{
	const struct event_options *options = &list->details->options;
	const struct event_overrides *own = &event->details->overrides;
	const bool has_own = event_has_own_rate(options, event);
	const uint64_t period = has_own ? own->period : options->period;
	const uint64_t frequency = has_own ? own->frequency : options->frequency;
	struct perf_event_attr *attr = &event->attr;

	if (period || (has_own && own->only_counts))
		attr->sample_period = period;
	else if (frequency)
		set_frequency(list, event, frequency, top_frequency);
	else if (has_payload(event) || attr->type == PERF_TYPE_BREAKPOINT)
		attr->sample_period = 1;
	else
		set_frequency(list, event, DEFAULT_FREQUENCY, top_frequency);
	if (options->no_samples && (!has_own || own->rate_is_default))
		attr->sample_period = 0;

	/* With PERIOD in its samples, the kernel samples every hit of a tracepoint whatever its period. */
	if (options->with_period || (has_payload(event) && !(has_own && period > 1)))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (options->without_period)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
}

uint64_t attr_optional_simd_registers(const struct event_options *options)
{
	const uint64_t simd = arch_all_simd_registers();

	return options->interrupt_regs == (arch_all_registers() | simd) ? simd : 0;
}

static void set_fields(const struct event_options *options, struct event *event)
{
	const struct event_overrides *own = &event->details->overrides;
	struct perf_event_attr *attr = &event->attr;

	if (options->raw || has_payload(event))
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	if (options->per_cpu || options->sample_cpu)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (options->data || options->call_graph == CALL_GRAPH_DWARF)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (options->data_source)
		attr->sample_type |= PERF_SAMPLE_DATA_SRC;
	if (options->physical_data)
		attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
	if (options->weight || event->details->with_retire_latency)
		attr->sample_type |= arch_has_weight_parts() ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
	if (options->data_page_size)
		attr->sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
	if (options->code_page_size)
		attr->sample_type |= PERF_SAMPLE_CODE_PAGE_SIZE;
	if (options->transaction)
		attr->sample_type |= PERF_SAMPLE_TRANSACTION;
	if (options->all_cgroups)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	attr->branch_sample_type = own->has_branch_type ? own->branch_type : options->branch_type;
	attr->sample_regs_intr = options->interrupt_regs;
	if (!attr->precise_ip || !event_is_counted_by_hardware(attr))
		attr->sample_regs_intr &= ~attr_optional_simd_registers(options);
	attr->sample_regs_user = options->user_regs;
}

static bool may_unwind(const struct event_options *options)
{
	return !options->no_unwind && !options->user_regs && unwind_host_arch();
}

bool event_list_unwinds(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].attr.sample_type & PERF_SAMPLE_STACK_USER)
			return may_unwind(&list->details->options);
	return false;
}

static uint64_t fitting_dump_bytes(const struct perf_event_attr *attr, uint64_t forward_ring_bytes,
				   uint64_t backward_ring_bytes)
{
	const uint64_t wanted = attr->freq ? attr->sample_freq * FORWARD_RING_COVER_MS / 1000 : UINT64_MAX;

	if (attr->write_backward)
		return backward_ring_bytes / BACKWARD_RING_DUMPS;
	return forward_ring_bytes / clamp_u64(wanted, FORWARD_RING_LEAST_DUMPS, FORWARD_RING_MOST_DUMPS);
}

void event_list_fit_dumps(struct event_list *list, uint64_t forward_ring_bytes, uint64_t backward_ring_bytes)
{
	for (struct event *event = list->events; event < list->events + list->count; event++) {
		/* A member that is read with its group's sampler has the same fields. */
		const struct event *sampler = event->attr.sample_period ? event : &list->events[event->leader];
		struct perf_event_attr *attr = &event->attr;

		if (event->role == EVENT_SAMPLING && attr->sample_stack_user == UNWOUND_STACK_BYTES &&
		    !list->details->options.stack_bytes && !sampler->details->overrides.stack_bytes)
			attr->sample_stack_user = (uint32_t)clamp_u64(
				fitting_dump_bytes(&sampler->attr, forward_ring_bytes, backward_ring_bytes) / 8 * 8,
				STORED_STACK_BYTES, UNWOUND_STACK_BYTES);
	}
}

static int set_stack_dump(const struct event_list *list, struct event *event, struct error *err)
{
	const struct event_options *options = &list->details->options;
	const uint32_t own_bytes = event->details->overrides.stack_bytes;
	const uint32_t bytes = own_bytes ? own_bytes : options->stack_bytes;

	if (arch_all_registers() == 0)
		return error_set(err, -EOPNOTSUPP, "dwarf call graphs are not supported on this architecture; use -g");
	event->attr.sample_type |= PERF_SAMPLE_STACK_USER | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	event->attr.sample_stack_user = bytes ? bytes : may_unwind(options) ? UNWOUND_STACK_BYTES : STORED_STACK_BYTES;
	event->attr.sample_regs_user |= options->user_regs ? arch_unwinding_registers() : arch_all_registers();
	/* The kernel gives Arm's VG only to events of the processor's own PMU. */
	if (event_is_counted_by_hardware(&event->attr))
		event->attr.sample_regs_user |= list->details->host.vector_registers;
	event->attr.exclude_callchain_user = 1;
	return 0;
}

static void set_branch_call_stack(const struct event_list *list, struct event *event)
{
	if (event->attr.branch_sample_type || event->attr.exclude_user) {
		notify(&list->details->notifier, NOTE_WARNING, "'%s' uses frame pointers, since an lbr call graph %s",
		       event->name,
		       event->attr.exclude_user ? "covers only user space" : "cannot be had with -b or -j");
		return;
	}
	event->attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					 PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS |
					 BRANCH_HARDWARE_INDEX;
}

static enum call_graph choose_call_graph(const struct event_options *options, const struct event_overrides *own)
{
	if (own->has_call_graph)
		return own->call_graph;
	return options->call_graph == CALL_GRAPH_NONE && own->max_stack ? CALL_GRAPH_FP : options->call_graph;
}

static int set_call_graph(const struct event_list *list, struct event *event, struct error *err)
{
	const struct event_options *options = &list->details->options;
	const struct event_details *details = event->details;
	const enum call_graph mode = choose_call_graph(options, &details->overrides);
	struct perf_event_attr *attr = &event->attr;

	if (details->overrides.stack_bytes && mode != CALL_GRAPH_DWARF)
		notify(&list->details->notifier, NOTE_WARNING,
		       "stack-size does nothing in '%s'; add the term call-graph=dwarf", event->name);
	if (mode == CALL_GRAPH_NONE)
		return 0;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack =
		(uint16_t)(details->overrides.max_stack ? details->overrides.max_stack : options->max_stack);
	attr->exclude_callchain_kernel = options->user_callchains;
	if (traces_functions(event))
		return 0;
	attr->exclude_callchain_user = options->kernel_callchains;
	if (mode == CALL_GRAPH_DWARF)
		return set_stack_dump(list, event, err);
	if (mode == CALL_GRAPH_LBR)
		set_branch_call_stack(list, event);
	else
		attr->sample_regs_user |= arch_link_register();

	/* Deferred frames go to the tracking event's ring, where they would outlast overwritten samples. */
	if (options->defer_user_frames && mode == CALL_GRAPH_FP && !attr->exclude_callchain_user &&
	    !attr->write_backward)
		attr_add_flags(attr, ATTR_DEFER_CALLCHAIN);
	return 0;
}

static void set_counter_reading(const struct event_list *list, struct event *event)
{
	if (!event->details->reads_counters)
		return;
	event->attr.sample_type |= PERF_SAMPLE_READ;
	if (event->leader + 1 < list->count && list->events[event->leader + 1].leader == event->leader) {
		event->attr.read_format |= PERF_FORMAT_GROUP;
		event->attr.inherit = 0;
	}
}

int attr_complete_sampling(const struct event_list *list, struct event *event, uint64_t top_frequency,
			   struct error *err)
{
	const struct event_options *options = &list->details->options;
	struct perf_event_attr *attr = &event->attr;

	set_common(list, event);
	set_rate(list, event, top_frequency);
	set_fields(options, event);
	set_counter_reading(list, event);
	if (options->no_buffering)
		attr->wakeup_events = 1;
	attr->write_backward = decide(event->details->overrides.overwrite, options->overwrite);
	if (options->all_user || options->all_kernel) {
		attr->exclude_kernel = options->all_user;
		attr->exclude_user = options->all_kernel;
	}

	const int rc = set_call_graph(list, event, err);

	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	if (attr->sample_regs_user)
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
	if (attr->sample_regs_intr)
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
	return rc;
}

int attr_complete_off_cpu(const struct event_list *list, struct event *event, struct error *err)
{
	const struct event_options *options = &list->details->options;
	struct perf_event_attr *attr = &event->attr;

	set_common(list, event);
	attr->sample_period = 1;
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (options->per_cpu || options->sample_cpu)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (options->all_cgroups)
		attr->sample_type |= PERF_SAMPLE_CGROUP;

	const int rc = set_call_graph(list, event, err);

	/* Deferred frames would come only after the wait. */
	attr_drop_flags(attr, ATTR_DEFER_CALLCHAIN);
	/* Every switch happens in the kernel, so exclude_kernel would leave no sample. */
	attr->exclude_callchain_kernel |= options->all_user;
	if (attr->sample_regs_user)
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
	return rc;
}

void attr_complete_trigger(const struct event_list *list, struct event *event, uint64_t top_frequency)
{
	const struct event_overrides *own = &event->details->overrides;

	set_common(list, event);
	event->attr.wakeup_events = 1;
	if (own->frequency)
		set_frequency(list, event, own->frequency, top_frequency);
	else
		event->attr.sample_period = own->period || own->only_counts ? own->period : 1;
}

/*
 * perf script before 6.0 looks for the fields of -F in the dummy too, and perf sched timehist shows call chains only if
 * every event has them.
 */
static void list_fields_of(struct perf_event_attr *tracking, const struct perf_event_attr *sampling)
{
	tracking->sample_type |= sampling->sample_type & ~(uint64_t)PERF_SAMPLE_READ;
	/* perf would give the dummy a column among the branch counters. */
	tracking->branch_sample_type |= sampling->branch_sample_type & ~BRANCH_COUNTERS;
	tracking->sample_regs_user |= sampling->sample_regs_user;
	tracking->sample_regs_intr |= sampling->sample_regs_intr;
	if (sampling->sample_stack_user > tracking->sample_stack_user)
		tracking->sample_stack_user = sampling->sample_stack_user;
}

struct perf_event_attr attr_for_kernel(const struct event *event, const struct perf_event_attr *attr)
{
	struct perf_event_attr plain = *attr;

	if (event->role == EVENT_TRACKING) {
		plain.sample_type &= TRACKING_FIELDS;
		plain.branch_sample_type = plain.sample_regs_user = plain.sample_regs_intr = 0;
		plain.sample_stack_user = 0;
	}
	return plain;
}

void attr_complete_tracking(const struct event_list *list, struct event *event)
{
	const struct event_options *options = &list->details->options;
	struct perf_event_attr *attr = &event->attr;

	set_common(list, event);
	attr->sample_period = 1;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = 1;
	attr->bpf_event = !options->no_bpf_event;
	attr->build_id = options->build_id_mmap;
	attr->context_switch = options->switch_events || options->off_cpu;
	event->hides_switches = options->off_cpu && !options->switch_events;
	attr->namespaces = options->namespaces;
	attr->cgroup = options->all_cgroups;
	for (size_t i = 0; i < list->count && list->events[i].role == EVENT_SAMPLING; i++) {
		const struct perf_event_attr sampling = event_attr_in_files(&list->events[i]);

		attr->inherit |= sampling.inherit;
		list_fields_of(attr, &sampling);
		if (attr_flags(&sampling) & ATTR_DEFER_CALLCHAIN)
			attr_add_flags(attr, ATTR_DEFER_OUTPUT);
	}
	attr->mmap_data =
		options->with_data_maps || (!options->without_data_maps && (attr->sample_type & PERF_SAMPLE_ADDR));
}

void attr_follow_sampler(struct event *member, const struct event *sampler)
{
	const struct event_overrides *own = &member->details->overrides;
	struct perf_event_attr *attr = &member->attr;

	if ((own->period || own->frequency) && !own->rate_is_default)
		return;
	attr->freq = 0;
	attr->sample_period = 0;
	attr->write_backward = 0;

	/* perf makes the member's samples from the sampler's, and wants the same fields in both attrs. */
	attr->sample_type = sampler->attr.sample_type;
	attr->read_format = sampler->attr.read_format;
	attr->sample_regs_user = sampler->attr.sample_regs_user;
	attr->sample_stack_user = sampler->attr.sample_stack_user;
	if (!(own->branch_type & BRANCH_COUNTERS))
		attr->branch_sample_type = sampler->attr.branch_sample_type;
}

void attr_share_branch_counters(struct event_list *list, size_t leader, size_t end)
{
	const uint64_t after_branches = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	uint64_t counters = 0;

	for (size_t i = leader; i < end; i++)
		counters |= list->events[i].attr.branch_sample_type & BRANCH_COUNTERS;
	for (size_t i = leader; i < end; i++) {
		struct perf_event_attr *attr = &list->events[i].attr;

		if (attr->sample_period && attr->branch_sample_type && (attr->sample_type & after_branches))
			attr->branch_sample_type |= counters;
	}
}

void event_copy_tracking(struct event *event, const struct event *tracking)
{
	const struct perf_event_attr *from = &tracking->attr;
	struct perf_event_attr *attr = &event->attr;

	attr->mmap = from->mmap;
	attr->mmap2 = from->mmap2;
	attr->mmap_data = from->mmap_data;
	attr->build_id = from->build_id;
	attr->comm = from->comm;
	attr->comm_exec = from->comm_exec;
	attr->task = from->task;
	attr->ksymbol = from->ksymbol;
	attr->bpf_event = from->bpf_event;
	attr->context_switch = from->context_switch;
	attr->namespaces = from->namespaces;
	attr->cgroup = from->cgroup;
	attr_add_flags(attr, attr_flags(from) & ATTR_DEFER_OUTPUT);
}

void event_list_undefer(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		attr_drop_flags(&list->events[i].attr, ATTR_DEFER_CALLCHAIN | ATTR_DEFER_OUTPUT);
}
