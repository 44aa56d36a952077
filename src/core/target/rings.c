#include "core/target/rings.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* By default a ring holds this long of its events, within these bounds. The least is for bursts of tracking. */
#define DEFAULT_COVER_MS 250
#define DEFAULT_LEAST_BYTES (2 * MIB)
#define DEFAULT_MOST_BYTES (16 * MIB)
#define DEFAULT_MOST_FOR_UNWINDING_BYTES (32 * MIB)
#define DEFAULT_BACKWARD_BYTES (8 * MIB)
#define DEFAULT_ALL_RINGS_BYTES (1 * GIB)
#define SHRINK_LIMIT_BYTES (64 * KIB)

/* No cgroup pays for a ring. It pays for a full one's index, and for a dump, which takes three times the ring. */
#define FORWARD_SHARE_OF_MEMORY_LIMIT 2
#define BACKWARD_SHARE_OF_MEMORY_LIMIT 12

struct ring_plan {
	uint64_t forward_bytes, backward_bytes; /* 0 for no backward ring */
	bool forward_fixed, backward_fixed;
};

static uint64_t page_bytes(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t bytes_to_cover(const struct perf_event_attr *attr)
{
	const uint64_t record_bytes = 128 + (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 256U : 0U) +
				      (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? 768U : 0U) +
				      attr->sample_stack_user;

	if (!attr->freq)
		return DEFAULT_MOST_FOR_UNWINDING_BYTES; /* the most, as nothing bounds its rate */
	return min_u64(attr->sample_freq, NS_PER_S) * record_bytes * DEFAULT_COVER_MS / 1000;
}

static uint64_t most_for_each(const struct buffer_settings *settings, uint64_t share, size_t cpu_count)
{
	const uint64_t all_bytes = settings->memory_limit_bytes ? settings->memory_limit_bytes / share : UINT64_MAX;

	return floor_pow2(clamp_u64(min_u64(all_bytes, DEFAULT_ALL_RINGS_BYTES) / cpu_count,
				    max_u64(SHRINK_LIMIT_BYTES, page_bytes()), DEFAULT_MOST_FOR_UNWINDING_BYTES));
}

static struct ring_plan plan_rings(const struct event_list *events, const struct buffer_settings *settings,
				   size_t cpu_count)
{
	const uint64_t asked_bytes = settings->ring_bytes;
	const uint64_t most_bytes =
		min_u64(most_for_each(settings, FORWARD_SHARE_OF_MEMORY_LIMIT, cpu_count),
			event_list_unwinds(events) ? DEFAULT_MOST_FOR_UNWINDING_BYTES : DEFAULT_MOST_BYTES);
	uint64_t wanted_bytes = 0;
	bool forward = false, backward = false;

	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->events[i];

		if (event->role != EVENT_SAMPLING || !event->attr.sample_period)
			continue;
		backward |= event->attr.write_backward;
		forward |= !event->attr.write_backward;
		wanted_bytes += event->attr.write_backward ? 0 : bytes_to_cover(&event->attr);
	}

	/* -m sizes the rings that take samples. */
	struct ring_plan plan = { .forward_fixed = asked_bytes && (forward || !backward),
				  .backward_fixed = asked_bytes };
	plan.forward_bytes = plan.forward_fixed
				     ? asked_bytes
				     : min_u64(ceil_pow2(max_u64(wanted_bytes, DEFAULT_LEAST_BYTES)), most_bytes);
	if (backward)
		plan.backward_bytes =
			asked_bytes ? asked_bytes
				    : min_u64(DEFAULT_BACKWARD_BYTES,
					      most_for_each(settings, BACKWARD_SHARE_OF_MEMORY_LIMIT, cpu_count));
	return plan;
}

/* Halves the largest ring whose size is ours to choose. Returns false if none can shrink. */
static bool shrink_plan(struct ring_plan *plan)
{
	const uint64_t forward_bytes = plan->forward_fixed ? 0 : plan->forward_bytes;
	const uint64_t backward_bytes = plan->backward_fixed ? 0 : plan->backward_bytes;

	if (max_u64(forward_bytes, backward_bytes) <= max_u64(SHRINK_LIMIT_BYTES, page_bytes()))
		return false;
	if (backward_bytes > forward_bytes)
		plan->backward_bytes /= 2;
	else
		plan->forward_bytes /= 2;
	return true;
}

static int explain_map_failure(int code, uint32_t cpu, uint64_t size, struct error *err)
{
	struct rlimit limit = { 0 };
	int64_t allowance_kib = 0;

	if (code != EPERM)
		return error_set(err, -code, "cannot map a %" PRIu64 " KiB ring for CPU %u: %s; lower -m", size / KIB,
				 cpu, strerror(code));
	getrlimit(RLIMIT_MEMLOCK, &limit);
	file_read_number("/proc/sys/kernel/perf_event_mlock_kb", &allowance_kib);
	return error_set(
		err, -code,
		"cannot map a %" PRIu64 " KiB ring for CPU %u: locked memory is limited to %" PRIu64
		" KiB (ulimit -l) plus %" PRId64
		" KiB for each CPU (kernel.perf_event_mlock_kb); lower -m, raise a limit or grant CAP_IPC_LOCK",
		size / KIB, cpu, (uint64_t)limit.rlim_cur / KIB, allowance_kib);
}

/* Sets *too_large if a smaller ring might do. */
static int open_ring(struct ring *ring, const struct event_list *events, uint32_t cpu, uint64_t size, bool backward,
		     bool *too_large, struct error *err)
{
	*ring = (struct ring){ .size = size, .has_dumps = event_list_unwinds(events) };

	const uint64_t wakeup_bytes = backward ? size : ring_wakeup_bytes(ring);
	int fd = event_open_ring_owner(events, cpu, backward, (uint32_t)wakeup_bytes, err);

	if (fd < 0)
		return fd;

	/* The kernel overwrites a ring that is mapped read-only. */
	uint8_t *memory = mmap(NULL, page_bytes() + size, PROT_READ | (backward ? 0 : PROT_WRITE), MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		const int code = errno;

		*too_large = code == EPERM || code == ENOMEM;
		file_close(&fd);
		return explain_map_failure(code, cpu, size, err);
	}
	ring->page = (void *)memory;
	ring->data = memory + page_bytes();
	ring->fd = fd;
	return 0;
}

/* The mapping keeps the ring alive, and a poll of any event that shares it will do. The number stays the same. */
static void reopen_ring(const struct reader_source *source)
{
	struct error ignored;
	int fd = event_open_ring_owner(source->context, source->cpu, false, (uint32_t)ring_wakeup_bytes(&source->ring),
				       &ignored);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->ring.fd) == 0)
		dup3(fd, source->ring.fd, O_CLOEXEC);
	file_close(&fd);
}

static void close_ring(struct ring *ring)
{
	if (!ring->page)
		return;
	munmap(ring->page, page_bytes() + ring->size);
	close(ring->fd);
	ring->page = NULL;
}

static void unmap_all(struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++) {
		close_ring(&rings->sources[i].ring);
		close_ring(&rings->sources[i].backward_ring);
	}
}

static int map_all(struct rings *rings, const struct event_list *events, const struct ring_plan *plan, bool *too_large,
		   struct error *err)
{
	for (size_t i = 0; i < rings->count; i++) {
		struct reader_source *source = &rings->sources[i];

		if (open_ring(&source->ring, events, source->cpu, plan->forward_bytes, false, too_large, err) < 0)
			return err->code;
		if (plan->backward_bytes && open_ring(&source->backward_ring, events, source->cpu, plan->backward_bytes,
						      true, too_large, err) < 0)
			return err->code;
	}
	return 0;
}

/* A kernel without NUMA has one node. */
static void read_node_of(uint32_t cpu, const struct cpu_set *all, struct cpu_set *node)
{
	char pattern[64];
	struct error ignored;
	glob_t found = { 0 };

	snprintf(pattern, sizeof(pattern), "/sys/devices/system/cpu/cpu%u/node*/cpulist", cpu);
	if (glob(pattern, 0, NULL, &found) != 0 || cpu_set_read(node, found.gl_pathv[0], &ignored) < 0)
		*node = *all;
	globfree(&found);
}

/* Readers keep to the CPUs that the recorder was given, which leaves out isolated ones and those of other cpusets. */
static void choose_homes(struct rings *rings, enum reader_affinity affinity)
{
	struct cpu_set allowed;

	thread_get_cpus(&allowed);
	for (size_t i = 0; i < rings->count && affinity != AFFINITY_SYS; i++) {
		struct cpu_set *home = &rings->homes[i];

		if (affinity == AFFINITY_NODE)
			read_node_of(rings->sources[i].cpu, &allowed, home);
		else
			cpu_set_add(home, rings->sources[i].cpu);
		for (size_t word = 0; word < ARRAY_SIZE(home->words); word++)
			home->words[word] &= allowed.words[word];
		if (cpu_set_count(home))
			rings->sources[i].home = home;
	}
}

int rings_open(struct rings *rings, const struct event_list *events, const struct buffer_settings *settings,
	       const struct notifier *notifier, struct error *err)
{
	if (settings->ring_bytes > RING_MAX_BYTES)
		return error_set(err, -EINVAL,
				 "a ring of %" PRIu64 " MiB is above the limit of %" PRIu64 " MiB; lower -m",
				 settings->ring_bytes / MIB, RING_MAX_BYTES / MIB);
	if (cpu_set_read(&rings->present, "/sys/devices/system/cpu/present", err) < 0)
		return err->code;

	const size_t count = cpu_set_count(&rings->present);
	if (!count)
		return error_set(err, -ENODEV, "/sys/devices/system/cpu/present lists no CPU; mount the real sysfs");
	rings->sources = calloc(count, sizeof(*rings->sources));
	rings->homes = calloc(count, sizeof(*rings->homes));
	if (!rings->sources || !rings->homes)
		return error_no_memory(err);
	for (uint32_t cpu = cpu_set_next(&rings->present, 0); cpu < CPU_LIMIT;
	     cpu = cpu_set_next(&rings->present, cpu + 1))
		rings->sources[rings->count++] =
			(struct reader_source){ .cpu = cpu, .reopen = reopen_ring, .context = events };
	choose_homes(rings, settings->affinity);

	struct ring_plan plan = plan_rings(events, settings, count);
	for (bool too_large = false; map_all(rings, events, &plan, &too_large, err) < 0; too_large = false) {
		if (!too_large || !shrink_plan(&plan))
			return err->code;
		unmap_all(rings);
	}
	notify(notifier, NOTE_DETAIL, "%zu rings of %" PRIu64 " KiB", count, plan.forward_bytes / KIB);
	if (plan.backward_bytes)
		notify(notifier, NOTE_DETAIL, "%zu backward rings of %" PRIu64 " KiB", count,
		       plan.backward_bytes / KIB);
	return 0;
}

void rings_close(struct rings *rings)
{
	unmap_all(rings);
	free(rings->sources);
	free(rings->homes);
	*rings = (struct rings){ 0 };
}

/* Makes the kernel write a COMM record for this thread into the ring. */
static void cause_a_record(const struct reader_source *source, const struct perf_event_attr *like)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = PERF_ATTR_SIZE_VER3,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.comm = 1,
					.use_clockid = like->use_clockid,
					.clockid = like->clockid };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, source->cpu, -1, PERF_FLAG_FD_CLOEXEC);
	struct cpu_set before, there = { 0 };
	char name[16] = "";

	if (fd < 0)
		return;
	thread_get_cpus(&before);
	cpu_set_add(&there, source->cpu);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->ring.fd) == 0 && thread_set_cpus(NULL, &there) == 0) {
		prctl(PR_GET_NAME, name);
		prctl(PR_SET_NAME, name);
		thread_set_cpus(NULL, &before);
	}
	close(fd);
}

uint64_t rings_flush_lost(const struct reader_source *source, const struct perf_event_attr *like)
{
	const struct ring *ring = &source->ring;
	const uint64_t tail = ring_tail(ring);
	const struct perf_event_header *first = ring_at(ring, tail);

	cause_a_record(source, like);
	if (ring_head(ring) == tail || first->type != PERF_RECORD_LOST)
		return 0;
	return load_u64(ring_at(ring, tail + offsetof(struct record_lost, count)));
}
