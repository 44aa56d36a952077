/*
 * counters.h - a sample that reads counters stands for one sample of each that has moved since the last.
 */
#ifndef FASTREAD_INPUT_COUNTERS_H
#define FASTREAD_INPUT_COUNTERS_H

#include "fastread/input/stream.h"

/* Set the first field and zero the rest. */
struct counter_walk {
	const struct data_record *record;
	size_t at;
	const struct data_event *event; /* of the counter last found */
	uint64_t moved_by;
};

static inline uint64_t period_of(const struct data_record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;

	return attr->sample_type & PERF_SAMPLE_PERIOD ? record->sample.period : attr->sample_period;
}

static inline bool reads_counters(const struct data_record *record)
{
	return record->sample.read_values && (record->event->attr.read_format & PERF_FORMAT_ID);
}

/*
 * Finds the next counter that has moved, in a sample that reads them. Walk each such sample once, and to its end.
 * Returns false at that end, or with a fatal failure if out of memory.
 */
bool counter_next(struct counter_walk *walk, struct stream *stream);

typedef void sample_taker(void *context, const struct data_record *record, const struct data_event *event,
			  uint64_t period);

/* Calls `take` for each sample that a sample record stands for: itself, or else its counters that have moved. */
static ALWAYS_INLINE void counters_split(struct stream *stream, const struct data_record *record, sample_taker *take,
					 void *context)
{
	if (LIKELY(!reads_counters(record))) {
		take(context, record, record->event, period_of(record));
		return;
	}
	for (struct counter_walk walk = { .record = record }; counter_next(&walk, stream);)
		take(context, record, walk.event, walk.moved_by);
}

#endif
