#include "profile/deferred.h"

#include <stdlib.h>

/* A thread's latest stay in the kernel. */
struct stay {
	uint64_t cookie;
	struct buf waiters;
	struct buf chain; /* PERF_CONTEXT_USER and the frames; empty until they have come */
};

static size_t cost_of(const struct stay *stay)
{
	return sizeof(*stay) + 4 * sizeof(struct map64_slot) + stay->waiters.capacity + stay->chain.capacity;
}

static void settle(const struct deferred *deferred, struct stay *stay, const struct sample *owner)
{
	struct data_record frames = { 0 };

	if (!stay->waiters.size)
		return;
	if (owner)
		frames.sample = (struct sample){ .pid = owner->pid,
						 .tid = owner->tid,
						 .callchain = stay->chain.data,
						 .callchain_count = stay->chain.size / 8 };
	deferred->settle(deferred->context, stay->waiters.data, stay->waiters.size, owner ? &frames : NULL);
	buf_truncate(&stay->waiters, 0);
}

static void end_stay(struct deferred *deferred, struct stay *stay)
{
	settle(deferred, stay, NULL);
	deferred->held_bytes -= cost_of(stay);
	buf_free(&stay->waiters);
	buf_free(&stay->chain);
	free(stay);
}

void deferred_give_up(struct deferred *deferred)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&deferred->threads, &cursor));)
		end_stay(deferred, slot->pointer);
	map64_free(&deferred->threads);
}

/* NULL if out of memory. A new cookie means that the frames of the last one were lost. */
static struct stay *find_stay(struct deferred *deferred, uint32_t tid, uint64_t cookie)
{
	if (deferred->held_bytes > DEFERRED_MAX_BYTES)
		deferred_give_up(deferred);

	struct map64_slot *slot = map64_insert(&deferred->threads, tid);
	if (!slot)
		return NULL;
	if (!slot->pointer) {
		slot->pointer = calloc(1, sizeof(struct stay));
		if (!slot->pointer) {
			map64_remove(&deferred->threads, tid);
			return NULL;
		}
		deferred->held_bytes += cost_of(slot->pointer);
	}

	struct stay *stay = slot->pointer;
	if (stay->cookie != cookie) {
		settle(deferred, stay, NULL);
		buf_truncate(&stay->chain, 0);
		stay->cookie = cookie;
	}
	return stay;
}

static bool append(struct deferred *deferred, struct buf *buf, const void *bytes, size_t size)
{
	deferred->held_bytes -= buf->capacity;
	buf_append(buf, bytes, size);
	deferred->held_bytes += buf->capacity;
	return !buf->failed;
}

bool deferred_wait_in(struct deferred *deferred, const struct stay_id *id, const void *waiter, size_t size)
{
	struct stay *stay = find_stay(deferred, id->tid, id->cookie);

	if (!stay || !append(deferred, &stay->waiters, waiter, size))
		return false;
	if (stay->chain.size)
		settle(deferred, stay, &(struct sample){ .pid = id->pid, .tid = id->tid });
	return true;
}

bool deferred_wait(struct deferred *deferred, const struct sample *sample, const void *waiter, size_t size)
{
	return deferred_wait_in(deferred, &(struct stay_id){ sample->pid, sample->tid, cookie_of(sample) }, waiter,
				size);
}

static bool learn_frames(struct deferred *deferred, const struct data_record *record)
{
	const struct record_deferred_callchain *chain = (const void *)record->header;
	const uint64_t marker = PERF_CONTEXT_USER;
	struct stay *stay = find_stay(deferred, record->sample.tid, chain->cookie);

	if (!stay)
		return false;
	buf_truncate(&stay->chain, 0);
	if (!append(deferred, &stay->chain, &marker, sizeof(marker)) ||
	    !append(deferred, &stay->chain, chain->addresses, chain->count * sizeof(chain->addresses[0])))
		return false;
	settle(deferred, stay, chain->count ? &record->sample : NULL);
	if (!chain->count)
		buf_truncate(&stay->chain, 0);
	return true;
}

bool deferred_learn(struct deferred *deferred, const struct data_record *record)
{
	if (record->header->type == RECORD_CALLCHAIN_DEFERRED)
		return learn_frames(deferred, record);
	if (record->header->type != PERF_RECORD_EXIT)
		return true;

	const uint32_t tid = ((const struct record_task *)record->header)->tid;
	const struct map64_slot *slot = map64_find(&deferred->threads, tid);
	if (slot) {
		end_stay(deferred, slot->pointer);
		map64_remove(&deferred->threads, tid);
	}
	return true;
}
