#include "core/merge/horizon.h"

#include <errno.h>
#include <stdlib.h>

struct watch {
	struct reader *reader;
	struct lane *lane;
	struct ring ring;
	bool was_empty; /* its ring, if the last look asked */
	uint64_t complete_ns;
	uint64_t asked_ns;    /* the last request; it is open while complete_ns is below it */
	uint64_t passes;      /* the reader's count when it last showed life */
	uint64_t deadline_ns; /* by when it must show life again */
};

struct horizon {
	size_t count;
	bool samples_lag;
	struct watch watches[];
};

int horizon_create(struct horizon **out, struct reader *const *readers, size_t count, bool samples_lag)
{
	struct horizon *horizon = calloc(1, sizeof(*horizon) + count * sizeof(horizon->watches[0]));

	if (!horizon)
		return -ENOMEM;
	horizon->count = count;
	horizon->samples_lag = samples_lag;
	for (size_t i = 0; i < count; i++)
		horizon->watches[i] = (struct watch){ .reader = readers[i],
						      .lane = reader_lane(readers[i]),
						      .ring = reader_source(readers[i])->ring };
	*out = horizon;
	return 0;
}

void horizon_destroy(struct horizon *horizon)
{
	free(horizon);
}

struct horizon_view horizon_look(struct horizon *horizon, uint64_t now_ns)
{
	const uint64_t idle_ns = sub_or_zero(now_ns, READER_SLACK_NS);
	struct horizon_view view = { .complete_ns = TIME_NEVER };

	for (size_t i = 0; i < horizon->count; i++) {
		struct watch *watch = &horizon->watches[i];

		watch->complete_ns = max_u64(watch->complete_ns, lane_watermark(watch->lane));
		/* Only a lagging lane's ring is looked at: the look takes a cache line from the CPU that writes it. */
		watch->was_empty = watch->complete_ns < idle_ns && !horizon->samples_lag && ring_is_empty(&watch->ring);
		if (watch->was_empty)
			watch->complete_ns = idle_ns;
		view.complete_ns = min_u64(view.complete_ns, watch->complete_ns);
		view.trigger_ns = max_u64(view.trigger_ns, reader_status(watch->reader).trigger_ns);
	}
	return view;
}

static uint64_t pursue(struct watch *watch, uint64_t target_ns, bool urgent, uint64_t now_ns)
{
	const bool open = watch->complete_ns < watch->asked_ns;

	if (!open && !urgent && (watch->was_empty || ring_is_empty(&watch->ring)))
		return target_ns + READER_SLACK_NS;

	const uint64_t passes = reader_status(watch->reader).passes;
	if (!open) {
		watch->asked_ns = target_ns;
		reader_request(watch->reader, target_ns);
	} else if (passes == watch->passes && now_ns < watch->deadline_ns) {
		return watch->deadline_ns;
	} else if (passes == watch->passes && !reader_status(watch->reader).needs_room) {
		reader_displace(watch->reader);
	}
	watch->passes = passes;
	watch->deadline_ns = now_ns + HORIZON_ANSWER_NS;
	return watch->deadline_ns;
}

uint64_t horizon_pursue(struct horizon *horizon, uint64_t target_ns, bool urgent, uint64_t now_ns)
{
	uint64_t again_ns = TIME_NEVER;

	for (struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++)
		if (watch->complete_ns < target_ns)
			again_ns = min_u64(again_ns, pursue(watch, target_ns, urgent || horizon->samples_lag, now_ns));
	return again_ns;
}

void horizon_note_popped(const struct horizon *horizon, uint64_t *popped)
{
	for (size_t i = 0; i < horizon->count; i++)
		popped[i] = lane_popped(horizon->watches[i].lane);
}

void horizon_release(struct horizon *horizon, const uint64_t *popped)
{
	for (size_t i = 0; i < horizon->count; i++)
		lane_release_up_to(horizon->watches[i].lane, popped[i]);
}

struct lane_load horizon_offer_room(struct horizon *horizon)
{
	struct lane_load load = { .capacity_bytes = lane_capacity(horizon->watches[0].lane) };

	for (struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++) {
		const size_t held_bytes = lane_held(watch->lane);

		if (held_bytes <= load.capacity_bytes / 2 && reader_status(watch->reader).needs_room)
			reader_offer_room(watch->reader);
		if (held_bytes)
			load.backlog_bytes = max_u64(load.backlog_bytes, lane_backlog(watch->lane));
		load.held_bytes = max_u64(load.held_bytes, held_bytes);
	}
	return load;
}
