#include "profile/profile.h"

#include "symbol/frames.h"

#include <stdlib.h>

/* Where one sample was taken. */
struct origin {
	const struct data_record *record;
	const char *command;
	struct location location;
};

/* A deferred sample. It is counted in the row of the frames that it has, and moves when the others come. */
struct waiter {
	struct entry *row;
	uint64_t period;
	size_t kept; /* entries of the row's key to keep: all but the sample's own address, if it had no chain */
};

void profile_break(struct profile *profile)
{
	deferred_give_up(&profile->deferred);
}

void profile_free(struct profile *profile)
{
	profile_break(profile);
	dictionary_free(&profile->rows);
	free(profile->events);
}

/* Hashing a whole key costs as much as all else that is done for a sample, so recent_rows caches the rows. */
static inline struct entry *find_row(struct profile *profile, const struct row_key *key)
{
	const uint64_t mixed = (uintptr_t)key->symbol ^ (uintptr_t)key->dso << 7 ^ (uintptr_t)key->command << 14 ^
			       (uint64_t)key->event << 48 ^ (uint64_t)key->cpu << 36 ^ key->pid ^
			       (uint64_t)key->tid << 20 ^ (uintptr_t)key->file << 3 ^ (uint64_t)key->line << 28;
	struct entry **recent = &profile->recent_rows[mixed * GOLDEN_RATIO >> (64 - RECENT_ROW_BITS)];
	const struct row_key *known = *recent ? (const void *)(*recent)->key : NULL;

	if (UNLIKELY(!known || known->symbol != key->symbol || known->dso != key->dso ||
		     known->command != key->command || known->process != key->process || known->event != key->event ||
		     known->pid != key->pid || known->tid != key->tid || known->cpu != key->cpu ||
		     known->mode != key->mode || known->file != key->file || known->line != key->line ||
		     known->is_inlined != key->is_inlined))
		*recent = dictionary_add(&profile->rows, key, sizeof(*key));
	return *recent;
}

static void add_source(struct profile *profile, const struct location *location, struct row_key *key)
{
	const struct source_frame *innermost = resolver_source(profile->resolver, location).frames;

	if (profile->keys.has[SORT_SRCLINE]) {
		key->file = innermost->file;
		key->line = innermost->line;
	}
	if (profile->keys.has[SORT_SYM] && profile->with_inlined && innermost->function) {
		key->symbol = innermost->function;
		key->is_inlined = true;
	}
}

static struct entry *row_by_keys(struct profile *profile, const struct origin *origin, uint32_t event)
{
	const struct sample *sample = &origin->record->sample;
	const bool *has = profile->keys.has;
	struct row_key key;

	memset(&key, 0, sizeof(key));
	key.event = event;
	if (has[SORT_COMM] || has[SORT_TID])
		key.command = origin->command;
	if (has[SORT_PID]) {
		key.pid = sample->pid;
		key.process = resolver_command(profile->resolver, sample->pid, sample->pid);
	}
	if (has[SORT_TID])
		key.tid = sample->tid;
	if (has[SORT_CPU])
		key.cpu = origin->record->event->attr.sample_type & PERF_SAMPLE_CPU ? sample->cpu : NO_CPU;
	if (has[SORT_DSO])
		key.dso = dso_keep_name(origin->location.dso);
	if (has[SORT_SYM]) {
		key.symbol = origin->location.symbol;
		key.mode = origin->location.mode;
	}
	if (UNLIKELY(has[SORT_SRCLINE] || (profile->with_inlined && has[SORT_SYM])))
		add_source(profile, &origin->location, &key);
	return find_row(profile, &key);
}

static size_t add_inlined_frames(struct profile *profile, const struct location *location, size_t count)
{
	const struct source source = resolver_source(profile->resolver, location);

	for (size_t i = 0; i + 1 < source.count && count < INLINED_FRAMES_DEPTH; i++)
		profile->stack[count++] = (uintptr_t)source.frames[i].function | FRAME_IS_INLINED;
	return count;
}

/* Puts the record's frames into profile->stack from `count` on, and returns the new count. */
static size_t add_frames(struct profile *profile, struct frame_walk *walk, size_t count)
{
	struct location frame;

	while (resolver_next_frame(profile->resolver, walk, &frame)) {
		const uintptr_t name =
			frame.symbol ? (uintptr_t)frame.symbol : (uintptr_t)dso_keep_name(frame.dso) | FRAME_IS_DSO;

		if (UNLIKELY(profile->with_inlined))
			count = add_inlined_frames(profile, &frame, count);
		profile->stack[count++] = name | (is_kernel_mode(frame.mode) ? FRAME_IN_KERNEL : 0);
	}
	return count;
}

static void join_frames(void *context, const void *waiters, size_t size, const struct data_record *frames)
{
	struct profile *profile = context;
	const struct waiter *end = (const struct waiter *)waiters + size / sizeof(*end);

	for (const struct waiter *waiter = waiters; frames && waiter < end; waiter++) {
		struct frame_walk walk = { .record = frames, .chain_only = true };

		memcpy(profile->stack, waiter->row->key, waiter->row->size);

		const size_t count = add_frames(profile, &walk, waiter->kept);
		struct entry *row = dictionary_add(&profile->rows, profile->stack, count * sizeof(profile->stack[0]));
		if (!row) {
			profile->failed = true;
			return;
		}
		waiter->row->samples--;
		waiter->row->period -= waiter->period;
		row->samples++;
		row->period += waiter->period;
	}
}

/* Returns false if out of memory. */
static bool make_room_for_event(struct profile *profile, uint32_t index)
{
	const size_t count = 2 * (size_t)index + 1;
	struct profile_event *events = realloc(profile->events, count * sizeof(*events));

	if (!events)
		return false;
	memset(events + profile->event_count, 0, (count - profile->event_count) * sizeof(*events));
	profile->events = events;
	profile->event_count = count;
	return true;
}

/* Returns false if out of memory. */
static bool count_for_event(struct profile *profile, uint32_t index, const char *name, uint64_t period)
{
	if (UNLIKELY(index >= profile->event_count) && !make_room_for_event(profile, index))
		return false;

	struct profile_event *event = &profile->events[index];
	event->name = name;
	event->periods_vary |= event->samples++ && period != event->last_period;
	event->last_period = period;
	event->period += period;
	return true;
}

static bool add_to_row(struct entry *row, uint64_t period)
{
	if (!row)
		return false;
	row->samples++;
	row->period += period;
	return true;
}

/* Returns false if out of memory. */
static bool count_by_stack(struct profile *profile, const struct origin *origin, uint32_t event, uint64_t period)
{
	const struct sample *sample = &origin->record->sample;
	struct frame_walk walk = { .record = origin->record };

	profile->stack[0] = event;
	profile->stack[1] = (uintptr_t)origin->command;

	const size_t count = add_frames(profile, &walk, FIRST_FRAME);
	const struct waiter waiter = {
		.row = dictionary_add(&profile->rows, profile->stack, count * sizeof(profile->stack[0])),
		.period = period,
		.kept = walk.frames ? count : FIRST_FRAME,
	};
	if (!add_to_row(waiter.row, period))
		return false;
	if (!is_deferred(sample))
		return true;
	profile->deferred.settle = join_frames;
	profile->deferred.context = profile;
	return deferred_wait(&profile->deferred, sample, &waiter, sizeof(waiter));
}

static void count_unresolved(struct profile *profile, const struct origin *origin)
{
	const struct sample *sample = &origin->record->sample;

	if (UNLIKELY(origin->command[0] == ':'))
		profile->unknown_command += !resolver_knows(profile->resolver, sample->pid, sample->tid);
	if (UNLIKELY(!origin->location.symbol)) {
		profile->unknown_symbol++;
		origin->location.dso->unresolved_samples++;
	}
}

void profile_add_sample(struct profile *profile, const struct data_record *record, uint32_t event,
			const char *event_name, uint64_t period)
{
	const struct sample *sample = &record->sample;
	const struct origin origin = {
		.record = record,
		.command = resolver_command(profile->resolver, sample->pid, sample->tid),
		.location = resolver_locate(profile->resolver, mode_of(record), sample->pid, sample->ip),
	};

	if (!count_for_event(profile, event, event_name, period) ||
	    (profile->by_stack ? !count_by_stack(profile, &origin, event, period)
			       : !add_to_row(row_by_keys(profile, &origin, event), period)))
		profile->failed = true;
	count_unresolved(profile, &origin);
}

void profile_learn(struct profile *profile, const struct data_record *record)
{
	if (profile->by_stack && !deferred_learn(&profile->deferred, record))
		profile->failed = true;
}

static int by_unresolved_samples(const void *left, const void *right)
{
	const struct dso *a = *(const struct dso *const *)left, *b = *(const struct dso *const *)right;

	if (a->unresolved_samples != b->unresolved_samples)
		return a->unresolved_samples > b->unresolved_samples ? -1 : 1;
	return strcmp(dso_label(a), dso_label(b));
}

const struct dso **profile_unresolved_dsos(const struct profile *profile)
{
	const struct dso_set *dsos = resolver_dsos(profile->resolver);
	const struct dso **list = calloc(dso_set_count(dsos) + 1, sizeof(struct dso *));
	struct dso_walk walk = { 0 };
	size_t found = 0;

	if (!list)
		return NULL;
	for (const struct dso *dso; (dso = dso_set_next(dsos, &walk));) {
		if (dso->unresolved_samples)
			list[found++] = dso;
	}
	qsort(list, found, sizeof(struct dso *), by_unresolved_samples);
	return list;
}
