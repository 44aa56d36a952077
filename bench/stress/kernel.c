#include "stress/kernel.h"

#include "base/system/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define CONTROL_BYTES 4096
#define SPARE_DESCRIPTORS 64

/* The producer's own. */
struct ring_writer {
	_Alignas(CACHE_LINE) uint8_t *data;
	uint64_t head, tail, wakeup_at;
};

struct hold {
	_Alignas(CACHE_LINE) _Atomic uint64_t limit_ns;
};

/* At file scope, as the pipeline's calls bring no context. */
static struct {
	size_t ring_count, producer_count;
	uint64_t wakeup_bytes;
	bool skewed;
	struct record_clock clock;
	struct reader_source sources[MAX_RINGS];
	struct ring_writer writers[MAX_RINGS];
	struct hold holds[MAX_PRODUCERS];
	_Atomic uint64_t shown_ns; /* the latest time that the pipeline has seen */
} kernel;

static _Thread_local const struct reader_source *own_source;

uint64_t __real_record_clock_now(const struct record_clock *clock);
uint64_t __wrap_record_clock_now(const struct record_clock *clock);
bool __real_waker_wait(int waker, int fd, uint64_t timeout_ns);
bool __wrap_waker_wait(int waker, int fd, uint64_t timeout_ns);
void __real_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void __wrap_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
int32_t __wrap_thread_current_cpu(void);

uint64_t __wrap_record_clock_now(const struct record_clock *clock)
{
	uint64_t now_ns = __real_record_clock_now(clock);

	/* Sequentially consistent, paired with kernel_hold_clock(): a hold that is not seen here comes with later
	 * stamps. And paired with kernel_advance_clock(): the records up to the limit are in their rings. */
	for (size_t i = 0; i < kernel.producer_count; i++)
		now_ns = min_u64(now_ns, atomic_load(&kernel.holds[i].limit_ns));

	/* Sequentially consistent, paired with itself: passes that promise on from one caller to the next. */
	uint64_t shown_ns = atomic_load(&kernel.shown_ns);
	while (shown_ns < now_ns && !atomic_compare_exchange_weak(&kernel.shown_ns, &shown_ns, now_ns))
		continue;
	return max_u64(shown_ns, now_ns);
}

/* The longer the clock has stood, the longer a sleep. Else those who wait for it would starve whoever holds it. */
static uint64_t stretch(uint64_t timeout_ns)
{
	if (timeout_ns == TIME_NEVER)
		return TIME_NEVER;
	return max_u64(timeout_ns, sub_or_zero(kernel_now_ns(), __wrap_record_clock_now(&kernel.clock)));
}

void __wrap_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
	__real_futex_wait(word, expected, stretch(timeout_ns));
}

/* Polling a perf descriptor clears it. An eventfd must be read, which the readers pay for here. */
bool __wrap_waker_wait(int waker, int fd, uint64_t timeout_ns)
{
	for (size_t i = 0; fd >= 0 && !own_source && i < kernel.ring_count; i++)
		if (kernel.sources[i].ring.fd == fd)
			own_source = &kernel.sources[i];

	const bool is_alive = __real_waker_wait(waker, fd, stretch(timeout_ns));
	if (own_source && own_source->ring.fd == fd)
		waker_clear(fd);
	return is_alive;
}

/* The held clock gives a reader just what being on its own CPU does. With skew it must allow for stragglers. */
int32_t __wrap_thread_current_cpu(void)
{
	return own_source && !kernel.skewed ? (int32_t)own_source->cpu : -1;
}

/* A ring has its own descriptor and its reader's. */
static int raise_descriptor_limit(uint64_t rings, struct error *err)
{
	const uint64_t needed = 2 * rings + SPARE_DESCRIPTORS;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
		return 0;
	limit = (struct rlimit){ .rlim_cur = needed, .rlim_max = max_u64(limit.rlim_max, needed) };
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		return error_set(err, -errno, "%" PRIu64 " rings need %" PRIu64 " descriptors; raise `ulimit -Hn`",
				 rings, needed);
	return 0;
}

static int add_ring(uint64_t size, struct error *err)
{
	uint8_t *memory = mmap(NULL, CONTROL_BYTES + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return error_set(err, -errno, "cannot map a ring: %s; lower --ring-size or --rings", strerror(errno));

	const size_t index = kernel.ring_count++;
	const struct ring ring = { (void *)memory, memory + CONTROL_BYTES, size, waker_create(err), false };
	ring.page->data_offset = CONTROL_BYTES;
	ring.page->data_size = size;
	kernel.sources[index] = (struct reader_source){ .cpu = (uint32_t)index, .ring = ring, .backward_ring.fd = -1 };
	kernel.writers[index] =
		(struct ring_writer){ .data = memory + CONTROL_BYTES, .wakeup_at = kernel.wakeup_bytes };
	return ring.fd < 0 ? err->code : 0;
}

int kernel_open(const struct options *options, struct error *err)
{
	kernel.producer_count = options->producers;
	kernel.wakeup_bytes = ring_wakeup_bytes(&(struct ring){ .size = options->ring_bytes });
	kernel.skewed = options->skew_ns;
	kernel.clock = record_clock_of(CLOCK_MONOTONIC);
	for (size_t i = 0; i < kernel.producer_count; i++)
		kernel_release_clock(i);
	if (raise_descriptor_limit(options->rings, err) < 0)
		return err->code;
	while (kernel.ring_count < options->rings)
		if (add_ring(options->ring_bytes, err) < 0)
			return err->code;
	return 0;
}

void kernel_close(void)
{
	while (kernel.ring_count) {
		struct ring *ring = &kernel.sources[--kernel.ring_count].ring;

		munmap(ring->page, CONTROL_BYTES + ring->size);
		file_close(&ring->fd);
	}
}

const struct reader_source *kernel_sources(void)
{
	return kernel.sources;
}

const struct record_clock *kernel_clock(void)
{
	return &kernel.clock;
}

uint64_t kernel_now_ns(void)
{
	return __real_record_clock_now(&kernel.clock);
}

void kernel_hold_clock(size_t producer)
{
	/* Sequentially consistent, paired with the pipeline's clock: it takes effect before the next stamp is read. */
	atomic_store(&kernel.holds[producer].limit_ns, kernel_now_ns());
}

void kernel_advance_clock(size_t producer, uint64_t time_ns)
{
	/* Release, paired with the pipeline's clock: the heads of the rings have been stored. */
	atomic_store_explicit(&kernel.holds[producer].limit_ns, time_ns, memory_order_release);
}

void kernel_release_clock(size_t producer)
{
	kernel_advance_clock(producer, TIME_NEVER);
}

bool kernel_has_room(size_t ring, size_t size)
{
	const struct ring *shared = &kernel.sources[ring].ring;
	struct ring_writer *writer = &kernel.writers[ring];

	if (writer->head + size - writer->tail >= shared->size)
		writer->tail = ring_tail(shared);
	return writer->head + size - writer->tail < shared->size;
}

void kernel_write(size_t ring, const void *record, size_t size)
{
	const struct ring *shared = &kernel.sources[ring].ring;
	struct ring_writer *writer = &kernel.writers[ring];
	const size_t offset = writer->head & (shared->size - 1), before_wrap = min_u64(size, shared->size - offset);

	memcpy(writer->data + offset, record, before_wrap);
	if (before_wrap < size)
		memcpy(writer->data, (const uint8_t *)record + before_wrap, size - before_wrap);
	writer->head += size;
	/* Release, paired with ring_head(). */
	atomic_store_explicit((_Atomic uint64_t *)&shared->page->data_head, writer->head, memory_order_release);
	if (writer->head > writer->wakeup_at) {
		writer->wakeup_at += kernel.wakeup_bytes;
		waker_signal(shared->fd);
	}
}
