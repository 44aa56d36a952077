#include "symbol/jit/keep/watch.h"

#include "base/system/file.h"
#include "symbol/jit/index.h"
#include "task/mapping_path.h"
#include "task/proc/mapped_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_SLACK_NS (50 * NS_PER_MS)
#define SETTLED_NS (60 * NS_PER_S) /* the age from which a process without a map is unlikely to get one */
#define REST_NS (10 * NS_PER_S)
#define TEXT_BYTES (256 * KIB) /* a look reads until it has this much, */
#define MAX_PIECES 32	       /* or has read so many pieces */

void watch_init(struct watch *watch)
{
	*watch = (struct watch){ .tmp_fd = -1 };
	for (size_t i = 0; i < WATCH_FILES; i++)
		watch->files[i] = (struct watched_file){ .fd = -1, .follower.is_dump = i == INDEX_DUMP };
	for (size_t i = 0; i < PROCESS_UIDS; i++)
		watch->facts.uids[i] = geteuid();
}

static void let_go(struct watch *watch)
{
	file_close(&watch->tmp_fd);
	for (size_t i = 0; i < WATCH_FILES; i++)
		file_close(&watch->files[i].fd);
}

void watch_free(struct watch *watch)
{
	let_go(watch);
	for (size_t i = 0; i < WATCH_FILES; i++)
		buf_free(&watch->files[i].text);
	for (size_t i = 0; i < WATCH_DUMPS; i++)
		free(watch->recorded.dumps[i].path);
}

bool watch_may_rest(const struct watch *watch, uint64_t record_ns, uint64_t boot_ns)
{
	for (size_t i = 0; i < WATCH_FILES; i++)
		if (watch->files[i].problem != JIT_NO_MAP || record_ns >= watch->files[i].looked_ns + REST_NS)
			return false;
	return watch->was_seen_alive && !watch->has_gone && boot_ns >= watch->facts.start_ns + SETTLED_NS;
}

uint32_t watch_descriptors(const struct watch *watch)
{
	return (uint32_t)((watch->tmp_fd >= 0) + (watch->files[0].fd >= 0) + (watch->files[1].fd >= 0));
}

static uint64_t now_of(const struct watch *watch)
{
	return clock_now_ns(CLOCK_MONOTONIC) + watch->shift_ns;
}

/* What to add to a time on the records' clock for the time of day. */
static uint64_t wall_shift_of(const struct watch *watch)
{
	return wall_shift_ns(CLOCK_MONOTONIC) - watch->shift_ns;
}

void watch_identify(struct watch *watch)
{
	const struct recorded_process *recorded = &watch->recorded;
	struct process_facts facts;
	const int rc = recorded->successor_ns ? -ESRCH : process_read(recorded->pid, &facts);

	if (rc < 0 && rc != -ESRCH)
		return;

	const uint64_t start_ns =
		rc < 0 ? 0 : sub_or_zero(now_of(watch), clock_now_ns(CLOCK_BOOTTIME) - facts.start_ns);
	watch->is_identified = true;
	watch->was_seen_alive = rc == 0 && (!recorded->first_ns || start_ns <= recorded->first_ns + START_SLACK_NS);
	if (watch->was_seen_alive) {
		watch->facts = facts;
		watch->begin_ns = recorded->first_ns ? min_u64(start_ns, recorded->first_ns) : start_ns;
	} else {
		watch->facts.inner_pid = recorded->pid;
		watch->begin_ns = sub_or_zero(recorded->first_ns ? recorded->first_ns : now_of(watch), START_SLACK_NS);
	}
	if (recorded->fork_ns)
		watch->begin_ns = recorded->fork_ns;
	for (size_t i = 0; i < WATCH_FILES; i++)
		watch->files[i].looked_ns = watch->begin_ns;
}

static bool is_our_tmp(int fd)
{
	struct stat ours, theirs;

	return stat("/tmp", &ours) == 0 && fstat(fd, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino;
}

static void check_life(struct watch *watch)
{
	const struct recorded_process *recorded = &watch->recorded;
	const uint64_t now_ns = now_of(watch);

	if (!watch->has_gone && watch->was_seen_alive && process_lives(recorded->pid, watch->facts.start_ns)) {
		watch->alive_ns = now_ns;
		return;
	}
	if (!watch->has_gone)
		watch->gone_ns = now_ns;
	watch->has_gone = true;
	if (recorded->successor_ns)
		watch->gone_ns = min_u64(watch->gone_ns, recorded->successor_ns - 1);
}

/* A process may mount its /tmp, or change its root, after it has been noticed. */
static void find_tmp(struct watch *watch)
{
	int fd = watch->was_seen_alive && !watch->has_gone ? map_file_open_tmp(watch->facts.tid) : -1;

	check_life(watch);
	if (fd >= 0 && !watch->has_gone) {
		file_close(&watch->tmp_fd);
		watch->tmp_fd = fd;
		watch->has_our_tmp = is_our_tmp(fd);
		return;
	}
	file_close(&fd);
	if (watch->tmp_fd < 0 && (watch->has_our_tmp || watch->facts.inner_pid == watch->recorded.pid))
		watch->tmp_fd = map_file_open_tmp(0);
}

static struct map_owner owner_of(const struct watch *watch)
{
	const uint64_t shift_ns = wall_shift_of(watch), exit_ns = watch->recorded.exit_ns;
	struct map_owner owner = { .born_ns = watch->begin_ns + shift_ns, .gone_ns = TIME_NEVER };

	if (watch->was_seen_alive)
		owner.born_ns = wall_shift_ns(CLOCK_BOOTTIME) + watch->facts.start_ns;
	if (watch->has_gone)
		owner.gone_ns =
			(exit_ns > watch->alive_ns ? min_u64(exit_ns, watch->gone_ns) : watch->gone_ns) + shift_ns;
	memcpy(owner.uids, watch->facts.uids, sizeof(owner.uids));
	return owner;
}

static enum jit_problem judge(struct watch *watch, int fd, struct map_status *status)
{
	if (!map_file_status(fd, status))
		return JIT_UNREADABLE;

	struct map_owner owner = owner_of(watch);
	struct process_facts facts;
	const enum jit_problem problem = map_file_judge(status, &owner);
	if (problem != JIT_OTHER_USER || watch->has_gone || process_read(watch->recorded.pid, &facts) < 0 ||
	    facts.start_ns != watch->facts.start_ns)
		return problem;
	/* It may have become that user since. */
	memcpy(owner.uids, facts.uids, sizeof(owner.uids));
	if (map_file_judge(status, &owner) == JIT_FINE)
		watch->facts = facts;
	return map_file_judge(status, &owner);
}

/* A map that has been deleted is still there for a process that has it open. */
static enum jit_problem open_map(struct watch *watch, struct watched_file *file)
{
	int fd = -1;
	const enum jit_problem problem =
		watch->tmp_fd < 0 ? JIT_NO_MAP : map_file_open(watch->tmp_fd, watch->facts.inner_pid, &fd);

	if (problem == JIT_NO_MAP && file->fd >= 0)
		return JIT_FINE;
	file_close(&file->fd);
	file->fd = fd;
	return problem;
}

static enum jit_problem open_dump(struct watch *watch, struct watched_file *file)
{
	if (file->fd >= 0 && watch->dump_count == watch->recorded.dump_count)
		return JIT_FINE;
	watch->dump_count = watch->recorded.dump_count;
	for (size_t i = 0; i < WATCH_DUMPS; i++) {
		const struct dump_mapping *dump = &watch->recorded.dumps[i];
		const struct mapped_place place = { .tid = watch->facts.tid, .start = dump->start, .end = dump->end };

		if (!dump->path || jitdump_pid_of(dump->path) != watch->facts.inner_pid)
			continue;
		file_close(&file->fd);
		file->fd = mapped_file_open(&dump->id, dump->path, &place);
		watch->dump_mapped_ns = dump->time_ns;
		return file->fd < 0 ? JIT_UNREADABLE : JIT_FINE;
	}
	return file->fd < 0 ? JIT_NO_MAP : JIT_FINE;
}

static void look_at(struct watch *watch, struct watched_file *file, uint64_t now_ns)
{
	struct follower *follower = &file->follower;
	struct map_status status;

	file->problem = follower->is_dump ? open_dump(watch, file) : open_map(watch, file);
	if (file->problem == JIT_FINE)
		file->problem = judge(watch, file->fd, &status);
	if (!file->has_more)
		file->since_ns = file->looked_ns;
	/* What a file that cannot be read gains may be from any time since the last good look. */
	if (file->problem != JIT_UNREADABLE)
		file->looked_ns = max_u64(now_ns, file->looked_ns + 1);
	file->has_more = file->problem == JIT_FINE;
	if (file->problem == JIT_FINE) {
		file->was_rewritten |= follower_look(follower, file->fd, &status);
		file->seen_ns =
			max_u64(min_u64(now_of(watch), status.latest_ns - wall_shift_of(watch)), file->since_ns + 1);
		return;
	}
	/* The process may append to an earlier one's map. */
	if (file->problem == JIT_TOO_OLD && !follower->is_dump) {
		follower_look(follower, file->fd, &status);
		follower_skip(follower);
	}
	file_close(&file->fd);
}

static void read_some(const struct watch *watch, struct watched_file *file)
{
	const struct dump_clock clock = {
		.shifts_ns = { watch->shift_ns - watch->facts.monotonic_shift_ns, -wall_shift_of(watch) },
		.shift_count = 2,
		.earliest_ns = sub_or_zero(watch->begin_ns, START_SLACK_NS),
		.latest_ns = now_of(watch) + START_SLACK_NS,
		.mapped_ns = watch->dump_mapped_ns,
	};

	for (size_t i = 0; i < MAX_PIECES && file->has_more && file->text.size < TEXT_BYTES; i++) {
		file->problem = follower_read(&file->follower, file->fd, &clock,
					      watch->has_gone || watch->recorded.exit_ns, &file->text, &file->has_more);
		file->has_more &= file->problem == JIT_FINE;
	}
}

void watch_look(struct watch *watch)
{
	const uint64_t now_ns = now_of(watch);

	if (watch->wants_news || !watch_has_more(watch) || !watch_descriptors(watch)) {
		find_tmp(watch);
		for (size_t i = 0; i < WATCH_FILES; i++)
			look_at(watch, &watch->files[i], now_ns);
	}
	for (size_t i = 0; i < WATCH_FILES && watch->may_read; i++)
		read_some(watch, &watch->files[i]);
	if (watch->has_our_tmp)
		file_close(&watch->tmp_fd);
	if (!watch->may_hold || (watch->has_gone && !watch_has_more(watch)))
		let_go(watch);
}

void watch_restart(struct watch *watch)
{
	for (size_t i = 0; i < WATCH_FILES; i++)
		follower_rewind(&watch->files[i].follower);
}
