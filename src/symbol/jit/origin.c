#include "symbol/jit/origin.h"

#include "io/read/wall_clock.h"
#include "symbol/jit/process.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

#define OWN_CLOCK_SLACK_NS (2 * NS_PER_S)

void origin_free(struct origin *origin)
{
	buf_free(&origin->path);
}

static uint64_t hash_of(const struct buf *bytes, uint64_t seed)
{
	return XXH3_64bits_withSeed(buf_text(bytes), bytes->size, seed);
}

/* The kernel never repeats an event's id, until it boots again. */
static uint64_t derive_run_id(const struct data_info *info)
{
	const uint64_t hash = hash_of(&info->features[FEATURE_HOSTNAME], hash_of(&info->features[FEATURE_CMDLINE], 0));

	return info->event_count ? hash_of(&info->events[0]->stored_ids, hash) : hash;
}

static void read_clock(struct origin *origin, const struct data_info *info)
{
	const struct wall_clock clock = wall_clock_of(info);
	struct data_cursor samples = data_info_feature(info, FEATURE_SAMPLE_TIME);

	origin->clock = clock.has_dates ? clock.clock_id : NO_CLOCK;
	origin->wall_shift_ns = clock.offset_ns;
	origin->is_monotonic = info->event_count && info->events[0]->attr.use_clockid &&
			       info->events[0]->attr.clockid == CLOCK_MONOTONIC;
	cursor_u64(&samples);
	origin->last_ns = max_u64(cursor_u64(&samples), info->note.last_ns);
}

void origin_read(struct origin *origin, const struct recording *recording)
{
	const struct data_info *info = recording->info;
	const char *host = data_info_text(info, FEATURE_HOSTNAME);
	struct utsname machine;
	struct stat status;
	const bool is_file = recording->path && stat(recording->path, &status) == 0 && S_ISREG(status.st_mode);

	origin->run_id = info->part_run_id ? info->part_run_id : derive_run_id(info);
	origin->sequence = info->part_sequence;
	origin->is_by_fastrec = info->by_fastrec;
	origin->is_other_host =
		recording->pack || (*host && uname(&machine) == 0 && strcmp(host, machine.nodename) != 0);
	buf_truncate(&origin->path, 0);
	buf_printf(&origin->path, "%s", is_file ? recording->path : "");
	origin->uid = is_file ? status.st_uid : geteuid();
	origin->written_ns = is_file ? ns_from_timespec(status.st_mtim) : TIME_NEVER;
	read_clock(origin, info);
}

uint64_t this_boot_ns(void)
{
	return wall_shift_ns(CLOCK_BOOTTIME);
}

uint64_t origin_latest_ns(const struct origin *origin, uint64_t time_ns)
{
	if (origin->clock != NO_CLOCK)
		return time_ns + origin->wall_shift_ns;
	return sub_or_zero(min_u64(origin->written_ns, clock_now_ns(CLOCK_REALTIME)),
			   sub_or_zero(origin->last_ns, time_ns));
}

uint64_t origin_earliest_ns(const struct origin *origin, uint64_t time_ns)
{
	const uint64_t latest_ns = origin_latest_ns(origin, time_ns), boot_ns = this_boot_ns();

	if (origin->clock != NO_CLOCK)
		return latest_ns;
	if (latest_ns < boot_ns && !origin->last_ns)
		return 0;
	/* The kernel's own clock counts from the boot, but drifts; and a copy of the file has a later time. */
	return sub_or_zero(min_u64(latest_ns, boot_ns + time_ns), OWN_CLOCK_SLACK_NS + time_ns / 1000);
}

uint64_t origin_boot_ns(const struct origin *origin, uint64_t time_ns)
{
	const uint64_t boot_ns = this_boot_ns();

	if (origin_earliest_ns(origin, time_ns) >= boot_ns)
		return sub_or_zero(boot_ns, OWN_CLOCK_SLACK_NS);
	return sub_or_zero(origin_earliest_ns(origin, time_ns), time_ns);
}
