#include "core/merge/waits/timer.h"

#include "core/merge/waits/wait_sample.h"
#include "core/ring/tag.h"

static uint64_t uncounted_ns(const struct wait_timer *timer, const struct wait_thread *thread, uint64_t now_ns)
{
	if (!wait_timer_is_running(timer) || !wait_thread_is_waiting(thread))
		return 0;
	return sub_or_zero(now_ns, max_u64(thread->since_ns, timer->counted_ns));
}

static void emit(struct wait_timer *timer, const struct wait_thread *thread, enum wait_kind kind, struct wait_sum sum,
		 uint64_t now_ns)
{
	const uint32_t tag = sum.stack.tag;
	const struct header_event *listed = &timer->config->header_info->events[tag_event(tag)];
	const struct wait wait = { .kind = kind,
				   .end_ns = now_ns,
				   .period_ns = sum.time_ns,
				   .stop = sum.stack.sample,
				   .id = listed->id_count ? listed->ids[0] : 0,
				   .user_ip = sum.stack.user_ip,
				   .pid = thread->pid,
				   .tid = thread->tid,
				   .cpu = timer->config->sources[tag_lane(tag)].cpu };
	struct perf_event_header *sample = (void *)timer->record;

	wait_sample_make(sample, &timer->config->events[tag_event(tag)].attr, &wait);
	timer->sink.take(timer->sink.context, sample, now_ns, tag);
}

static void flush_sum(struct wait_timer *timer, struct wait_thread *thread, enum wait_kind kind, uint64_t now_ns)
{
	struct wait_sum *sum = &thread->sums[kind];

	if (sum->time_ns)
		emit(timer, thread, kind, *sum, now_ns);
	sum->time_ns = 0;
	wait_threads_clear_stack(timer->threads, &sum->stack);
}

static void flush_sums(struct wait_timer *timer, struct wait_thread *thread, uint64_t now_ns)
{
	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
		flush_sum(timer, thread, kind, now_ns);
	wait_threads_set_summing(timer->threads, thread, false);
}

void wait_timer_split(struct wait_timer *timer, uint64_t now_ns)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&timer->threads->by_tid, &cursor));) {
		struct wait_thread *thread = slot->pointer;
		const uint64_t time_ns = uncounted_ns(timer, thread, now_ns);

		flush_sums(timer, thread, now_ns);
		if (time_ns)
			emit(timer, thread, thread->kind, (struct wait_sum){ time_ns, thread->stack }, now_ns);
	}
	timer->counted_ns = max_u64(timer->counted_ns, now_ns);
}

static void prepare_sink(struct wait_timer *timer, const struct wait_stack *stack, const struct wait_stack *other)
{
	timer->sink.prepare(timer->sink.context, timer->now_ns,
			    max_u64(wait_sample_most_bytes(stack->sample), wait_sample_most_bytes(other->sample)));
}

void wait_timer_settle(struct wait_timer *timer, struct wait_thread *thread)
{
	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
		if (thread->sums[kind].time_ns)
			prepare_sink(timer, &thread->sums[kind].stack, &thread->sums[kind].stack);
		flush_sum(timer, thread, kind, timer->now_ns);
	}
	wait_threads_set_summing(timer->threads, thread, false);
}

/* A number below the limit, from SplitMix64. */
static uint64_t draw(struct wait_timer *timer, uint64_t limit)
{
	uint64_t bits = timer->random += GOLDEN_RATIO;

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return (bits ^ bits >> 31) % limit;
}

void wait_timer_end_wait(struct wait_timer *timer, struct wait_thread *thread)
{
	struct wait_sum *sum = &thread->sums[thread->kind];
	uint64_t time_ns = uncounted_ns(timer, thread, timer->now_ns);

	if (time_ns && sum->time_ns + time_ns >= timer->threshold_ns) {
		prepare_sink(timer, &thread->stack, &sum->stack);
		time_ns = uncounted_ns(timer, thread, timer->now_ns); /* it may have been split */
	}
	if (!time_ns)
		return;
	if (time_ns >= timer->threshold_ns) {
		emit(timer, thread, thread->kind, (struct wait_sum){ time_ns, thread->stack }, timer->now_ns);
		return;
	}
	sum->time_ns += time_ns;
	if (draw(timer, sum->time_ns) < time_ns) {
		wait_threads_clear_stack(timer->threads, &sum->stack);
		sum->stack = thread->stack;
		thread->stack = (struct wait_stack){ 0 };
	}
	wait_threads_set_summing(timer->threads, thread, true);
	if (sum->time_ns >= timer->threshold_ns)
		flush_sum(timer, thread, thread->kind, timer->now_ns);
}
