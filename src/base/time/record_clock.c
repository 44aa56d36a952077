#include "base/time/record_clock.h"

#include "base/arch.h"
#include "base/system/file.h"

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

bool record_clock_of_page(const struct perf_event_mmap_page *page, struct record_clock *out)
{
	uint64_t cycles;

	*out = (struct record_clock){ .page = page };
	return cycle_conversion_read(page, &out->first) && arch_read_cycles(&cycles);
}

uint64_t record_clock_now(const struct record_clock *clock)
{
	struct cycle_conversion conversion;
	uint64_t cycles;

	if (!clock->page)
		return clock_now_ns(clock->id) - clock->shift_ns;
	if (!cycle_conversion_read(clock->page, &conversion))
		conversion = clock->first;
	arch_read_cycles(&cycles);
	return cycle_conversion_apply(&conversion, cycles);
}

/* The page's fields for time, as one pass over them found them. All are as wide, so that there is no padding. */
struct page_reading {
	uint64_t sequence, capabilities, zero_ns, multiplier, shift, cycles, mask;
};

/* Acquire, paired with the two steps of `lock` in perf_event_update_userpage(): no load moves past a later one. */
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

static void read_page(const struct perf_event_mmap_page *page, struct page_reading *out)
{
	out->sequence = LOAD(page->lock);
	out->capabilities = LOAD(page->capabilities);
	out->zero_ns = LOAD(page->time_zero);
	out->multiplier = LOAD(page->time_mult);
	out->shift = LOAD(page->time_shift);
	out->cycles = LOAD(page->time_cycles);
	out->mask = LOAD(page->time_mask);
}

bool cycle_conversion_read(const struct perf_event_mmap_page *page, struct cycle_conversion *out)
{
	struct page_reading reading, again;

	/*
	 * `lock` is odd during an update, but the kernel orders its stores only for readers on its own CPU. On Arm
	 * another CPU can see a field change before `lock` does, so two whole passes must agree.
	 */
	do {
		read_page(page, &reading);
		read_page(page, &again);
	} while ((reading.sequence & 1) || memcmp(&reading, &again, sizeof(reading)) != 0);

	static const struct perf_event_mmap_page offered = { .cap_user_time_zero = 1 },
						 is_short = { .cap_user_time_short = 1 };

	*out = (struct cycle_conversion){ .zero_ns = reading.zero_ns,
					  .multiplier = (uint32_t)reading.multiplier,
					  .shift = (uint16_t)reading.shift,
					  .is_short = (reading.capabilities & is_short.capabilities) != 0,
					  .cycles = reading.cycles,
					  .mask = reading.mask };
	return (reading.capabilities & offered.capabilities) && out->shift < 64;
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
