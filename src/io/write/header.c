#include "io/write/header.h"

#include "base/time/clock.h"
#include "io/write/machine/machine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define PERF_5_4_ATTR_BYTES 112
#define PERF_5_5_ATTR_BYTES 120
#define EVENT_UPDATE_NAME 2

/*
 * Older perfs read a pipe's attr as if it had their own size, which is at most this, and the ids after it. Zeros fill
 * the gap: as a field 0 means unused, and as an id it is one that the kernel never gives out.
 */
#define PIPE_IDS_OFFSET 136

/* What a reader of memory accesses, such as perf c2c or perf mem, works from. */
#define MEMORY_FIELDS (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR)

/* The host's perf is taken to be of its kernel's version, or newer. */
static bool kernel_is_before(uint64_t major, uint64_t minor)
{
	struct utsname names = { 0 };
	char *rest;

	uname(&names);

	const uint64_t running = strtoull(names.release, &rest, 10);
	return running < major || (running == major && *rest && strtoull(rest + 1, NULL, 10) < minor);
}

/*
 * perf refuses an attr longer than its own, so this is the least that holds every field in use. But perf 5.5 to 5.10
 * get their own size, as their `perf inject` writes a damaged file after reading any other.
 */
static uint32_t stored_attr_bytes(const struct header_info *info)
{
	const bool needs_own_size = !kernel_is_before(5, 5) && kernel_is_before(5, 11);
	uint32_t size = needs_own_size ? PERF_5_5_ATTR_BYTES : PERF_5_4_ATTR_BYTES;

	for (size_t i = 0; i < info->event_count; i++) {
		const uint8_t *bytes = (const void *)info->events[i].attr;

		for (uint32_t at = size; at < sizeof(struct perf_event_attr); at += sizeof(uint64_t))
			if (load_u64(bytes + at))
				size = at + (uint32_t)sizeof(uint64_t);
	}
	return size;
}

static void append_attr(struct buf *out, const struct perf_event_attr *attr, uint32_t size)
{
	struct perf_event_attr stored = *attr;

	stored.size = size;
	buf_append(out, &stored, min_u64(size, sizeof(stored)));
	buf_extend(out, sub_or_zero(size, sizeof(stored)));
}

static void append_ids(struct buf *out, const struct header_event *event)
{
	buf_append(out, event->ids, event->id_count * sizeof(*event->ids));
}

static bool any_event(const struct header_info *info, bool (*matches)(const struct perf_event_attr *attr))
{
	for (size_t i = 0; i < info->event_count; i++)
		if (matches(info->events[i].attr))
			return true;
	return false;
}

static bool samples_memory(const struct perf_event_attr *attr)
{
	return attr->sample_type & MEMORY_FIELDS;
}

/* Under --call-graph lbr the branch stack is the call chain, and perf report must not open as a table of branches. */
static bool samples_branches(const struct perf_event_attr *attr)
{
	const bool is_call_chain = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
				   (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);

	return (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && !is_call_chain;
}

/* Readers look at a PMU's capabilities for its branch records, and to decode the raw samples of AMD's IBS. */
static bool needs_capabilities(const struct perf_event_attr *attr)
{
	const bool is_from_hardware = attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_SOFTWARE;

	return is_from_hardware && (attr->sample_type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_RAW));
}

static void add_machine(const struct header_info *info, struct features *features)
{
	struct utsname names = { 0 };
	struct sysinfo memory = { 0 };

	uname(&names);
	sysinfo(&memory);
	feature_append_string(features_begin(features, FEATURE_HOSTNAME), names.nodename);
	feature_append_string(features_begin(features, FEATURE_OSRELEASE), names.release);
	feature_append_string(features_begin(features, FEATURE_VERSION), "fastrec " FASTREC_VERSION);
	feature_append_string(features_begin(features, FEATURE_ARCH), names.machine);
	buf_append_u64(features_begin(features, FEATURE_TOTAL_MEM), (uint64_t)memory.totalram * memory.mem_unit / KIB);

	const struct machine_options machine = { .root = "",
						 .arch = names.machine,
						 .memory_profile = any_event(info, samples_memory) };
	machine_add_features(&machine, features);
}

static void add_command_line(const char *const *words, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_CMDLINE);

	buf_append_u32(body, 0);
	for (; *words; words++) {
		feature_append_string(body, *words);
		feature_count_entry(body, 0);
	}
}

static void add_events(const struct header_info *info, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_EVENT_DESC);
	const uint32_t attr_bytes = stored_attr_bytes(info);

	buf_append_u32(body, (uint32_t)info->event_count);
	buf_append_u32(body, attr_bytes);
	for (size_t i = 0; i < info->event_count; i++) {
		const struct header_event *event = &info->events[i];

		append_attr(body, event->attr, attr_bytes);
		buf_append_u32(body, (uint32_t)event->id_count);
		feature_append_string(body, event->name);
		append_ids(body, event);
	}
	if (any_event(info, samples_branches))
		features_begin(features, FEATURE_BRANCH_STACK);
}

static void add_groups(const struct header_info *info, struct features *features)
{
	struct buf *body = NULL;

	for (size_t i = 0; i < info->event_count; i++) {
		const struct header_event *event = &info->events[i];

		if (!event->group_name || event->group_size < 2)
			continue;
		if (!body) {
			body = features_begin(features, FEATURE_GROUP_DESC);
			buf_append_u32(body, 0);
		}
		feature_append_string(body, event->group_name);
		buf_append_u32(body, (uint32_t)i);
		buf_append_u32(body, event->group_size);
		feature_count_entry(body, 0);
	}
}

void header_add_features(const struct header_info *info, struct features *features)
{
	const struct buf *tracing = info->tracing_data;

	if (tracing && tracing->size)
		buf_append(features_begin(features, FEATURE_TRACING_DATA), tracing->data, tracing->size);
	add_machine(info, features);
	add_command_line(info->command_line, features);
	add_events(info, features);
	add_groups(info, features);
}

void header_add_clock(const struct perf_event_attr *attr, uint64_t clock_ns, struct features *features)
{
	struct timespec resolution = { .tv_nsec = 1 };

	if (!attr->use_clockid)
		return;

	const uint64_t wall_ns = clock_now_ns(CLOCK_REALTIME);
	clock_getres(attr->clockid, &resolution);
	buf_append_u64(features_begin(features, FEATURE_CLOCKID), (uint64_t)resolution.tv_nsec);

	struct buf *body = features_begin(features, FEATURE_CLOCK_DATA);
	buf_append_u32(body, 1);
	buf_append_u32(body, (uint32_t)attr->clockid);
	buf_append_u64(body, wall_ns);
	buf_append_u64(body, clock_ns);
}

void header_write_attrs(const struct header_info *info, struct file_header *header, struct buf *out)
{
	const size_t start = out->size;
	const uint32_t attr_bytes = stored_attr_bytes(info);
	struct file_section ids = { .offset = sizeof(*header) };

	for (size_t i = 0; i < info->event_count; i++)
		append_ids(out, &info->events[i]);
	header->attr_size = attr_bytes + sizeof(ids);
	header->attrs =
		(struct file_section){ sizeof(*header) + out->size - start, info->event_count * header->attr_size };
	for (size_t i = 0; i < info->event_count; i++) {
		ids.size = info->events[i].id_count * sizeof(uint64_t);
		append_attr(out, info->events[i].attr, attr_bytes);
		buf_append(out, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
}

/* Appends the header of a record with a body of that size, padding included, unless it would be too large. */
static bool begin_record(struct buf *out, uint32_t type, size_t body_size)
{
	const size_t size = sizeof(struct perf_event_header) + align_up(body_size, 8);

	if (size > RECORD_MAX_BYTES)
		return false;
	buf_append(out, &(struct perf_event_header){ .type = type, .size = (uint16_t)size },
		   sizeof(struct perf_event_header));
	return true;
}

static int write_pipe_attr(const struct header_event *event, uint32_t attr_bytes, struct buf *out, struct error *err)
{
	const size_t padding = sub_or_zero(PIPE_IDS_OFFSET, attr_bytes);

	if (!begin_record(out, RECORD_HEADER_ATTR, attr_bytes + padding + event->id_count * sizeof(uint64_t)))
		return error_set(
			err, -E2BIG,
			"%s is open %zu times, more than the pipe layout can list; write to a file, or record with -a",
			event->name, event->id_count);
	append_attr(out, event->attr, attr_bytes);
	buf_extend(out, padding);
	append_ids(out, event);
	return 0;
}

static void write_pipe_names(const struct header_info *info, struct buf *out)
{
	for (size_t i = 0; i < info->event_count; i++) {
		const struct header_event *event = &info->events[i];

		if (!event->id_count || !begin_record(out, RECORD_EVENT_UPDATE, 16 + strlen(event->name) + 1))
			continue;
		buf_append_u64(out, EVENT_UPDATE_NAME);
		buf_append_u64(out, event->ids[0]);
		feature_append_padded(out, event->name, 8);
	}
}

/* The blob follows its record, outside the record's size. */
static void write_pipe_tracing_data(const struct buf *body, struct buf *out)
{
	const size_t padded = align_up(body->size, 8);

	buf_append(out, &(struct perf_event_header){ .type = RECORD_TRACING_DATA, .size = 12 },
		   sizeof(struct perf_event_header));
	buf_append_u32(out, (uint32_t)padded);
	buf_append(out, body->data, body->size);
	buf_extend(out, padded - body->size);
}

/*
 * The features that go into a pipe as records. perf report takes the number after the last that it knows for an end
 * marker, and fails on a higher one: 5.4 knows them up to COMPRESSED, and 5.10 up to CLOCK_DATA.
 */
static uint32_t choose_pipe_features(const struct header_info *info, const struct features *features)
{
	/* perf record sends none of these as a feature record either. */
	uint32_t unwanted = 1U << FEATURE_TRACING_DATA | 1U << FEATURE_BRANCH_STACK | 1U << FEATURE_CACHE |
			    1U << FEATURE_HYBRID_TOPOLOGY;

	if (kernel_is_before(5, 9))
		unwanted |= 1U << FEATURE_CLOCK_DATA;
	if (kernel_is_before(6, 0) || !any_event(info, needs_capabilities))
		unwanted |= 1U << FEATURE_PMU_CAPS;
	return features->present & ~unwanted;
}

int header_write_pipe_start(const struct header_info *info, const struct features *features, struct buf *out,
			    struct error *err)
{
	const uint32_t as_records = choose_pipe_features(info, features);
	const uint32_t attr_bytes = stored_attr_bytes(info);
	bool named = false;

	buf_append(out, &(struct pipe_header){ PERF_MAGIC, sizeof(struct pipe_header) }, sizeof(struct pipe_header));
	for (size_t i = 0; i < info->event_count; i++)
		if (write_pipe_attr(&info->events[i], attr_bytes, out, err) < 0)
			return err->code;
	for (uint32_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct buf *body = &features->bodies[feature];

		if (!(as_records >> feature & 1) || !begin_record(out, RECORD_HEADER_FEATURE, 8 + body->size))
			continue;
		buf_append_u64(out, feature);
		buf_append(out, body->data, body->size);
		buf_pad(out, 8);
		named |= feature == FEATURE_EVENT_DESC;
	}
	if (!named)
		write_pipe_names(info, out);
	if (features->present >> FEATURE_TRACING_DATA & 1)
		write_pipe_tracing_data(&features->bodies[FEATURE_TRACING_DATA], out);
	return out->failed ? error_no_memory(err) : 0;
}
