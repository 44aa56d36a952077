#include "profile/samples.h"

#include "symbol/elf_symbols.h"

#include <stdlib.h>

#define DETAILS_OF_ADDRESS (DETAIL_LINE | DETAIL_INLINED | DETAIL_ADDRESS) /* they differ within a symbol */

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
		frame.address = !dso_is_elf(location->dso) ? address
				: location->address == NO_ADDRESS
					? location->offset
					: elf_offset_of(&location->dso->binary->segments, location->address);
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

static NEVER_INLINE void add_new_location(struct samples *samples, const struct location *location, uint64_t address)
{
	struct profile_frame frame = frame_at(samples->profile->details, location, address);

	if (samples->profile->details & (DETAIL_LINE | DETAIL_INLINED))
		add_source(samples, location, &frame);
	samples->frames[samples->depth++] = profile_add_frame(samples->profile, &frame);
}

/* A frame that depends on a DSO keeps it, so a DSO's address is reused only where it does not matter. */
static ALWAYS_INLINE struct cached_place place_of(const struct location *location, uint32_t thread)
{
	return (struct cached_place){ location->symbol, location->dso, (uint64_t)thread << 32 | location->mode, 0 };
}

static ALWAYS_INLINE struct cached_place *slot_of(struct cached_place *cache, const struct cached_place *place)
{
	const uint64_t hash =
		((uintptr_t)place->symbol + 8 * (uintptr_t)place->dso + place->mode_and_thread) * GOLDEN_RATIO;

	return &cache[hash >> (64 - SAMPLES_CACHE_BITS)];
}

static ALWAYS_INLINE bool holds(const struct cached_place *slot, const struct cached_place *place)
{
	return slot->symbol == place->symbol && slot->dso == place->dso &&
	       slot->mode_and_thread == place->mode_and_thread;
}

static ALWAYS_INLINE void add_location(struct samples *samples, const struct location *location, uint64_t address)
{
	struct cached_place place = place_of(location, 0), *slot = slot_of(samples->cache.frames, &place);

	if (LIKELY(holds(slot, &place))) {
		samples->frames[samples->depth++] = slot->number;
		return;
	}
	add_new_location(samples, location, address);
	place.number = samples->frames[samples->depth - 1];
	if (!(samples->profile->details & DETAILS_OF_ADDRESS))
		*slot = place;
}

static void add_walk(struct samples *samples, struct frame_walk *walk)
{
	struct location location;

	for (;;) {
		samples->depth += frames_recall(samples->resolver, walk, &samples->cache.chains,
						samples->frames + samples->depth);
		if (!resolver_next_frame(samples->resolver, walk, &location))
			break;

		const size_t depth = samples->depth;
		add_location(samples, &location, walk->address);
		/* An address with inlined functions has several frames, unless the stack is too deep for them. */
		if (samples->depth == depth + 1 && depth < INLINED_FRAMES_DEPTH)
			frames_memorize(samples->resolver, walk, &location, &samples->cache.chains,
					samples->frames[depth]);
	}
	if ((samples->profile->details & DETAIL_CUTS) && walk->is_cut)
		samples->frames[samples->depth++] =
			profile_add_frame(samples->profile, &(struct profile_frame){ .is_cut = true });
}

/* Empties samples->frames. */
static uint32_t take_stack(struct samples *samples)
{
	const size_t depth = samples->depth;

	samples->depth = 0;
	return profile_add_stack(samples->profile, samples->frames, depth);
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

static void defer(struct samples *samples, const struct stay_id *stay, const struct waiter *waiter)
{
	samples->deferred.settle = count_waiters;
	samples->deferred.context = samples;
	samples->profile->failed |= !deferred_wait_in(&samples->deferred, stay, waiter, sizeof(*waiter));
}

/* The first entry of a call chain is a marker. */
static bool starts_elsewhere(const struct sample *sample)
{
	return sample->callchain_count < 2 || load_u64(sample->callchain + 8) != sample->ip ||
	       load_u64(sample->callchain) < (uint64_t)PERF_CONTEXT_MAX;
}

static ALWAYS_INLINE struct location own_location(const struct samples *samples, const struct data_record *record)
{
	return resolver_locate(samples->resolver, mode_of(record), record->sample.pid, record->sample.ip);
}

static uint32_t add_own_frame(struct samples *samples, const struct data_record *record, const struct location *own)
{
	add_location(samples, own, record->sample.ip);
	samples->depth = 0;
	return profile_add_stack(samples->profile, samples->frames, 1);
}

/* With DETAIL_CALLERS. It leaves the innermost frame in samples->frames[0]. */
static uint32_t add_whole_stack(struct samples *samples, const struct data_record *record, bool *has_chain)
{
	const bool wants_self = samples->profile->details & DETAIL_SELF;
	struct frame_walk walk = { .record = record };

	if (wants_self && starts_elsewhere(&record->sample)) {
		const struct location own = own_location(samples, record);

		add_location(samples, &own, record->sample.ip);
	}
	add_walk(samples, &walk);
	*has_chain = walk.frames > 0 || wants_self;
	return take_stack(samples);
}

static ALWAYS_INLINE bool awaits_frames(const struct samples *samples, const struct sample *sample)
{
	return (samples->profile->details & DETAIL_CALLERS) && is_deferred(sample);
}

/* A tracepoint or a wait of the idle task is no idle time. Outside a pid namespace, other tasks have the pid 0 too. */
static bool is_idle(const struct data_record *record, const struct profile_event *event)
{
	return !record->sample.pid && mode_of(record) == PERF_RECORD_MISC_KERNEL && !event->is_wait &&
	       event->type != PERF_TYPE_TRACEPOINT && (event->type != PERF_TYPE_SOFTWARE || event->counts_ns);
}

static NEVER_INLINE uint32_t add_new_thread(struct samples *samples, const struct placed_sample *placed,
					    const char *command)
{
	const struct sample *sample = &placed->record->sample;
	const uint32_t details = samples->profile->details;
	struct profile_thread thread = { .event = placed->event };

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
	if (details & DETAIL_IDLE)
		thread.is_idle = is_idle(placed->record, &samples->profile->events[placed->event]);
	return profile_add_thread(samples->profile, &thread);
}

static ALWAYS_INLINE uint32_t add_thread(struct samples *samples, const struct placed_sample *placed,
					 bool *lacks_command)
{
	const struct sample *sample = &placed->record->sample;
	const char *command = resolver_command(samples->resolver, sample->pid, sample->tid);
	const uint64_t pid_and_tid = (uint64_t)sample->tid << 32 | sample->pid,
		       mode_and_event = (uint64_t)mode_of(placed->record) << 32 | placed->event;
	struct cached_thread *slot =
		&samples->cache.threads[(sample->tid + 16 * placed->event) % ARRAY_SIZE(samples->cache.threads)];

	*lacks_command = UNLIKELY(command[0] == ':') && !resolver_knows(samples->resolver, sample->pid, sample->tid);
	if (LIKELY(slot->command == command && slot->pid_and_tid == pid_and_tid &&
		   slot->mode_and_event == mode_and_event))
		return slot->number;

	const uint32_t number = add_new_thread(samples, placed, command);
	if (!(samples->profile->details & (DETAIL_PID | DETAIL_CPU | DETAIL_CGROUP)))
		*slot = (struct cached_thread){ command, pid_and_tid, mode_and_event, number };
	return number;
}

static ALWAYS_INLINE void follow_edition(struct samples *samples)
{
	if (UNLIKELY(samples->cache.edition != samples->profile->edition)) {
		memset(&samples->cache, 0, sizeof(samples->cache));
		samples->cache.edition = samples->profile->edition;
	}
}

static ALWAYS_INLINE void count_unresolved(struct profile *profile, struct dso *unresolved)
{
	if (UNLIKELY(unresolved)) {
		profile->unknown_symbol++;
		unresolved->unresolved_samples++;
	}
}

static void count_last(struct samples *samples)
{
	const struct waiter *last = &samples->last;

	if (samples->has_last)
		profile_count(samples->profile, last->stack, last->thread, last->time_ns, last->period);
	samples->has_last = false;
}

/* The DSO of the sample's own address if that has no symbol. The stack that was added last mostly tells. */
static struct dso *find_unresolved(const struct samples *samples, const struct data_record *record)
{
	if (LIKELY(!starts_elsewhere(&record->sample) && samples->frames[0] != INTERN_FAILED)) {
		const struct profile_frame *frame = profile_frame(samples->profile, samples->frames[0]);

		if (LIKELY(frame->symbol && !frame->is_inlined && frame->mode == mode_of(record)))
			return NULL;
	}

	const struct location own = own_location(samples, record);
	return own.symbol ? NULL : own.dso;
}

static NEVER_INLINE void count_with_callers(struct samples *samples, const struct placed_sample *sample,
					    uint32_t thread)
{
	const struct data_record *record = sample->record;
	struct waiter waiter = { .thread = thread, .time_ns = sample->time_ns, .period = sample->period };

	waiter.stack = add_whole_stack(samples, record, &waiter.has_chain);
	count_unresolved(samples->profile, find_unresolved(samples, record));
	if (UNLIKELY(is_deferred(&record->sample))) {
		defer(samples, &(struct stay_id){ record->sample.pid, record->sample.tid, cookie_of(&record->sample) },
		      &waiter);
		return;
	}
	profile_prefetch(samples->profile, waiter.stack, thread, sample->time_ns);
	count_last(samples);
	samples->last = waiter;
	samples->has_last = true;
}

static ALWAYS_INLINE void count_alone(struct samples *samples, const struct placed_sample *sample, uint32_t thread)
{
	struct profile *profile = samples->profile;
	const struct location own = own_location(samples, sample->record);
	struct cached_place place = place_of(&own, thread), *slot = slot_of(samples->cache.cells, &place);

	count_unresolved(profile, own.symbol ? NULL : own.dso);
	if (LIKELY(holds(slot, &place))) {
		struct profile_cell *cell = (struct profile_cell *)profile->cells.items + slot->number;

		cell->samples++;
		cell->period += sample->period;
		profile_count_event(profile, &profile->events[sample->event], sample->time_ns, sample->period);
		return;
	}
	place.number = profile_count(profile, add_own_frame(samples, sample->record, &own), thread, sample->time_ns,
				     sample->period);
	if (place.number != INTERN_FAILED && !(profile->details & (DETAILS_OF_ADDRESS | DETAIL_TIME)))
		*slot = place;
}

void samples_add(struct samples *samples, const struct placed_sample *sample)
{
	bool lacks_command;

	follow_edition(samples);

	const uint32_t thread = add_thread(samples, sample, &lacks_command);
	if (UNLIKELY(lacks_command))
		samples->profile->unknown_command++;
	if (samples->profile->details & DETAIL_CALLERS)
		count_with_callers(samples, sample, thread);
	else
		count_alone(samples, sample, thread);
	samples_skip(samples, sample->record);
}

/* If only some CPUs were recorded, a thread that runs on another would seem to wait on. */
static void count_wait(void *context, const struct wait *wait)
{
	struct samples *samples = context;
	const struct switch_setting *setting = &samples->setting;
	struct profile_event *event = &samples->profile->events[wait->event];
	/* Before the first switch record, only a recording of whole CPUs can have a wait that has ended. */
	const bool is_partial = setting->asks_for_records && setting->lacks_cpus &&
				(samples->switches.is_cpu_wide || !samples->switches.has_records);
	const bool is_timed = setting->asks_for_records && !is_partial && !event->is_thinned;

	if (!event->is_weighed)
		event->is_wait = event->counts_ns = is_timed;
	event->is_weighed = true;

	const uint64_t start_ns = max_u64(wait->start_ns, setting->since_ns),
		       end_ns = is_timed && event->is_wait ? min_u64(wait->end_ns, setting->until_ns) : wait->start_ns;
	if (wait->start_ns < setting->since_ns && end_ns <= start_ns)
		return;

	const struct waiter waiter = { wait->stack, wait->thread, end_ns ? end_ns + setting->date_offset_ns : 0,
				       event->is_wait ? sub_or_zero(end_ns, start_ns) : wait->period, wait->has_chain };
	samples->early_switches += wait->start_ns < setting->since_ns;
	samples->cut_switches += wait->is_cut && event->is_wait;
	samples->untimed_switches += !is_timed || !event->is_wait;
	samples->has_partial_switches |= is_partial;
	samples->has_thinned_switches |= event->is_thinned;
	samples->profile->unknown_command += wait->lacks_command;
	count_unresolved(samples->profile, wait->unresolved);
	if (wait->is_urgent && wait->has_resumed)
		defer(samples, &(struct stay_id){ wait->pid, wait->tid, wait->cookie }, &waiter);
	else
		profile_count(samples->profile, waiter.stack, waiter.thread, waiter.time_ns, waiter.period);
}

void samples_add_switch(struct samples *samples, const struct placed_sample *sample,
			const struct switch_setting *setting)
{
	const struct data_record *record = sample->record;
	struct wait wait = { .start_ns = record->sample.time_ns,
			     .event = sample->event,
			     .pid = record->sample.pid,
			     .tid = record->sample.tid,
			     .is_urgent = awaits_frames(samples, &record->sample),
			     .period = sample->period };

	samples->setting = *setting;
	samples->switches.settle = count_wait;
	samples->switches.context = samples;
	samples->profile->failed |= !switches_pass_time(&samples->switches, record);
	if (wait.start_ns >= setting->until_ns)
		return;

	const struct location own = own_location(samples, record);
	follow_edition(samples);
	wait.thread = add_thread(samples, sample, &wait.lacks_command);
	wait.stack = samples->profile->details & DETAIL_CALLERS ? add_whole_stack(samples, record, &wait.has_chain)
								: add_own_frame(samples, record, &own);
	wait.cookie = wait.is_urgent ? cookie_of(&record->sample) : 0;
	if (!own.symbol) {
		dso_keep_name(own.dso);
		wait.unresolved = own.dso;
	}
	if (setting->asks_for_records && !(setting->lacks_cpus && samples->switches.is_cpu_wide)) {
		samples->profile->failed |= !switches_begin_wait(&samples->switches, &wait);
		return;
	}
	wait.end_ns = wait.start_ns;
	wait.has_resumed = true;
	count_wait(samples, &wait);
}

void samples_learn(struct samples *samples, const struct data_record *record)
{
	if (!switches_learn(&samples->switches, record) ||
	    ((samples->profile->details & DETAIL_CALLERS) && !deferred_learn(&samples->deferred, record)))
		samples->profile->failed = true;
}

void samples_flush(struct samples *samples)
{
	count_last(samples);
	switches_finish(&samples->switches);
	deferred_give_up(&samples->deferred);
}

static int by_unresolved_samples(const void *left, const void *right)
{
	const struct dso *a = *(const struct dso *const *)left, *b = *(const struct dso *const *)right;

	if (a->unresolved_samples != b->unresolved_samples)
		return compare_numbers(b->unresolved_samples, a->unresolved_samples);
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
