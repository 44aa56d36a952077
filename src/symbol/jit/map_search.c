#include "symbol/jit/map_search.h"

#include "base/system/file.h"
#include "task/mapping_path.h"
#include "task/proc/mapped_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define END_SLACK_NS (2 * NS_PER_S)
#define IDLE_END_NS (10 * NS_PER_S) /* a file that is newer than its last record by more is taken for a copy */

static uint64_t born_ns_of(const struct life *life)
{
	return life->exec_ns ? life->exec_ns : life->fork_ns;
}

void map_search_start(struct map_search *search)
{
	const struct life *life = search->life;

	search->is_alive = false;
	search->successor_ns = TIME_NEVER;
	if (search->only_symfs || search->origin->is_other_host || process_read(life->pid, &search->facts) < 0)
		return;

	const uint64_t start_ns = this_boot_ns() + search->facts.start_ns;
	if (start_ns > origin_latest_ns(search->origin, search->time_ns) + FILE_TIME_SLACK_NS)
		search->successor_ns = start_ns;
	else /* one that is older than the recorded fork has that pid in another namespace */
		search->is_alive =
			!life->fork_ns || start_ns + END_SLACK_NS >= origin_earliest_ns(search->origin, life->fork_ns);
}

static enum jit_problem open_map(int tmp_fd, uint32_t pid, int *fd)
{
	const enum jit_problem problem = tmp_fd < 0 ? JIT_NO_MAP : map_file_open(tmp_fd, pid, fd);

	file_close(&tmp_fd);
	return problem;
}

static enum jit_problem open_vouched(const struct map_search *search, bool wants_dump, int *fd)
{
	struct buf path = { 0 };
	enum jit_problem problem;

	buf_printf(&path, "%s%s", search->symfs, wants_dump ? search->life->dump_path : "/tmp");
	if (wants_dump) {
		char *resolved = realpath(buf_text(&path), NULL);

		*fd = resolved ? mapped_file_open_path(0, resolved) : -1;
		problem = *fd < 0 ? JIT_NO_MAP : JIT_FINE;
		free(resolved);
	} else {
		problem = open_map(open(buf_text(&path), O_PATH | O_DIRECTORY | O_CLOEXEC), search->life->pid, fd);
	}
	buf_free(&path);
	return problem;
}

static enum jit_problem open_own(const struct map_search *search, bool wants_dump, int *fd)
{
	const struct life *life = search->life;
	const uint32_t tid = search->is_alive ? search->facts.tid : 0;
	const uint32_t pid = search->is_alive ? search->facts.inner_pid : life->pid;

	if (wants_dump) {
		/* It may be a parent's, unless the recording shows the process map it. */
		if (jitdump_pid_of(life->dump_path) != pid && (search->is_alive || !life->dump_mapped_ns))
			return JIT_NO_MAP;
		*fd = mapped_file_open_path(tid, life->dump_path);
		if (*fd < 0 && tid)
			*fd = mapped_file_open_path(0, life->dump_path);
		return *fd < 0 ? JIT_UNREADABLE : JIT_FINE;
	}

	/* Another user's root is hidden. And a process in a container may be given a map from outside. */
	const int tmp_fd = map_file_open_tmp(tid);
	const enum jit_problem problem = open_map(tmp_fd, pid, fd);
	return problem == JIT_NO_MAP && tid ? open_map(map_file_open_tmp(0), life->pid, fd) : problem;
}

static enum jit_problem judge_for_live(const struct map_search *search, const struct map_status *status,
				       uint64_t born_ns)
{
	struct map_owner owner = { .born_ns = max_u64(born_ns, this_boot_ns() + search->facts.start_ns),
				   .gone_ns = TIME_NEVER };

	memcpy(owner.uids, search->facts.uids, sizeof(owner.uids));
	return map_file_judge(status, &owner);
}

/* Lowers *gone_ns to its end, if that is recorded. Returns false if the file was made when it may have been gone. */
static bool find_end(const struct map_search *search, const struct map_status *status, uint64_t *gone_ns)
{
	struct origin origin = *search->origin;
	const struct exits *exits = search->exits;

	if (status->changed_ns <= origin_earliest_ns(&origin, search->time_ns))
		return true;

	const uint64_t end_ns =
		exits_find(search->exits, &origin, search->life->pid, search->time_ns, status->changed_ns);
	origin.last_ns = max_u64(origin.last_ns, exits->last_ns);
	if (end_ns != TIME_NEVER) {
		*gone_ns = min_u64(*gone_ns, origin_latest_ns(&origin, end_ns));
		return true;
	}

	const uint64_t last_ns = origin_latest_ns(&origin, max_u64(origin.last_ns, search->time_ns));
	const uint64_t made_ns =
		status->created_ns ? min_u64(status->created_ns, status->changed_ns) : status->changed_ns;
	return made_ns <= min_u64(exits->written_ns, last_ns + IDLE_END_NS) + END_SLACK_NS;
}

/* A recording does not say whose a process was. */
static enum jit_problem judge_for_gone(const struct map_search *search, const struct map_status *status,
				       uint64_t born_ns)
{
	const struct origin *origin = search->origin;
	const uint64_t boot_ns = this_boot_ns();
	struct map_owner owner = { .uids = { 0, geteuid(), origin->uid }, born_ns, search->successor_ns };

	if (status->latest_ns < origin_boot_ns(origin, search->time_ns) ||
	    (origin_latest_ns(origin, search->time_ns) + END_SLACK_NS < boot_ns && status->changed_ns >= boot_ns))
		return JIT_OTHER_BOOT;
	if (!find_end(search, status, &owner.gone_ns))
		return JIT_TOO_NEW;

	const enum jit_problem problem = map_file_judge(status, &owner);
	return problem == JIT_OTHER_USER ? JIT_UNKNOWN_USER : problem;
}

static enum jit_problem judge(const struct map_search *search, bool is_dump, const struct map_status *status)
{
	const struct life *life = search->life;
	const uint64_t born_ns = born_ns_of(life) ? origin_earliest_ns(search->origin, born_ns_of(life)) : 0;

	if (is_dump && life->dump_inode && life->dump_inode != status->inode)
		return JIT_TOO_NEW;
	return search->is_alive ? judge_for_live(search, status, born_ns) : judge_for_gone(search, status, born_ns);
}

enum jit_problem map_search_open(const struct map_search *search, bool wants_dump, int *fd, struct map_status *status)
{
	*fd = -1;
	if (wants_dump && !search->life->dump_path)
		return JIT_NO_MAP;

	enum jit_problem problem = search->symfs ? open_vouched(search, wants_dump, fd) : JIT_NO_MAP;
	const bool is_vouched = problem != JIT_NO_MAP;
	if (!is_vouched && !search->only_symfs)
		problem = search->origin->is_other_host ? JIT_OTHER_HOST : open_own(search, wants_dump, fd);
	if (problem == JIT_FINE && !map_file_status(*fd, status))
		problem = JIT_UNREADABLE;
	if (problem == JIT_FINE && !is_vouched)
		problem = judge(search, wants_dump, status);
	if (problem != JIT_FINE)
		file_close(fd);
	return problem;
}

struct dump_clock map_search_dump_clock(const struct map_search *search, const struct map_status *status)
{
	const struct origin *origin = search->origin;
	const uint64_t inner_ns = search->is_alive ? search->facts.monotonic_shift_ns : 0;
	const uint64_t since_ns = sub_or_zero(status->latest_ns, origin_earliest_ns(origin, search->time_ns));
	struct dump_clock clock = { .earliest_ns = born_ns_of(search->life),
				    .latest_ns = search->time_ns + since_ns + END_SLACK_NS,
				    .mapped_ns = search->life->dump_mapped_ns };

	if (origin->is_monotonic)
		clock.shifts_ns[clock.shift_count++] = -inner_ns;
	else if (origin->clock != NO_CLOCK && !origin->is_other_host &&
		 origin_latest_ns(origin, search->time_ns) >= this_boot_ns())
		clock.shifts_ns[clock.shift_count++] =
			wall_shift_ns(CLOCK_MONOTONIC) - origin->wall_shift_ns - inner_ns;
	if (origin->clock != NO_CLOCK)
		clock.shifts_ns[clock.shift_count++] = -origin->wall_shift_ns;
	return clock;
}

uint32_t map_search_parent(const struct map_search *search, uint64_t *fork_ns)
{
	const struct origin *origin = search->origin;

	if (!search->is_alive)
		return 0;
	*fork_ns = search->time_ns;
	if (origin->clock != NO_CLOCK)
		*fork_ns = min_u64(*fork_ns, this_boot_ns() + search->facts.start_ns + search->facts.tick_ns -
						     origin->wall_shift_ns);
	return search->facts.copied_pid;
}
