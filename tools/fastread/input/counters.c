#include "fastread/input/counters.h"

bool counter_next(struct counter_walk *walk, struct stream *stream)
{
	struct dictionary *last_values = &stream->counter_values;
	const struct sample *sample = &walk->record->sample;
	const struct perf_event_attr *attr = &walk->record->event->attr;
	const struct read_layout layout = read_layout_of(attr->read_format);

	while (layout.size + walk->at <= sample->read_size) {
		const uint64_t value = load_u64(sample->read_values + layout.first + walk->at);
		const uint64_t id = load_u64(sample->read_values + layout.id + walk->at);
		/* Where a counter is inherited, the kernel gives each thread's own value. */
		const uint64_t counter[] = { id, attr->inherit ? sample->tid : 0 };
		const size_t known = last_values->count;
		struct dictionary_entry *last = dictionary_add(last_values, counter, sizeof(counter));

		if (!last) {
			failures_no_memory(stream->failures);
			return false;
		}
		walk->at += layout.stride;
		walk->event = data_info_event(stream->inputs.current.info, id);
		walk->moved_by = value >= last->period ? value - last->period : value;
		/* The previous value is in a file that was not read, so `value` is the whole run's count so far. */
		if (last_values->count > known && stream->coverage.lacks_start)
			walk->moved_by = walk->event == walk->record->event ? period_of(walk->record) : 0;
		last->period = value;
		if (walk->event && walk->moved_by)
			return true;
	}
	return false;
}
