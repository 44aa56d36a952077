#include "io/write/description.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

/* perf refuses an attr longer than its own, and no event uses a later field. */
#define STORED_ATTR_BYTES 128
#define EVENT_UPDATE_NAME 2

struct buf *features_begin(struct features *features, enum feature feature)
{
	features->present |= 1U << feature;
	buf_truncate(&features->bodies[feature], 0);
	return &features->bodies[feature];
}

void features_free(struct features *features)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		buf_free(&features->bodies[i]);
}

bool features_failed(const struct features *features)
{
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		if (features->bodies[i].failed)
			return true;
	return false;
}

static void append_padded(struct buf *out, const char *text)
{
	const size_t length = strlen(text);

	buf_append(out, text, length);
	buf_extend(out, align_up(length + 1, 8) - length);
}

static void append_string(struct buf *out, const char *text)
{
	buf_append_u32(out, (uint32_t)align_up(strlen(text) + 1, 8));
	append_padded(out, text);
}

static void append_attr(struct buf *out, const struct perf_event_attr *attr)
{
	struct perf_event_attr stored = *attr;
	uint8_t *to = buf_extend(out, STORED_ATTR_BYTES);

	stored.size = STORED_ATTR_BYTES;
	if (to)
		memcpy(to, &stored, min_u64(sizeof(stored), STORED_ATTR_BYTES));
}

static void append_ids(struct buf *out, const struct described_event *event)
{
	buf_append(out, event->ids, event->id_count * sizeof(*event->ids));
}

/* Fills in the count that a body starts with, once it is known. */
static void set_count(struct buf *body, uint32_t count)
{
	if (!body->failed)
		memcpy(body->data, &count, sizeof(count));
}

/* Reads only the first CPU's entry: on a large host the whole file takes long to produce. */
static void add_cpu_model(struct features *features)
{
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	char line[256], model[sizeof(line)];

	if (!cpuinfo)
		return;
	while (fgets(line, sizeof(line), cpuinfo) && line[0] != '\n') {
		if (sscanf(line, "model name : %255[^\n]", model) == 1) {
			append_string(features_begin(features, FEATURE_CPUDESC), model);
			break;
		}
	}
	fclose(cpuinfo);
}

static void add_pmus(struct features *features)
{
	DIR *devices = opendir("/sys/bus/event_source/devices");
	uint32_t count = 0;

	if (!devices)
		return;

	struct buf *body = features_begin(features, FEATURE_PMU_MAPPINGS);
	buf_append_u32(body, 0);
	for (const struct dirent *entry; (entry = readdir(devices));) {
		char path[PATH_MAX];
		int64_t type;

		snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", entry->d_name);
		if (entry->d_name[0] == '.' || file_read_number(path, &type) < 0)
			continue;
		buf_append_u32(body, (uint32_t)type);
		append_string(body, entry->d_name);
		count++;
	}
	set_count(body, count);
	closedir(devices);
}

static void add_machine(struct features *features)
{
	struct utsname names = { 0 };
	struct sysinfo memory = { 0 };

	uname(&names);
	sysinfo(&memory);
	append_string(features_begin(features, FEATURE_HOSTNAME), names.nodename);
	append_string(features_begin(features, FEATURE_OSRELEASE), names.release);
	append_string(features_begin(features, FEATURE_VERSION), "fastrec " FASTREC_VERSION);
	append_string(features_begin(features, FEATURE_ARCH), names.machine);
	buf_append_u64(features_begin(features, FEATURE_TOTAL_MEM), (uint64_t)memory.totalram * memory.mem_unit / KIB);

	struct buf *cpus = features_begin(features, FEATURE_NRCPUS);
	buf_append_u32(cpus, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
	buf_append_u32(cpus, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	add_cpu_model(features);
	add_pmus(features);
}

static void add_command_line(const char *const *words, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_CMDLINE);
	uint32_t count = 0;

	buf_append_u32(body, 0);
	for (; words[count]; count++)
		append_string(body, words[count]);
	set_count(body, count);
}

static void add_events(const struct description *description, struct features *features)
{
	struct buf *body = features_begin(features, FEATURE_EVENT_DESC);

	buf_append_u32(body, (uint32_t)description->event_count);
	buf_append_u32(body, STORED_ATTR_BYTES);
	for (size_t i = 0; i < description->event_count; i++) {
		const struct described_event *event = &description->events[i];

		append_attr(body, event->attr);
		buf_append_u32(body, (uint32_t)event->id_count);
		append_string(body, event->name);
		append_ids(body, event);
		if (event->attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
			features_begin(features, FEATURE_BRANCH_STACK);
	}
}

static void add_groups(const struct description *description, struct features *features)
{
	struct buf *body = NULL;
	uint32_t count = 0;

	for (size_t i = 0; i < description->event_count; i++) {
		const struct described_event *event = &description->events[i];

		if (!event->group_name || event->group_size < 2)
			continue;
		if (!body) {
			body = features_begin(features, FEATURE_GROUP_DESC);
			buf_append_u32(body, 0);
		}
		append_string(body, event->group_name);
		buf_append_u32(body, (uint32_t)i);
		buf_append_u32(body, event->group_size);
		set_count(body, ++count);
	}
}

void description_add_features(const struct description *description, struct features *features)
{
	const struct buf *tracing = description->tracing_data;

	if (tracing && tracing->size)
		buf_append(features_begin(features, FEATURE_TRACING_DATA), tracing->data, tracing->size);
	add_machine(features);
	add_command_line(description->command_line, features);
	add_events(description, features);
	add_groups(description, features);
}

void description_add_clock(const struct perf_event_attr *attr, uint64_t clock_ns, struct features *features)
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

void description_write_attrs(const struct description *description, struct file_header *header, struct buf *out)
{
	const size_t start = out->size;
	struct file_section ids = { .offset = sizeof(*header) };

	for (size_t i = 0; i < description->event_count; i++)
		append_ids(out, &description->events[i]);
	header->attr_size = STORED_ATTR_BYTES + sizeof(ids);
	header->attrs = (struct file_section){ sizeof(*header) + out->size - start,
					       description->event_count * header->attr_size };
	for (size_t i = 0; i < description->event_count; i++) {
		ids.size = description->events[i].id_count * sizeof(uint64_t);
		append_attr(out, description->events[i].attr);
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

static int write_pipe_attr(const struct described_event *event, struct buf *out, struct error *err)
{
	if (!begin_record(out, RECORD_HEADER_ATTR, STORED_ATTR_BYTES + (event->id_count + 1) * sizeof(uint64_t)))
		return error_set(
			err, -E2BIG,
			"%s is open %zu times, more than the pipe layout can list; write to a file, or record with -a",
			event->name, event->id_count);
	append_attr(out, event->attr);
	/* The first id goes twice: perf 6.3 looks for the ids after its own, longer attr. */
	buf_append_u64(out, event->id_count ? event->ids[0] : 0);
	append_ids(out, event);
	return 0;
}

static void write_pipe_names(const struct description *description, struct buf *out)
{
	for (size_t i = 0; i < description->event_count; i++) {
		const struct described_event *event = &description->events[i];

		if (!event->id_count || !begin_record(out, RECORD_EVENT_UPDATE, 16 + strlen(event->name) + 1))
			continue;
		buf_append_u64(out, EVENT_UPDATE_NAME);
		buf_append_u64(out, event->ids[0]);
		append_padded(out, event->name);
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

int description_write_pipe_start(const struct description *description, const struct features *features,
				 struct buf *out, struct error *err)
{
	const uint32_t as_records = features->present & ~(1U << FEATURE_TRACING_DATA | 1U << FEATURE_BRANCH_STACK);
	bool named = false;

	buf_append(out, &(struct pipe_header){ PERF_MAGIC, sizeof(struct pipe_header) }, sizeof(struct pipe_header));
	for (size_t i = 0; i < description->event_count; i++)
		if (write_pipe_attr(&description->events[i], out, err) < 0)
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
		write_pipe_names(description, out);
	if (features->present >> FEATURE_TRACING_DATA & 1)
		write_pipe_tracing_data(&features->bodies[FEATURE_TRACING_DATA], out);
	return out->failed ? error_no_memory(err) : 0;
}
