#include "fastread/files/excerpt.h"

#include "fastread/input/counters.h"

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_PERIOD \
	(BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

struct counter_key {
	uint64_t id, tid;
};

void excerpt_free(struct excerpt *excerpt)
{
	dictionary_free(&excerpt->sums);
}

static bool names_samples(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_NAMESPACES ||
	       type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_BPF_EVENT || type == PERF_RECORD_CGROUP ||
	       type == PERF_RECORD_TEXT_POKE;
}

/* Of the counter that lies `at` bytes after a sample's first. */
static struct counter_key key_of(const struct data_record *record, size_t at)
{
	const struct perf_event_attr *attr = &record->event->attr;

	return (struct counter_key){ load_u64(record->sample.read_values + read_layout_of(attr->read_format).id + at),
				     attr->inherit ? record->sample.tid : 0 };
}

/* A reader takes a sample's period from how far its counters have moved since the last sample that it saw. */
static void sum_counters(struct excerpt *excerpt, struct stream *stream, const struct data_record *record)
{
	const size_t stride = read_layout_of(record->event->attr.read_format).stride;
	struct counter_walk walk = { .record = record };

	while (counter_next(&walk, stream)) {
		const struct stream_event *event = stream_event(stream, walk.event);
		const struct counter_key key = key_of(record, walk.at - stride);

		if (!event || !stream_selects_record(stream) || !stream_selects_event(stream, event))
			continue;

		struct dictionary_entry *sum = dictionary_add(&excerpt->sums, &key, sizeof(key));
		if (sum)
			sum->period += walk.moved_by;
		else
			failures_no_memory(stream->failures);
	}
}

bool excerpt_keeps(struct excerpt *excerpt, struct stream *stream, const struct data_record *record)
{
	const uint32_t type = record->header->type;

	if (!record->event)
		return true;
	if (names_samples(type))
		return !record->sample.time_ns || record->sample.time_ns < stream_window(stream).until_ns;
	if (type == RECORD_CALLCHAIN_DEFERRED)
		return stream_selects_task(stream, record);
	if (type == PERF_RECORD_SAMPLE && reads_counters(record))
		sum_counters(excerpt, stream, record);
	return stream_selects_record(stream);
}

static void store(const struct stream *stream, uint8_t *to, uint64_t value)
{
	store_u64(to, stream->inputs.current.info->swapped ? __builtin_bswap64(value) : value);
}

/* The offset of the field that follows these. */
static size_t offset_after(const struct data_record *record, uint64_t fields)
{
	return sizeof(*record->header) + 8 * (size_t)__builtin_popcountll(record->event->attr.sample_type & fields);
}

static void write_sums(const struct excerpt *excerpt, const struct stream *stream, const struct data_record *record,
		       uint8_t *copy)
{
	const struct read_layout layout = read_layout_of(record->event->attr.read_format);
	uint8_t *values = copy + (record->sample.read_values - (const uint8_t *)record->header);

	for (size_t at = 0; layout.size + at <= record->sample.read_size; at += layout.stride) {
		const struct counter_key key = key_of(record, at);
		const struct dictionary_entry *sum = dictionary_find(&excerpt->sums, &key, sizeof(key));

		store(stream, values + layout.first + at, sum ? sum->period : 0);
	}
}

static uint64_t adjust_sample(const struct excerpt *excerpt, struct stream *stream, const struct data_record *record,
			      uint8_t *copy)
{
	const struct stream_event *event = stream_event(stream, record->event);
	const uint64_t type = record->event->attr.sample_type;
	uint64_t time_ns = record->sample.time_ns, period = record->sample.period;

	if (reads_counters(record))
		write_sums(excerpt, stream, record, copy);
	if (event && event->is_wait && (type & PERF_SAMPLE_TIME) && (type & PERF_SAMPLE_PERIOD) &&
	    stream_selects(stream, record, event, &time_ns, &period)) {
		store(stream, copy + offset_after(record, BEFORE_TIME), time_ns);
		store(stream, copy + offset_after(record, BEFORE_PERIOD), period);
	}
	return time_ns;
}

uint64_t excerpt_adjust(const struct excerpt *excerpt, struct stream *stream, const struct data_record *record,
			uint8_t *copy)
{
	const uint64_t until_ns = stream_window(stream).until_ns;

	if (record->header->type == PERF_RECORD_SAMPLE)
		return adjust_sample(excerpt, stream, record, copy);
	if (record->sample.time_ns <= until_ns)
		return record->sample.time_ns;

	const size_t from_end = record_trailer_size(record->event->attr.sample_type & ~(uint64_t)PERF_SAMPLE_TID);
	store(stream, copy + record->header->size - from_end, until_ns);
	return until_ns;
}
