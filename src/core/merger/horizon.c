#include "core/merger/horizon.h"

#include <errno.h>
#include <stdlib.h>

struct watch {
	struct reader *reader;
	struct lane *lane;
	struct ring ring;
	bool was_empty;	      /* its ring, if the last look asked */
	bool is_loaded;	      /* its lane may have a backlog */
	uint64_t passes_seen; /* the reader's count at the last look */
	uint64_t complete_ns;
	uint64_t asked_ns;    /* the last request; it is open while complete_ns is below it */
	uint64_t head;	      /* the ring's, at the last horizon_collect() */
	uint64_t passes;      /* the reader's count when it last showed life */
	uint64_t deadline_ns; /* by when it must show life again */
};

struct horizon {
	size_t count;
	int32_t awaited;
	struct watch watches[];
};

int horizon_create(struct horizon **out, struct reader *const *readers, size_t count)
{
	struct horizon *horizon = calloc(1, sizeof(*horizon) + count * sizeof(horizon->watches[0]));

	if (!horizon)
		return -ENOMEM;
	horizon->count = count;
	for (size_t i = 0; i < count; i++) {
		const struct ring ring = reader_ring(readers[i]);

		horizon->watches[i] = (struct watch){
			.reader = readers[i], .lane = reader_lane(readers[i]), .ring = ring, .head = ring_head(&ring)
		};
	}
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

	horizon->awaited = 0;
	for (size_t i = 0; i < horizon->count; i++) {
		struct watch *watch = &horizon->watches[i];

		watch->complete_ns = max_u64(watch->complete_ns, lane_watermark(watch->lane));
		/* Only a lagging lane's ring is looked at: the look takes a cache line from the CPU that writes it. */
		watch->was_empty = watch->complete_ns < idle_ns && ring_is_empty(&watch->ring);
		if (watch->was_empty)
			watch->complete_ns = idle_ns;
		view.complete_ns = min_u64(view.complete_ns, watch->complete_ns);

		const struct reader_status status = reader_status(watch->reader);
		watch->is_loaded |= status.passes != watch->passes_seen || status.needs_room;
		watch->passes_seen = status.passes;
		view.trigger_ns = max_u64(view.trigger_ns, status.trigger_ns);
		view.full_passes += status.full_passes;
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
	watch->deadline_ns = now_ns + HORIZON_PATIENCE_NS;
	return watch->deadline_ns;
}

uint64_t horizon_pursue(struct horizon *horizon, uint64_t target_ns, bool urgent, uint64_t now_ns)
{
	uint64_t again_ns = TIME_NEVER;

	horizon->awaited = 0;
	for (struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++) {
		if (watch->complete_ns >= target_ns)
			continue;
		again_ns = min_u64(again_ns, pursue(watch, target_ns, urgent, now_ns));
		/* One that needs room can answer only after the merger has run. */
		horizon->awaited += watch->complete_ns < watch->asked_ns && !reader_status(watch->reader).needs_room;
	}
	return again_ns;
}

bool horizon_collect(struct horizon *horizon, uint64_t target_ns, uint64_t most_bytes)
{
	bool any = false;

	for (struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++) {
		const uint64_t head = ring_head(&watch->ring);
		const bool is_quiet = head - watch->head <= most_bytes;

		watch->head = head;
		if (is_quiet && watch->complete_ns < target_ns && reader_stand_in(watch->reader, target_ns)) {
			watch->complete_ns = target_ns;
			watch->is_loaded = any = true;
		}
	}
	return any;
}

int32_t horizon_awaited(const struct horizon *horizon)
{
	return horizon->awaited;
}

struct backlog horizon_relieve(struct horizon *horizon)
{
	struct backlog fullest = { .capacity = lane_capacity(horizon->watches[0].lane) };

	for (struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++) {
		if (!watch->is_loaded)
			continue;

		const struct backlog backlog = { lane_backlog(watch->lane), lane_capacity(watch->lane) };
		if (backlog.bytes <= backlog.capacity / 2 && reader_status(watch->reader).needs_room)
			reader_offer_room(watch->reader);
		if ((uint64_t)backlog.bytes / KIB * fullest.capacity > (uint64_t)fullest.bytes / KIB * backlog.capacity)
			fullest = backlog;
		watch->is_loaded = backlog.bytes > 0;
	}
	return fullest;
}

bool horizon_has_half_full_lane(const struct horizon *horizon)
{
	for (const struct watch *watch = horizon->watches; watch < horizon->watches + horizon->count; watch++)
		if (lane_backlog(watch->lane) > lane_capacity(watch->lane) / 2)
			return true;
	return false;
}
