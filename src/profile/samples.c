#include "profile/samples.h"

#include "symbol/frames.h"

#include <stdlib.h>

/* A deferred sample, which is counted once its other frames have come. */
struct waiter {
	uint32_t stack, thread;
	uint64_t time_ns, period;
	bool has_chain; /* or else `stack` is only the sample's own address */
};

static struct profile_frame frame_at(uint32_t details, const struct location *location, uint64_t address)
{
	struct profile_frame frame = { 0 };

	if (details & DETAIL_SYMBOL) {
		frame.symbol = location->symbol;
		frame.mode = (uint8_t)location->mode;
	}
	if ((details & (DETAIL_DSO | DETAIL_ADDRESS)) || (!location->symbol && (details & DETAIL_CALLERS))) {
		frame.dso = dso_keep_name(location->dso);
		frame.is_jit = location->dso->kind == DSO_JIT;
	}
	if (UNLIKELY(details & DETAIL_ADDRESS)) {
		frame.image = location->dso;
		frame.address = location->address == NO_ADDRESS ? address : location->address;
	}
	return frame;
}

/* Adds the functions that are inlined at the location, and gives *outer its line. */
static void add_source(struct samples *samples, const struct location *location, struct profile_frame *outer)
{
	const uint32_t details = samples->profile->details;
	const struct source source = resolver_source(samples->resolver, location);
	const bool with_inlined = (details & DETAIL_INLINED) && (details & DETAIL_SYMBOL);

	for (size_t i = 0; i < (with_inlined ? source.count : 1); i++) {
		if (details & DETAIL_LINE) {
			outer->file = source.frames[i].file;
			outer->line = source.frames[i].line;
		}
		if (with_inlined && i + 1 < source.count && samples->depth < INLINED_FRAMES_DEPTH) {
			struct profile_frame inlined = *outer;

			inlined.symbol = source.frames[i].function;
			inlined.is_inlined = true;
			samples->frames[samples->depth++] = profile_add_frame(samples->profile, &inlined);
		}
	}
}

static inline void add_location(struct samples *samples, const struct location *location, uint64_t address)
{
	struct profile_frame frame = frame_at(samples->profile->details, location, address);

	if (UNLIKELY(samples->profile->details & (DETAIL_LINE | DETAIL_INLINED)))
		add_source(samples, location, &frame);
	samples->frames[samples->depth++] = profile_add_frame(samples->profile, &frame);
}

static void add_walk(struct samples *samples, struct frame_walk *walk)
{
	struct location location;

	while (resolver_next_frame(samples->resolver, walk, &location))
		add_location(samples, &location, walk->address);
	if ((samples->profile->details & DETAIL_CUTS) && walk->unwound.end != STACK_WHOLE)
		samples->frames[samples->depth++] =
			profile_add_frame(samples->profile, &(struct profile_frame){ .is_cut = true });
}

/* Empties samples->frames. */
static uint32_t take_stack(struct samples *samples)
{
	uint32_t stack = NO_CALLER;

	while (samples->depth)
		stack = profile_add_stack(samples->profile, stack, samples->frames[--samples->depth]);
	return stack;
}

static uint32_t join_frames(struct samples *samples, const struct waiter *waiter, const struct data_record *frames)
{
	struct frame_walk walk = { .record = frames, .chain_only = true };

	for (uint32_t stack = waiter->has_chain ? waiter->stack : NO_CALLER; stack != NO_CALLER;
	     stack = profile_stack(samples->profile, stack)->caller)
		samples->frames[samples->depth++] = profile_stack(samples->profile, stack)->frame;
	add_walk(samples, &walk);
	return samples->depth ? take_stack(samples) : waiter->stack;
}

static void count_waiters(void *context, const void *waiters, size_t size, const struct data_record *frames)
{
	struct samples *samples = context;
	const struct waiter *end = (const struct waiter *)waiters + size / sizeof(*end);

	for (const struct waiter *waiter = waiters; waiter < end && !profile_has_failed(samples->profile); waiter++)
		profile_count(samples->profile, frames ? join_frames(samples, waiter, frames) : waiter->stack,
			      waiter->thread, waiter->time_ns, waiter->period);
}

static void add_with_callers(struct samples *samples, const struct placed_sample *sample, uint32_t thread)
{
	struct frame_walk walk = { .record = sample->record };

	add_walk(samples, &walk);

	const struct waiter waiter = { take_stack(samples), thread, sample->time_ns, sample->period, walk.frames > 0 };
	if (LIKELY(!is_deferred(&sample->record->sample))) {
		profile_count(samples->profile, waiter.stack, thread, sample->time_ns, sample->period);
		return;
	}
	samples->deferred.settle = count_waiters;
	samples->deferred.context = samples;
	samples->profile->failed |=
		!deferred_wait(&samples->deferred, &sample->record->sample, &waiter, sizeof(waiter));
}

static uint32_t add_thread(struct samples *samples, const struct placed_sample *placed)
{
	const struct sample *sample = &placed->record->sample;
	const uint32_t details = samples->profile->details;
	const char *command = resolver_command(samples->resolver, sample->pid, sample->tid);
	struct profile_thread thread = { .event = placed->event };

	if (UNLIKELY(command[0] == ':'))
		samples->profile->unknown_command += !resolver_knows(samples->resolver, sample->pid, sample->tid);
	if (details & DETAIL_COMMAND)
		thread.command = command;
	if (details & DETAIL_PID) {
		thread.pid = sample->pid;
		thread.process = resolver_command(samples->resolver, sample->pid, sample->pid);
	}
	if (details & DETAIL_TID)
		thread.tid = sample->tid;
	if (details & DETAIL_CPU)
		thread.cpu = placed->record->event->attr.sample_type & PERF_SAMPLE_CPU ? sample->cpu : NO_CPU;
	if (details & DETAIL_CGROUP)
		thread.cgroup = placed->cgroup;
	return profile_add_thread(samples->profile, &thread);
}

void samples_add(struct samples *samples, const struct placed_sample *sample)
{
	const struct data_record *record = sample->record;
	const struct location location =
		resolver_locate(samples->resolver, mode_of(record), record->sample.pid, record->sample.ip);
	const uint32_t thread = add_thread(samples, sample);

	if (UNLIKELY(!location.symbol)) {
		samples->profile->unknown_symbol++;
		location.dso->unresolved_samples++;
	}
	if (samples->profile->details & DETAIL_CALLERS) {
		add_with_callers(samples, sample, thread);
		return;
	}
	add_location(samples, &location, record->sample.ip);
	samples->depth = 1;
	profile_count(samples->profile, take_stack(samples), thread, sample->time_ns, sample->period);
}

void samples_learn(struct samples *samples, const struct data_record *record)
{
	if ((samples->profile->details & DETAIL_CALLERS) && !deferred_learn(&samples->deferred, record))
		samples->profile->failed = true;
}

void samples_flush(struct samples *samples)
{
	deferred_give_up(&samples->deferred);
}

static int by_unresolved_samples(const void *left, const void *right)
{
	const struct dso *a = *(const struct dso *const *)left, *b = *(const struct dso *const *)right;

	if (a->unresolved_samples != b->unresolved_samples)
		return a->unresolved_samples > b->unresolved_samples ? -1 : 1;
	return strcmp(dso_label(a), dso_label(b));
}

const struct dso **samples_unresolved_dsos(const struct resolver *resolver)
{
	const struct dso_set *dsos = resolver_dsos(resolver);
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
