#include "base/record_clock.h"

#include "base/arch.h"
#include "base/file.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

/* /proc/self/timens_offsets describes the namespace of children, which is ours unless we have left it behind. */
static bool children_share_our_time(void)
{
	struct stat ours, theirs;

	return stat("/proc/self/ns/time", &ours) == 0 && stat("/proc/self/ns/time_for_children", &theirs) == 0 &&
	       ours.st_ino == theirs.st_ino;
}

static uint64_t namespace_shift_ns(const char *name)
{
	struct buf text = { 0 };
	uint64_t shift_ns = 0;

	if (children_share_our_time() && file_read("/proc/self/timens_offsets", &text) == 0) {
		const char *line = strstr(buf_text(&text), name);
		char *end;

		if (line) {
			shift_ns = (uint64_t)strtoll(line + strlen(name), &end, 10) * NS_PER_S;
			shift_ns += strtoull(end, NULL, 10);
		}
	}
	buf_free(&text);
	return shift_ns;
}

struct record_clock record_clock_of(clockid_t id)
{
	struct record_clock clock = { .id = id };

	if (id == CLOCK_MONOTONIC || id == CLOCK_MONOTONIC_RAW)
		clock.shift_ns = namespace_shift_ns("monotonic");
	else if (id == CLOCK_BOOTTIME)
		clock.shift_ns = namespace_shift_ns("boottime");
	return clock;
}

uint64_t record_clock_now(const struct record_clock *clock)
{
	struct cycle_conversion conversion;
	uint64_t cycles;

	if (clock->page && cycle_conversion_read(clock->page, &conversion) && arch_read_cycles(&cycles))
		return cycle_conversion_apply(&conversion, cycles);
	return clock_now_ns(clock->id) - clock->shift_ns;
}

bool cycle_conversion_read(const struct perf_event_mmap_page *page, struct cycle_conversion *out)
{
	const volatile struct perf_event_mmap_page *shared = page;
	const _Atomic uint32_t *sequence = (const _Atomic uint32_t *)&page->lock;
	uint32_t before;
	bool offered;

	/* Acquire, paired with the barriers around the kernel's update of the page: it is odd during one. */
	do {
		before = atomic_load_explicit(sequence, memory_order_acquire);
		offered = shared->cap_user_time_zero;
		*out = (struct cycle_conversion){ .zero_ns = shared->time_zero,
						  .multiplier = shared->time_mult,
						  .shift = shared->time_shift,
						  .is_short = shared->cap_user_time_short,
						  .cycles = shared->time_cycles,
						  .mask = shared->time_mask };
		atomic_signal_fence(memory_order_seq_cst);
	} while ((before & 1) || atomic_load_explicit(sequence, memory_order_acquire) != before);
	return offered && out->shift < 64;
}

uint64_t cycle_conversion_apply(const struct cycle_conversion *conversion, uint64_t cycles)
{
	if (conversion->is_short)
		cycles = conversion->cycles + ((cycles - conversion->cycles) & conversion->mask);

	/* In two halves, as the whole product would overflow. */
	const uint64_t high = cycles >> conversion->shift;
	const uint64_t low = cycles - (high << conversion->shift);
	return conversion->zero_ns + high * conversion->multiplier +
	       (low * conversion->multiplier >> conversion->shift);
}
