#include "core/target/early_maps.h"

#include "base/system/file.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_BYTES (64 * KIB)
#define DESCRIPTORS_MAX 4096
#define TRAILER_FIELDS PERF_SAMPLE_TIME

/* After each look it rests: briefly while binaries are new, and longer while they are not. */
#define SHORTEST_REST_NS NS_PER_MS
#define LONGEST_REST_NS (50 * NS_PER_MS)
#define FIRST_FLUSH_NS (30 * NS_PER_MS)
#define SECOND_FLUSH_NS (120 * NS_PER_MS)

struct early_maps {
	struct early_maps_config config;
	struct thread thread;
	struct buf rings;      /* of struct ring */
	struct buf fds;	       /* of struct pollfd: the waker, then the events; ~fd once it has hung up */
	_Atomic bool stopping; /* relaxed on both sides: it guards no data */
	uint64_t flush_ns, second_flush_ns;
	uint64_t record[RECORD_MAX_BYTES / 8];
};

static struct pollfd *fds_of(const struct early_maps *watch, size_t *count)
{
	*count = watch->fds.size / sizeof(struct pollfd);
	return (void *)watch->fds.data;
}

/* Returns whether there was a new binary. */
static bool drain(struct early_maps *watch, const struct ring *ring)
{
	struct perf_event_header *record = (void *)watch->record;
	const uint64_t head = ring_head(ring);
	struct record_trailer trailer;
	bool has_news = false;

	for (uint64_t at = ring_tail(ring); at < head; at += record->size) {
		ring_copy(ring, record, at, ((const struct perf_event_header *)ring_at(ring, at))->size);
		record_drop_foreign_flag(record, watch->config.tracking);
		if (record_trailer_read(record, TRAILER_FIELDS, &trailer))
			has_news |= binaries_note(watch->config.binaries, record, trailer.time_ns, true);
	}
	ring_set_tail(ring, head);
	return has_news;
}

/* Waits for the first `count` descriptors, but no longer than the next flush, which it makes. */
static void wait_for(struct early_maps *watch, size_t count, uint64_t until_ns)
{
	struct pollfd *fds = (void *)watch->fds.data;
	const uint64_t end_ns = min_u64(until_ns, watch->flush_ns);
	const struct timespec timeout = timespec_from_ns(sub_or_zero(end_ns, clock_now_ns(CLOCK_MONOTONIC)));

	if (ppoll(fds, count, end_ns == TIME_NEVER ? NULL : &timeout, NULL) > 0)
		for (size_t i = 1; i < count; i++)
			fds[i].fd = fds[i].revents & (POLLHUP | POLLERR) ? ~fds[i].fd : fds[i].fd;
	if (clock_now_ns(CLOCK_MONOTONIC) >= watch->flush_ns) {
		watch->config.flush(watch->config.context);
		watch->flush_ns = watch->second_flush_ns;
		watch->second_flush_ns = TIME_NEVER;
	}
}

static void run_watch(void *argument)
{
	struct early_maps *watch = argument;
	const struct ring *rings = (const void *)watch->rings.data;
	uint64_t rest_ns = SHORTEST_REST_NS, looked_ns = 0;

	while (!atomic_load_explicit(&watch->stopping, memory_order_relaxed)) {
		bool has_news = false;

		wait_for(watch, watch->fds.size / sizeof(struct pollfd), TIME_NEVER);
		for (size_t i = 0; i < watch->rings.size / sizeof(*rings); i++)
			has_news |= drain(watch, &rings[i]);

		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
		rest_ns = has_news || now_ns > looked_ns + NS_PER_S ? SHORTEST_REST_NS
								    : min_u64(2 * rest_ns, LONGEST_REST_NS);
		looked_ns = now_ns;
		if (has_news) {
			watch->flush_ns = min_u64(watch->flush_ns, now_ns + FIRST_FLUSH_NS);
			watch->second_flush_ns = now_ns + SECOND_FLUSH_NS;
		}
		wait_for(watch, 1, now_ns + rest_ns);
	}
}

static bool add_fd(struct early_maps *watch, int fd)
{
	if (fd >= 0)
		buf_append(&watch->fds, &(struct pollfd){ .fd = fd, .events = POLLIN }, sizeof(struct pollfd));
	if (watch->fds.failed)
		file_close(&fd);
	return fd >= 0;
}

/* As large a one as may be locked. */
static bool map_ring(struct early_maps *watch, int fd)
{
	const size_t page_bytes = (size_t)getpagesize();

	for (size_t size = max_u64(RING_BYTES, page_bytes); size >= page_bytes; size /= 2) {
		uint8_t *memory = mmap(NULL, page_bytes + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory == MAP_FAILED)
			continue;
		buf_append(&watch->rings, &(struct ring){ (void *)memory, memory + page_bytes, size, fd, false },
			   sizeof(struct ring));
		if (watch->rings.failed)
			munmap(memory, page_bytes + size);
		return !watch->rings.failed;
	}
	return false;
}

static void watch_cpu(struct early_maps *watch, uint32_t cpu, size_t pid_count, int fd_limit)
{
	const struct perf_event_attr *tracking = watch->config.tracking;
	const struct buf *pids = watch->config.pids;
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = TRAILER_FIELDS,
		.disabled = tracking->enable_on_exec,
		.enable_on_exec = tracking->enable_on_exec,
		.inherit = tracking->inherit,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = tracking->build_id,
		.sample_id_all = 1,
		.use_clockid = tracking->use_clockid,
		.clockid = tracking->clockid,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int ring_fd = -1;

	for (size_t i = 0; i < pid_count; i++) {
		const pid_t pid = pids->size ? (pid_t)load_u32(pids->data + i * sizeof(uint32_t)) : -1;
		int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= fd_limit)
			file_close(&fd);
		if (!add_fd(watch, fd))
			continue;
		if (ring_fd >= 0)
			ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
		else if (map_ring(watch, fd))
			ring_fd = fd;
	}
}

struct early_maps *early_maps_start(const struct early_maps_config *config)
{
	struct early_maps *watch = calloc(1, sizeof(*watch));
	const size_t pid_count =
		clamp_u64(config->pids->size / sizeof(uint32_t), 1, max_u64(DESCRIPTORS_MAX / config->rings->count, 1));
	struct rlimit limit = { 0 };
	struct error err;

	if (!watch)
		return NULL;
	watch->config = *config;
	watch->flush_ns = watch->second_flush_ns = TIME_NEVER;
	getrlimit(RLIMIT_NOFILE, &limit);

	const bool has_waker = add_fd(watch, waker_create(&err));
	for (size_t i = 0; has_waker && i < config->rings->count; i++)
		watch_cpu(watch, config->rings->sources[i].cpu, pid_count, (int)min_u64(limit.rlim_cur / 2, INT32_MAX));
	if (watch->rings.size &&
	    thread_start(&watch->thread, "fastrec-maps", config->priority, run_watch, watch, &err) == 0)
		return watch;
	early_maps_destroy(watch);
	return NULL;
}

void early_maps_destroy(struct early_maps *watch)
{
	size_t count;

	if (!watch)
		return;

	const struct pollfd *fds = fds_of(watch, &count);
	const struct ring *rings = (const void *)watch->rings.data;
	atomic_store_explicit(&watch->stopping, true, memory_order_relaxed);
	if (watch->thread.started)
		waker_signal(fds[0].fd);
	thread_join(&watch->thread);
	for (size_t i = 0; i < watch->rings.size / sizeof(*rings); i++)
		munmap(rings[i].page, (size_t)getpagesize() + rings[i].size);
	for (size_t i = 0; i < count; i++)
		close(fds[i].fd < 0 ? ~fds[i].fd : fds[i].fd);
	buf_free(&watch->rings);
	buf_free(&watch->fds);
	free(watch);
}
