#include "core/target/event_fds.h"

#include "base/system/file.h"
#include "base/text/units.h"
#include "core/target/cgroup.h"
#include "io/format/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 48		/* for files, hooks and /proc */
#define DESCRIPTORS_PER_LANE 3		/* its rings and its reader's */
#define MADE_UP_IDS (UINT64_C(1) << 62) /* the kernel counts its own up from 1 */
#define GROUP_ATTEMPTS 50

struct event_state {
	int cgroup_fd;
	bool enabled;
};

struct lane_descriptors {
	struct buf list; /* of struct event_fd; a group's members follow its leader */
	uint64_t lost_counted;
};

struct event_fds {
	struct event_list *events;
	const struct rings *rings;
	const struct cpu_set *cpus;
	struct event_state *states;
	uint64_t next_made_up_id;
	uint32_t opening_pid; /* of the task being opened; 0 before the first */
	bool shares_tracking;
	pthread_mutex_t lock; /* guards a descriptor's fd and loss figures once the housekeeper runs */
	struct lane_descriptors *lanes;
};

size_t event_fd_read(const struct event_fd *descriptor, uint64_t values[EVENT_READ_MAX_WORDS])
{
	const ssize_t size = descriptor->fd < 0 ? 0 : read(descriptor->fd, values, 8 * EVENT_READ_MAX_WORDS);

	return size > 0 ? (size_t)size : 0;
}

const struct event *event_fds_tracker(const struct event_fds *fds)
{
	const struct event *event = fds->events->events;

	while (event->role != EVENT_TRACKING)
		event++;
	return event;
}

static struct event_fd *list_of(const struct event_fds *fds, size_t lane, size_t *count)
{
	*count = fds->lanes[lane].list.size / sizeof(struct event_fd);
	return (struct event_fd *)fds->lanes[lane].list.data;
}

const struct event_fd *event_fds_of_lane(const struct event_fds *fds, size_t lane, size_t *count)
{
	return list_of(fds, lane, count);
}

/* Closes all but the first `keep` descriptors of a lane. */
static void close_from(struct event_fds *fds, size_t lane, size_t keep)
{
	size_t count;
	struct event_fd *list = list_of(fds, lane, &count);

	while (count > keep)
		file_close(&list[--count].fd);
	buf_truncate(&fds->lanes[lane].list, keep * sizeof(*list));
}

void event_fds_destroy(struct event_fds *fds)
{
	if (!fds)
		return;
	for (size_t lane = 0; fds->lanes && lane < fds->rings->count; lane++) {
		close_from(fds, lane, 0);
		buf_free(&fds->lanes[lane].list);
	}
	for (size_t i = 0; fds->states && i < fds->events->count; i++)
		file_close(&fds->states[i].cgroup_fd);
	pthread_mutex_destroy(&fds->lock);
	free(fds->states);
	free(fds->lanes);
	free(fds);
}

static int prepare(struct event_fds *fds, struct error *err)
{
	const struct event_list *events = fds->events;

	fds->states = calloc(events->count, sizeof(*fds->states));
	for (size_t i = 0; fds->states && i < events->count; i++)
		fds->states[i].cgroup_fd = -1;
	fds->lanes = calloc(fds->rings->count, sizeof(*fds->lanes));
	if (!fds->states || !fds->lanes)
		return error_no_memory(err);
	for (size_t i = 0; i < events->count; i++) {
		if (!events->events[i].cgroup)
			continue;
		fds->states[i].cgroup_fd = cgroup_open(events->events[i].cgroup, err);
		if (fds->states[i].cgroup_fd < 0)
			return err->code;
	}
	return 0;
}

int event_fds_create(struct event_fds **out, struct event_list *events, const struct rings *rings,
		     const struct cpu_set *cpus, struct error *err)
{
	struct event_fds *fds = malloc(sizeof(*fds));

	if (!fds)
		return error_no_memory(err);
	*fds = (struct event_fds){ .events = events, .rings = rings, .cpus = cpus, .next_made_up_id = MADE_UP_IDS };
	pthread_mutex_init(&fds->lock, NULL);
	if (prepare(fds, err) < 0) {
		event_fds_destroy(fds);
		return err->code;
	}
	*out = fds;
	return 0;
}

void event_fds_raise_soft_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* Tracking is on every CPU: a task may well be born on one and sampled on another. */
static bool counts_on(const struct event_fds *fds, const struct event *event, uint32_t cpu)
{
	if (event->cpus && !cpu_set_has(event->cpus, cpu))
		return false;
	return event->role == EVENT_TRACKING || !fds->cpus || cpu_set_has(fds->cpus, cpu);
}

static bool belongs_on(const struct event_fds *fds, const struct event *event, uint32_t cpu)
{
	if (event->role == EVENT_TRACKING && fds->shares_tracking && counts_on(fds, fds->events->events, cpu))
		return false;
	return counts_on(fds, event, cpu);
}

static uint64_t count_needed(const struct event_fds *fds, size_t task_count)
{
	const struct rings *rings = fds->rings;
	uint64_t needed = DESCRIPTORS_PER_LANE * rings->count + SPARE_DESCRIPTORS;

	for (size_t i = 0; i < fds->events->count; i++) {
		const struct event *event = &fds->events->events[i];

		needed += event->cgroup != NULL;
		for (size_t lane = 0; lane < rings->count; lane++)
			if (belongs_on(fds, event, rings->sources[lane].cpu))
				needed += event->cpu_wide ? 1 : task_count;
	}
	return needed;
}

/* Only if tracking still reaches the forward rings and follows the same tasks. With --off-cpu it must never pause. */
static void share_tracking(struct event_fds *fds)
{
	struct event *first = fds->events->events;
	const struct event *tracker = event_fds_tracker(fds);

	if (first->cpu_wide || tracker->cpu_wide || first->attr.write_backward ||
	    first->attr.inherit != tracker->attr.inherit || event_list_off_cpu(fds->events))
		return;
	event_copy_tracking(first, tracker);
	fds->shares_tracking = true;

	/* The files still list the tracking event, and each of their events has an id. */
	const struct event_fd unopened = { .fd = -1,
					   .event = (uint32_t)(tracker - first),
					   .id = fds->next_made_up_id,
					   .file_id = fds->next_made_up_id };
	fds->next_made_up_id++;
	buf_append(&fds->lanes[0].list, &unopened, sizeof(unopened));
}

int event_fds_make_room(struct event_fds *fds, size_t task_count, size_t other_count, bool may_share, struct error *err)
{
	const size_t cpu_count = fds->rings->count, event_count = fds->events->count;
	uint64_t needed = count_needed(fds, task_count) + other_count;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max >= needed || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ needed, needed }) == 0)
		return 0;
	if (may_share && !fds->opening_pid && !fds->shares_tracking)
		share_tracking(fds);
	needed = count_needed(fds, task_count) + other_count;
	if (limit.rlim_max >= needed)
		return 0;
	return error_set(err, -EMFILE,
			 "%zu event%s on %zu CPUs%s need %" PRIu64 " file descriptors, but the limit is %" PRIu64
			 "; raise `ulimit -n`, or record fewer events or threads",
			 event_count - fds->shares_tracking, plural(event_count - fds->shares_tracking), cpu_count,
			 task_count > 1 ? " for each thread" : "", needed, (uint64_t)limit.rlim_max);
}

bool event_fds_share_tracking(const struct event_fds *fds)
{
	return fds->shares_tracking;
}

/* Sets the descriptor's fd and id. */
static int open_one(struct event_fds *fds, size_t lane, pid_t tid, int group_fd, struct event_fd *descriptor,
		    struct error *err)
{
	const struct reader_source *source = &fds->rings->sources[lane];
	const struct event *event = &fds->events->events[descriptor->event];
	const struct event_site site = { tid, source->cpu, group_fd, fds->states[descriptor->event].cgroup_fd };
	const int fd = event_open(fds->events, descriptor->event, &site, err);

	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &descriptor->id) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
		  event->attr.write_backward ? source->backward_ring.fd : source->ring.fd) < 0) {
		error_set(err, -errno, "%s cannot share the ring of CPU %u: %s; record it with perf", event->name,
			  source->cpu, strerror(errno));
		close(fd);
		return err->code;
	}
	descriptor->fd = fd;
	return 0;
}

/* Opens a whole group or none of it. A CPU that is offline gets descriptors without an fd, to reserve their ids. */
static int open_group(struct event_fds *fds, size_t leader, size_t lane, pid_t tid, struct error *err)
{
	const struct event_list *events = fds->events;
	struct buf *list = &fds->lanes[lane].list;
	const size_t first = list->size / sizeof(struct event_fd);
	bool offline = false;
	int group_fd = -1;

	for (size_t i = leader; i < events->count && events->events[i].leader == leader; i++) {
		struct event_fd descriptor = { .fd = -1,
					       .event = (uint32_t)i,
					       .cpu_wide = tid < 0,
					       .pid = tid < 0 ? 0 : fds->opening_pid,
					       .tid = tid < 0 ? 0 : (uint32_t)tid };
		int rc = offline ? -ENODEV : open_one(fds, lane, tid, group_fd, &descriptor, err);

		offline = rc == -ENODEV && (offline || i == leader);
		if (offline)
			descriptor.id = fds->next_made_up_id++;
		descriptor.file_id = descriptor.id;
		buf_append(list, &descriptor, sizeof(descriptor));
		if (list->failed) {
			file_close(&descriptor.fd);
			rc = error_no_memory(err);
		}
		if (rc < 0 && (!offline || list->failed)) {
			close_from(fds, lane, first);
			return rc;
		}
		if (i == leader)
			group_fd = descriptor.fd;
	}
	return 0;
}

/* A member is refused if the thread has just exited, or has forked and swapped its context with the child's. */
static int open_group_with_retries(struct event_fds *fds, size_t leader, size_t lane, pid_t tid, struct error *err)
{
	const struct event_list *events = fds->events;
	const bool has_members = leader + 1 < events->count && events->events[leader + 1].leader == leader;
	int rc = open_group(fds, leader, lane, tid, err);

	for (int attempt = 1; (rc == -EINVAL || rc == -ENODEV) && has_members && tid > 0 && attempt < GROUP_ATTEMPTS;
	     attempt++)
		rc = open_group(fds, leader, lane, tid, err);
	return rc;
}

static int open_role(struct event_fds *fds, enum event_role role, pid_t tid, bool all, struct error *err)
{
	const struct event_list *events = fds->events;

	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->events[i];

		if (event->role != role || event->leader != i || (!all && event->cpu_wide != (tid < 0)))
			continue;
		for (size_t lane = 0; lane < fds->rings->count; lane++) {
			const uint32_t cpu = fds->rings->sources[lane].cpu;
			const bool may_belong = tid < 0 && event_may_gain_cpu(event, cpu) &&
						(!fds->cpus || cpu_set_has(fds->cpus, cpu));
			const int rc = belongs_on(fds, event, cpu) || may_belong
					       ? open_group_with_retries(fds, i, lane, tid, err)
					       : 0;

			if (rc < 0)
				return rc;
		}
	}
	return 0;
}

/* Of two events on one tracepoint, the one opened first fires last: a trigger then cuts after the recorded one. */
static int open_all(struct event_fds *fds, pid_t tid, bool all, struct error *err)
{
	int rc = open_role(fds, EVENT_TRIGGER, tid, all, err);

	if (rc == 0)
		rc = open_role(fds, EVENT_SAMPLING, tid, all, err);
	return rc == 0 ? open_role(fds, EVENT_TRACKING, tid, all, err) : rc;
}

int event_fds_open_cpus(struct event_fds *fds, bool all, struct error *err)
{
	return open_all(fds, -1, all, err);
}

int event_fds_open_task(struct event_fds *fds, uint32_t pid, uint32_t tid, struct error *err)
{
	fds->opening_pid = pid;
	return open_all(fds, (pid_t)tid, false, err);
}

/* Returns false if the kernel keeps no count for the event, or none that can be read apart from its group's. */
static bool read_lost(const struct event_fds *fds, const struct event_fd *descriptor, uint64_t *lost)
{
	const uint64_t read_format = fds->events->events[descriptor->event].attr.read_format;
	const struct read_layout layout = read_layout_of(read_format);
	uint8_t values[64];

	*lost = descriptor->lost_read;
	if (!layout.lost || (read_format & PERF_FORMAT_GROUP))
		return false;
	if (descriptor->fd >= 0 && read(descriptor->fd, values, layout.size) == (ssize_t)layout.size)
		*lost = load_u64(values + layout.lost);
	return true;
}

int event_fds_reopen_cpu(struct event_fds *fds, size_t lane, struct error *err)
{
	size_t count;
	struct event_fd *list = list_of(fds, lane, &count);
	int group_fd = -1;

	for (size_t i = 0; i < count; i++) {
		const bool leads = fds->events->events[list[i].event].leader == list[i].event;
		struct event_fd fresh = { .event = list[i].event };
		uint64_t lost;

		/* On a CPU that started offline, an id was kept for each kind of core that it might be. */
		if (!list[i].cpu_wide ||
		    !belongs_on(fds, &fds->events->events[list[i].event], fds->rings->sources[lane].cpu))
			continue;
		if (open_one(fds, lane, -1, leads ? -1 : group_fd, &fresh, err) < 0)
			return err->code;
		if (leads)
			group_fd = fresh.fd;

		pthread_mutex_lock(&fds->lock);
		read_lost(fds, &list[i], &lost);
		list[i].lost_carried += lost - list[i].lost_read;
		list[i].lost_read = 0;
		file_close(&list[i].fd);
		list[i].fd = fresh.fd;
		list[i].id = fresh.id;
		pthread_mutex_unlock(&fds->lock);
	}
	return 0;
}

static void apply_state(const struct event_fds *fds, const struct event_fd *descriptor)
{
	if (descriptor->fd >= 0)
		ioctl(descriptor->fd,
		      fds->states[descriptor->event].enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_fds_restore_cpu(struct event_fds *fds, size_t lane)
{
	size_t count;
	const struct event_fd *list = list_of(fds, lane, &count);

	while (count--)
		if (list[count].cpu_wide)
			apply_state(fds, &list[count]);
}

void event_fds_set_enabled(struct event_fds *fds, bool enabled,
			   bool (*selects)(const struct event *event, const void *argument), const void *argument)
{
	const struct event *events = fds->events->events;

	/* Twice: a thread that is being born can copy the old state and yet be missed by the first sweep. */
	for (int sweep = 0; sweep < 2; sweep++) {
		for (size_t lane = 0; lane < fds->rings->count; lane++) {
			size_t count;
			const struct event_fd *list = list_of(fds, lane, &count);

			/* A group's leader is enabled last and disabled first, so that the group acts as one. */
			for (size_t i = 0; i < count; i++) {
				const struct event_fd *descriptor = &list[enabled ? count - 1 - i : i];

				if ((sweep && descriptor->cpu_wide) || !selects(&events[descriptor->event], argument))
					continue;
				fds->states[descriptor->event].enabled = enabled;
				apply_state(fds, descriptor);
			}
		}
	}
}

static struct loss_reading read_losses(void *context, uint32_t lane, bool flush, const struct loss_receiver *receiver)
{
	struct event_fds *fds = context;
	const struct event *events = fds->events->events;
	struct loss_reading reading = { 0 };
	bool all_counted = true;
	size_t count;
	struct event_fd *list = list_of(fds, lane, &count);

	for (struct event_fd *descriptor = list; descriptor < list + count; descriptor++) {
		const enum event_role role = events[descriptor->event].role;
		struct loss loss = { .lane = lane, .id = descriptor->file_id };
		uint64_t lost;

		pthread_mutex_lock(&fds->lock);
		const bool counted = read_lost(fds, descriptor, &lost);
		loss.count = lost - descriptor->lost_read + descriptor->lost_carried;
		descriptor->lost_read = lost;
		descriptor->lost_carried = 0;
		pthread_mutex_unlock(&fds->lock);

		fds->lanes[lane].lost_counted += loss.count;
		all_counted &= counted;
		reading.tracking_is_counted |= counted && role == EVENT_TRACKING && !fds->shares_tracking;
		if (!counted && !reading.sampling_id && role == EVENT_SAMPLING)
			reading.sampling_id = descriptor->file_id;
		loss.kind = role == EVENT_SAMPLING ? LOSS_OF_SAMPLES : LOSS_OF_TRACKING;
		if (fds->shares_tracking && descriptor->event == 0)
			loss.kind = LOSS_OF_EITHER;
		if (loss.count && receiver)
			receiver->take(receiver->context, &loss);
	}
	reading.counted = fds->lanes[lane].lost_counted;
	if (flush && !all_counted)
		reading.unreported = rings_flush_lost(&fds->rings->sources[lane], &events[0].attr);
	return reading;
}

struct loss_counters event_fds_loss_counters(struct event_fds *fds)
{
	return (struct loss_counters){ .read = read_losses, .context = fds };
}

void event_fds_forget_losses(struct event_fds *fds)
{
	for (uint32_t lane = 0; lane < fds->rings->count; lane++)
		read_losses(fds, lane, false, NULL);
}
