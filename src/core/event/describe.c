/*
 * describe.c - the recorded events as text, in the forms of `perf evlist`.
 */
#include "core/event/kernel/flags.h"
#include "core/event/list.h"

#include <inttypes.h>

/* Each names the bits of a field, lowest first. */
static const char sample_bits[] = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
				  "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
				  "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
static const char read_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
static const char branch_bits[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	"IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";

struct field {
	const char *label;
	uint64_t value;
	bool is_hex;
	const char *bit_names;
};

#define NUMBER(name)                                          \
	{                                                     \
		.label = #name, .value = (uint64_t)attr->name \
	}
#define HEX(name)                                                   \
	{                                                           \
		.label = #name, .value = attr->name, .is_hex = true \
	}
#define BITS(name, names)                                                 \
	{                                                                 \
		.label = #name, .value = attr->name, .bit_names = (names) \
	}

static void print_bits(uint64_t bits, const char *names, struct buf *out)
{
	for (; bits && *names; bits >>= 1) {
		const size_t length = strcspn(names, " ");

		if (bits & 1)
			buf_printf(out, "%.*s%s", (int)length, names, bits > 1 ? "|" : "");
		names += length + (names[length] == ' ');
	}
}

static void print_fields(const struct field *fields, size_t count, struct buf *out)
{
	const char *separator = ": ";

	for (const struct field *field = fields; field < fields + count; field++) {
		if (field->value == 0)
			continue;
		buf_printf(out, "%s%s: ", separator, field->label);
		if (field->bit_names)
			print_bits(field->value, field->bit_names, out);
		else if (field->is_hex)
			buf_printf(out, "%#" PRIx64, field->value);
		else
			buf_printf(out, "%" PRIu64, field->value);
		separator = ", ";
	}
}

static void print_attr(const struct perf_event_attr *attr, struct buf *out)
{
	const struct field fields[] = {
		NUMBER(type),
		NUMBER(size),
		HEX(config),
		{ .label = "{ sample_period, sample_freq }", .value = attr->sample_period },
		BITS(sample_type, sample_bits),
		BITS(read_format, read_bits),
		NUMBER(disabled),
		NUMBER(inherit),
		NUMBER(pinned),
		NUMBER(exclusive),
		NUMBER(exclude_user),
		NUMBER(exclude_kernel),
		NUMBER(exclude_hv),
		NUMBER(exclude_idle),
		NUMBER(mmap),
		NUMBER(comm),
		NUMBER(freq),
		NUMBER(enable_on_exec),
		NUMBER(task),
		NUMBER(precise_ip),
		NUMBER(mmap_data),
		NUMBER(sample_id_all),
		NUMBER(exclude_host),
		NUMBER(exclude_guest),
		NUMBER(exclude_callchain_kernel),
		NUMBER(exclude_callchain_user),
		NUMBER(mmap2),
		NUMBER(comm_exec),
		NUMBER(use_clockid),
		NUMBER(context_switch),
		NUMBER(write_backward),
		NUMBER(namespaces),
		NUMBER(ksymbol),
		NUMBER(bpf_event),
		NUMBER(cgroup),
		NUMBER(build_id),
		{ .label = "defer_callchain", .value = (attr_flags(attr) & ATTR_DEFER_CALLCHAIN) != 0 },
		{ .label = "defer_output", .value = (attr_flags(attr) & ATTR_DEFER_OUTPUT) != 0 },
		{ .label = "{ wakeup_events, wakeup_watermark }", .value = attr->wakeup_events },
		NUMBER(bp_type),
		{ .label = "{ bp_addr, config1 }", .value = attr->config1, .is_hex = true },
		{ .label = "{ bp_len, config2 }", .value = attr->config2, .is_hex = true },
		BITS(branch_sample_type, branch_bits),
		HEX(sample_regs_user),
		NUMBER(sample_stack_user),
		NUMBER(clockid),
		HEX(sample_regs_intr),
		NUMBER(sample_max_stack),
	};

	print_fields(fields, ARRAY_SIZE(fields), out);
}

/* Returns the index after the group. */
static size_t print_group(const struct event_list *list, size_t leader, struct buf *out)
{
	const size_t end = event_list_group_end(list, leader);
	const char *label = list->events[leader].group_name;

	if (end > leader + 1)
		buf_printf(out, "%s{", label[0] == '{' ? "" : label);
	for (size_t i = leader; i < end; i++)
		buf_printf(out, "%s%s", i > leader ? "," : "", list->events[i].name);
	buf_printf(out, "%s\n", end > leader + 1 ? "}" : "");
	return end;
}

static void print_event(const struct event *event, enum event_listing listing, struct buf *out)
{
	const struct perf_event_attr attr = event_attr_in_files(event);

	buf_printf(out, "%s", event->name);
	if (listing == EVENT_LISTING_VERBOSE)
		print_attr(&attr, out);
	else if (listing == EVENT_LISTING_FREQUENCY)
		buf_printf(out, ": sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
			   (uint64_t)event->attr.sample_period);
	buf_printf(out, "\n");
}

void event_list_describe(const struct event_list *list, enum event_listing listing, struct buf *out)
{
	for (size_t i = 0; i < list->count && list->events[i].role != EVENT_TRIGGER;) {
		if (listing == EVENT_LISTING_GROUPS)
			i = print_group(list, i, out);
		else
			print_event(&list->events[i++], listing, out);
	}
}
