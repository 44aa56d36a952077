#include "core/target/descriptors.h"

#include "base/file.h"
#include "core/target/cgroup.h"
#include "io/sample.h"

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
	struct buf list; /* of struct descriptor; a group's members follow its leader */
	uint64_t lost_counted;
};

struct descriptors {
	struct event_list *events;
	const struct rings *rings;
	const struct cpu_set *cpus;
	struct event_state *states;
	uint64_t next_made_up_id;
	pthread_mutex_t lock; /* guards a descriptor's fd and loss figures once the merger runs */
	struct lane_descriptors *lanes;
};

static struct descriptor *list_of(const struct descriptors *descriptors, size_t lane, size_t *count)
{
	*count = descriptors->lanes[lane].list.size / sizeof(struct descriptor);
	return (struct descriptor *)descriptors->lanes[lane].list.data;
}

const struct descriptor *descriptors_of_lane(const struct descriptors *descriptors, size_t lane, size_t *count)
{
	return list_of(descriptors, lane, count);
}

/* Closes all but the first `keep` descriptors of a lane. */
static void close_from(struct descriptors *descriptors, size_t lane, size_t keep)
{
	size_t count;
	struct descriptor *list = list_of(descriptors, lane, &count);

	while (count > keep)
		file_close(&list[--count].fd);
	buf_truncate(&descriptors->lanes[lane].list, keep * sizeof(*list));
}

void descriptors_destroy(struct descriptors *descriptors)
{
	if (!descriptors)
		return;
	for (size_t lane = 0; descriptors->lanes && lane < descriptors->rings->count; lane++) {
		close_from(descriptors, lane, 0);
		buf_free(&descriptors->lanes[lane].list);
	}
	for (size_t i = 0; descriptors->states && i < descriptors->events->count; i++)
		file_close(&descriptors->states[i].cgroup_fd);
	pthread_mutex_destroy(&descriptors->lock);
	free(descriptors->states);
	free(descriptors->lanes);
	free(descriptors);
}

static int prepare(struct descriptors *descriptors, struct error *err)
{
	const struct event_list *events = descriptors->events;

	descriptors->states = calloc(events->count, sizeof(*descriptors->states));
	for (size_t i = 0; descriptors->states && i < events->count; i++)
		descriptors->states[i].cgroup_fd = -1;
	descriptors->lanes = calloc(descriptors->rings->count, sizeof(*descriptors->lanes));
	if (!descriptors->states || !descriptors->lanes)
		return error_no_memory(err);
	for (size_t i = 0; i < events->count; i++) {
		if (!events->events[i].cgroup)
			continue;
		descriptors->states[i].cgroup_fd = cgroup_open(events->events[i].cgroup, err);
		if (descriptors->states[i].cgroup_fd < 0)
			return err->code;
	}
	return 0;
}

int descriptors_create(struct descriptors **out, struct event_list *events, const struct rings *rings,
		       const struct cpu_set *cpus, struct error *err)
{
	struct descriptors *descriptors = malloc(sizeof(*descriptors));

	if (!descriptors)
		return error_no_memory(err);
	*descriptors =
		(struct descriptors){ .events = events, .rings = rings, .cpus = cpus, .next_made_up_id = MADE_UP_IDS };
	pthread_mutex_init(&descriptors->lock, NULL);
	if (prepare(descriptors, err) < 0) {
		descriptors_destroy(descriptors);
		return err->code;
	}
	*out = descriptors;
	return 0;
}

void descriptors_raise_soft_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* Tracking is on every CPU: a task may well be born on one and sampled on another. */
static bool belongs_on(const struct descriptors *descriptors, const struct event *event, uint32_t cpu)
{
	if (event->cpus && !cpu_set_has(event->cpus, cpu))
		return false;
	return event->role == EVENT_TRACKING || !descriptors->cpus || cpu_set_has(descriptors->cpus, cpu);
}

static uint64_t count_needed(const struct descriptors *descriptors, size_t task_count)
{
	const struct rings *rings = descriptors->rings;
	uint64_t needed = DESCRIPTORS_PER_LANE * rings->count + task_count + SPARE_DESCRIPTORS;

	for (size_t i = 0; i < descriptors->events->count; i++) {
		const struct event *event = &descriptors->events->events[i];

		needed += event->cgroup != NULL;
		for (size_t lane = 0; lane < rings->count; lane++)
			if (belongs_on(descriptors, event, rings->sources[lane].cpu))
				needed += event->cpu_wide ? 1 : task_count;
	}
	return needed;
}

int descriptors_make_room(const struct descriptors *descriptors, size_t task_count, struct error *err)
{
	const size_t cpu_count = descriptors->rings->count, event_count = descriptors->events->count;
	const uint64_t needed = count_needed(descriptors, task_count);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max >= needed || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ needed, needed }) == 0)
		return 0;
	return error_set(err, -EMFILE,
			 "%zu events on %zu CPUs%s need %" PRIu64 " file descriptors, but the limit is %" PRIu64
			 "; raise `ulimit -n`, or record fewer events or threads",
			 event_count, cpu_count, task_count > 1 ? " for each thread" : "", needed,
			 (uint64_t)limit.rlim_max);
}

/* Sets the descriptor's fd and id. */
static int open_one(struct descriptors *descriptors, size_t lane, pid_t tid, int group_fd,
		    struct descriptor *descriptor, struct error *err)
{
	const struct reader_source *source = &descriptors->rings->sources[lane];
	const struct event *event = &descriptors->events->events[descriptor->event];
	const struct event_site site = { tid, source->cpu, group_fd, descriptors->states[descriptor->event].cgroup_fd };
	const int fd = event_open(descriptors->events, descriptor->event, &site, err);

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
static int open_group(struct descriptors *descriptors, size_t leader, size_t lane, pid_t tid, struct error *err)
{
	const struct event_list *events = descriptors->events;
	struct buf *list = &descriptors->lanes[lane].list;
	const size_t first = list->size / sizeof(struct descriptor);
	bool offline = false;
	int group_fd = -1;

	for (size_t i = leader; i < events->count && events->events[i].leader == leader; i++) {
		struct descriptor descriptor = { .fd = -1, .event = (uint32_t)i, .cpu_wide = tid < 0 };
		int rc = offline ? -ENODEV : open_one(descriptors, lane, tid, group_fd, &descriptor, err);

		offline = rc == -ENODEV && (offline || i == leader);
		if (offline)
			descriptor.id = descriptors->next_made_up_id++;
		descriptor.file_id = descriptor.id;
		buf_append(list, &descriptor, sizeof(descriptor));
		if (list->failed) {
			file_close(&descriptor.fd);
			rc = error_no_memory(err);
		}
		if (rc < 0 && (!offline || list->failed)) {
			close_from(descriptors, lane, first);
			return rc;
		}
		if (i == leader)
			group_fd = descriptor.fd;
	}
	return 0;
}

/* A member is refused if the thread has just exited, or has forked and swapped its context with the child's. */
static int open_group_patiently(struct descriptors *descriptors, size_t leader, size_t lane, pid_t tid,
				struct error *err)
{
	const struct event_list *events = descriptors->events;
	const bool has_members = leader + 1 < events->count && events->events[leader + 1].leader == leader;
	int rc = open_group(descriptors, leader, lane, tid, err);

	for (int attempt = 1; (rc == -EINVAL || rc == -ENODEV) && has_members && tid > 0 && attempt < GROUP_ATTEMPTS;
	     attempt++)
		rc = open_group(descriptors, leader, lane, tid, err);
	return rc;
}

static int open_role(struct descriptors *descriptors, enum event_role role, pid_t tid, bool all, struct error *err)
{
	const struct event_list *events = descriptors->events;

	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->events[i];

		if (event->role != role || event->leader != i || (!all && event->cpu_wide != (tid < 0)))
			continue;
		for (size_t lane = 0; lane < descriptors->rings->count; lane++) {
			const int rc = belongs_on(descriptors, event, descriptors->rings->sources[lane].cpu)
					       ? open_group_patiently(descriptors, i, lane, tid, err)
					       : 0;

			if (rc < 0)
				return rc;
		}
	}
	return 0;
}

/* Of two events on one tracepoint, the one opened first fires last: a trigger then cuts after its recorded twin. */
static int open_all(struct descriptors *descriptors, pid_t tid, bool all, struct error *err)
{
	int rc = open_role(descriptors, EVENT_TRIGGER, tid, all, err);

	if (rc == 0)
		rc = open_role(descriptors, EVENT_SAMPLING, tid, all, err);
	return rc == 0 ? open_role(descriptors, EVENT_TRACKING, tid, all, err) : rc;
}

int descriptors_open_cpus(struct descriptors *descriptors, bool all, struct error *err)
{
	return open_all(descriptors, -1, all, err);
}

int descriptors_open_task(struct descriptors *descriptors, uint32_t tid, struct error *err)
{
	return open_all(descriptors, (pid_t)tid, false, err);
}

/* Returns false if the kernel keeps no count for the event, or none that can be read apart from its group's. */
static bool read_lost(const struct descriptors *descriptors, const struct descriptor *descriptor, uint64_t *lost)
{
	const uint64_t read_format = descriptors->events->events[descriptor->event].attr.read_format;
	const struct read_layout layout = read_layout_of(read_format);
	uint8_t values[64];

	*lost = descriptor->lost_read;
	if (!layout.lost || (read_format & PERF_FORMAT_GROUP))
		return false;
	if (descriptor->fd >= 0 && read(descriptor->fd, values, layout.size) == (ssize_t)layout.size)
		*lost = load_u64(values + layout.lost);
	return true;
}

int descriptors_reopen_cpu(struct descriptors *descriptors, size_t lane, struct error *err)
{
	size_t count;
	struct descriptor *list = list_of(descriptors, lane, &count);
	int group_fd = -1;

	for (size_t i = 0; i < count; i++) {
		const bool leads = descriptors->events->events[list[i].event].leader == list[i].event;
		struct descriptor fresh = { .event = list[i].event };
		uint64_t lost;

		if (!list[i].cpu_wide)
			continue;
		if (open_one(descriptors, lane, -1, leads ? -1 : group_fd, &fresh, err) < 0)
			return err->code;
		if (leads)
			group_fd = fresh.fd;

		pthread_mutex_lock(&descriptors->lock);
		read_lost(descriptors, &list[i], &lost);
		list[i].lost_carried += lost - list[i].lost_read;
		list[i].lost_read = 0;
		file_close(&list[i].fd);
		list[i].fd = fresh.fd;
		list[i].id = fresh.id;
		pthread_mutex_unlock(&descriptors->lock);
	}
	return 0;
}

static void apply_state(const struct descriptors *descriptors, const struct descriptor *descriptor)
{
	if (descriptor->fd >= 0)
		ioctl(descriptor->fd,
		      descriptors->states[descriptor->event].enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

void descriptors_restore_cpu(struct descriptors *descriptors, size_t lane)
{
	size_t count;
	const struct descriptor *list = list_of(descriptors, lane, &count);

	while (count--)
		if (list[count].cpu_wide)
			apply_state(descriptors, &list[count]);
}

void descriptors_set_enabled(struct descriptors *descriptors, bool enabled,
			     bool (*selects)(const struct event *event, const void *argument), const void *argument)
{
	const struct event *events = descriptors->events->events;

	/* Twice: a thread that is being born can copy the old state and yet be missed by the first sweep. */
	for (int sweep = 0; sweep < 2; sweep++) {
		for (size_t lane = 0; lane < descriptors->rings->count; lane++) {
			size_t count;
			const struct descriptor *list = list_of(descriptors, lane, &count);

			/* A group's leader is enabled last and disabled first, so that the group acts as one. */
			for (size_t i = 0; i < count; i++) {
				const struct descriptor *descriptor = &list[enabled ? count - 1 - i : i];

				if ((sweep && descriptor->cpu_wide) || !selects(&events[descriptor->event], argument))
					continue;
				descriptors->states[descriptor->event].enabled = enabled;
				apply_state(descriptors, descriptor);
			}
		}
	}
}

static struct loss_reading read_losses(void *context, uint32_t lane, bool flush, const struct loss_receiver *receiver)
{
	struct descriptors *descriptors = context;
	const struct event *events = descriptors->events->events;
	struct loss_reading reading = { 0 };
	bool all_counted = true;
	size_t count;
	struct descriptor *list = list_of(descriptors, lane, &count);

	for (struct descriptor *descriptor = list; descriptor < list + count; descriptor++) {
		const enum event_role role = events[descriptor->event].role;
		struct loss loss = { .lane = lane, .id = descriptor->file_id };
		uint64_t lost;

		pthread_mutex_lock(&descriptors->lock);
		const bool counted = read_lost(descriptors, descriptor, &lost);
		loss.count = lost - descriptor->lost_read + descriptor->lost_carried;
		descriptor->lost_read = lost;
		descriptor->lost_carried = 0;
		pthread_mutex_unlock(&descriptors->lock);

		descriptors->lanes[lane].lost_counted += loss.count;
		all_counted &= counted;
		reading.tracking_is_counted |= counted && role == EVENT_TRACKING;
		if (!counted && !reading.sampling_id && role == EVENT_SAMPLING)
			reading.sampling_id = descriptor->file_id;
		loss.kind = role == EVENT_SAMPLING ? LOSS_OF_SAMPLES : LOSS_OF_TRACKING;
		if (loss.count && receiver)
			receiver->take(receiver->context, &loss);
	}
	reading.counted = descriptors->lanes[lane].lost_counted;
	if (flush && !all_counted)
		reading.unreported = rings_flush_lost(&descriptors->rings->sources[lane], &events[0].attr);
	return reading;
}

struct loss_counters descriptors_loss_counters(struct descriptors *descriptors)
{
	return (struct loss_counters){ .read = read_losses, .context = descriptors };
}

void descriptors_forget_losses(struct descriptors *descriptors)
{
	for (uint32_t lane = 0; lane < descriptors->rings->count; lane++)
		read_losses(descriptors, lane, false, NULL);
}
