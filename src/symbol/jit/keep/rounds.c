#include "symbol/jit/keep/rounds.h"

#include "base/threads/lock.h"
#include "symbol/threads/condition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>

#define ROUND_NS NS_PER_S
#define LOOK_NS (100 * NS_PER_MS)	/* after which a look is late, and others go ahead */
#define GIVE_UP_NS (2 * NS_PER_S)	/* after which no file waits for it */
#define POLL_NS (20 * NS_PER_MS)	/* for a late look or a full outbox, while something waits for that */
#define LINGER_NS (5 * NS_PER_S)	/* a file's end is told less than this after the fact */
#define SHORT_CHILD_NS (20 * NS_PER_MS) /* a child that lives no longer gets no index for its parent's sake alone */
#define MAX_DESCRIPTORS 1024
#define DESCRIPTOR_SHARE 8 /* it takes one in this many of the limit, at most */
#define MAX_LATE_IN_NAMESPACE 2

void rounds_init(struct rounds *rounds, const struct notifier *notifier)
{
	*rounds = (struct rounds){ .notifier = *notifier };
	lock_init_inheriting(&rounds->lock);
	condition_init(&rounds->changed);
}

static int start_errand(struct rounds *rounds, struct error *err)
{
	return errand_create(&rounds->errand, "fastrec-jit-in", (struct thread_priority){ 0 }, err);
}

static void drop_watch(struct member *member)
{
	if (member->watch)
		watch_free(member->watch);
	free(member->watch);
	member->watch = NULL;
}

void rounds_free(struct rounds *rounds)
{
	struct roster *roster = &rounds->roster;

	for (size_t i = 0; i < rounds->late_count; i++) {
		const struct look *look = &rounds->late[i];

		if (errand_wait(look->errand, 0)) {
			errand_destroy(look->errand);
		} else {
			look->member->watch = NULL; /* it stays with the errand */
			errand_abandon(look->errand);
		}
	}
	errand_destroy(rounds->errand);
	outbox_destroy(rounds->cabinet.outbox);
	for (struct member *member; (member = first_in_stage(roster->live.count ? &roster->live : &roster->ended));) {
		drop_watch(member);
		roster_remove(roster, member);
	}
	map64_free(&roster->by_pid);
	buf_free(&rounds->ended_files);
	buf_free(&rounds->closing_files);
	pthread_cond_destroy(&rounds->changed);
	pthread_mutex_destroy(&rounds->lock);
}

void rounds_stop(struct rounds *rounds)
{
	pthread_mutex_lock(&rounds->lock);
	rounds->stopping = true;
	pthread_cond_signal(&rounds->changed);
	pthread_mutex_unlock(&rounds->lock);
}

static uint64_t record_now(const struct rounds *rounds)
{
	return clock_now_ns(CLOCK_MONOTONIC) + rounds->shift_ns;
}

static bool inherits_names(const struct member *member)
{
	for (const struct member *ancestor = member->parent; ancestor; ancestor = ancestor->parent) {
		if (filing_has_items(&ancestor->filing))
			return true;
	}
	return false;
}

static void set_owing(struct rounds *rounds, struct member *member, bool owes)
{
	rounds->owed_looks += (size_t)owes - (size_t)member->owes_file;
	member->owes_file = owes;
}

/* A reader that starts at a later file does not see the forks, so the index tells of them. */
static void file_parents(struct rounds *rounds, struct member *member)
{
	for (; inherits_names(member); member = member->parent) {
		/* The generation that holds for the fork may have been read only now. */
		filing_pin(&member->parent->filing, member->forked_ns);
		filing_set_parent(&member->filing, &rounds->cabinet, member->parent->recorded.pid, member->forked_ns);
		filing_set_exec(&member->filing, &rounds->cabinet, member->exec_ns);
	}
}

static void need_items(struct rounds *rounds, struct member *member, uint32_t sequence)
{
	const uint64_t before_ns = sub_or_zero(record_now(rounds), LINGER_NS);

	for (; member && member->filing.needed_by != (uint64_t)sequence + 1; member = member->parent) {
		member->filing.needed_by = (uint64_t)sequence + 1;
		filing_need(&member->filing, &rounds->cabinet, sequence, before_ns);
		if (!member->filing.has_parent)
			return;
	}
}

static void retire(struct rounds *rounds, struct member *member)
{
	member->filing.needed_by = 0;
	need_items(rounds, member, rounds->next_sequence);
	if (member->filing.owner)
		outbox_forget(rounds->cabinet.outbox, member->filing.owner);
	roster_remove(&rounds->roster, member);
}

static bool is_lasting_child(const struct member *member, uint64_t now_ns)
{
	const uint64_t until_ns = member->recorded.exit_ns ? member->recorded.exit_ns : now_ns;

	return !member->exec_ns && until_ns > member->forked_ns + SHORT_CHILD_NS && inherits_names(member);
}

static void end(struct rounds *rounds, struct member *member, uint64_t end_ns)
{
	set_owing(rounds, member, false);
	drop_watch(member);
	filing_end(&member->filing, &rounds->cabinet, end_ns);
	member->ended_ns = clock_now_ns(CLOCK_MONOTONIC);
	roster_end(&rounds->roster, member);
	if (!member->filing.owner && member->is_past_exit && !is_lasting_child(member, end_ns))
		retire(rounds, member);
}

/* Whether it has called exec, and there is no sign of a JIT before or after. */
static bool is_of_no_interest(const struct member *member)
{
	return member->exec_ns > member->mapped_ns && !member->filing.owner && member->references == 1;
}

static void after_identifying(struct rounds *rounds, struct member *member)
{
	const struct watch *watch = member->watch;

	if (!watch->is_identified) {
		set_owing(rounds, member, false);
		return;
	}
	member->filing.begin_ns = watch->begin_ns;
	if (watch->was_seen_alive && watch->facts.copied_pid && !member->parent && !member->recorded.fork_ns)
		roster_link(&rounds->roster, member, watch->facts.copied_pid, watch->begin_ns + watch->facts.tick_ns,
			    record_now(rounds));
	roster_ask(&rounds->roster, member);
}

static void after_looking(struct rounds *rounds, struct member *member)
{
	struct watch *watch = member->watch;
	const uint64_t now_ns = record_now(rounds);

	rounds->descriptors -= member->descriptors;
	member->descriptors = watch_descriptors(watch);
	rounds->descriptors += member->descriptors;
	filing_take(&member->filing, &rounds->cabinet, watch);
	filing_set_exec(&member->filing, &rounds->cabinet, member->exec_ns);
	if (member->filing.owner || (now_ns > member->forked_ns + ROUND_NS && is_lasting_child(member, now_ns)))
		file_parents(rounds, member);
	if (watch_has_more(watch)) {
		if (!member->queue)
			member_queue(member, watch->may_read ? &rounds->roster.due : &rounds->waiting);
	} else if (watch->has_gone) {
		end(rounds, member, watch->gone_ns);
	} else if (!watch->may_hold && is_of_no_interest(member)) {
		set_owing(rounds, member, false);
		drop_watch(member);
		retire(rounds, member);
	} else if (member->has_looked_for_file) {
		set_owing(rounds, member, false);
	}
}

static void finish_look(struct rounds *rounds, const struct look *look)
{
	struct member *member = look->member;

	member->is_busy = false;
	if (member->wants_news)
		roster_ask(&rounds->roster, member);
	if (look->identifies)
		after_identifying(rounds, member);
	else
		after_looking(rounds, member);
}

static void collect_late_looks(struct rounds *rounds, uint64_t now_ns)
{
	for (size_t i = rounds->late_count; i-- > 0;) {
		const struct look look = rounds->late[i];

		if (errand_wait(look.errand, 0)) {
			rounds->late[i] = rounds->late[--rounds->late_count];
			errand_destroy(look.errand);
			finish_look(rounds, &look);
		} else if (now_ns >= look.started_ns + GIVE_UP_NS) {
			set_owing(rounds, look.member, false);
			if (!rounds->has_warned_of_delay)
				notify(&rounds->notifier, NOTE_WARNING,
				       "the perf map or jitdump of process %" PRIu32
				       " cannot be read in time, so its names may be missing; check its file systems",
				       look.member->recorded.pid);
			rounds->has_warned_of_delay = true;
		}
	}
}

/* Returns the time until which the look should wait for late ones, or 0 if it can be made now. */
static uint64_t blocked_until(const struct rounds *rounds, uint64_t mounts)
{
	uint64_t until_ns = 0;
	size_t count = 0;

	for (size_t i = 0; i < rounds->late_count; i++) {
		count += mounts && rounds->late[i].mounts == mounts;
		until_ns = max_u64(until_ns, rounds->late[i].started_ns + GIVE_UP_NS);
	}
	return rounds->late_count == ROUNDS_MAX_LATE || count >= MAX_LATE_IN_NAMESPACE ? until_ns : 0;
}

static void copy_recorded(struct recorded_process *to, const struct recorded_process *from)
{
	struct recorded_process copy = *from;

	for (size_t i = 0; i < WATCH_DUMPS; i++) {
		free(to->dumps[i].path);
		copy.dumps[i].path = from->dumps[i].path ? strdup(from->dumps[i].path) : NULL;
	}
	*to = copy;
}

static struct watch *prepare_watch(struct rounds *rounds, struct member *member)
{
	struct watch *watch = member->watch;

	if (!watch) {
		watch = member->watch = malloc(sizeof(*watch));
		if (!watch)
			return NULL;
		watch_init(watch);
		if (member->parent && member->parent->watch && !member->parent->is_busy)
			memcpy(watch->facts.uids, member->parent->watch->facts.uids, sizeof(watch->facts.uids));
	}
	copy_recorded(&watch->recorded, &member->recorded);
	watch->shift_ns = rounds->shift_ns;
	watch->may_hold =
		!is_of_no_interest(member) && (member->descriptors || rounds->descriptors < rounds->max_descriptors);
	watch->may_read = !outbox_is_full(rounds->cabinet.outbox);
	watch->wants_news = member->wants_news;
	if (member->wants_news && (member->owes_file || member->recorded.exit_ns) &&
	    filing_recover(&member->filing, &rounds->cabinet))
		watch_restart(watch);
	member->has_looked_for_file |= member->wants_news && watch->is_identified;
	member->wants_news = false;
	return watch;
}

static void identify(void *watch)
{
	watch_identify(watch);
}

static void look_at(void *watch)
{
	watch_look(watch);
}

static void make_look(struct rounds *rounds, struct member *member)
{
	struct look look = { .member = member, .started_ns = clock_now_ns(CLOCK_MONOTONIC) };
	struct watch *watch = prepare_watch(rounds, member);
	struct error err;

	if (!watch) {
		set_owing(rounds, member, false);
		return;
	}
	look.identifies = !watch->is_identified;
	look.mounts = watch->facts.mounts;
	member->is_busy = true;
	pthread_mutex_unlock(&rounds->lock);

	const bool has_errand = rounds->errand || start_errand(rounds, &err) == 0;
	if (has_errand)
		errand_start(rounds->errand, look.identifies ? identify : look_at, watch);

	const bool is_done = has_errand && errand_wait(rounds->errand, look.started_ns + LOOK_NS);
	pthread_mutex_lock(&rounds->lock);
	if (is_done) {
		finish_look(rounds, &look);
	} else if (has_errand) {
		look.errand = rounds->errand;
		rounds->errand = NULL;
		rounds->late[rounds->late_count++] = look;
	} else {
		member->is_busy = false;
		set_owing(rounds, member, false);
	}
}

/* A JIT's child is mostly about to call exec. While there is no sign of a map, it is left alone for one round. */
static bool can_wait(const struct rounds *rounds, const struct member *member)
{
	return !member->watch && member->parent && !member->mapped_ns && !inherits_names(member) &&
	       !member->parent->is_busy && !member->parent->queue &&
	       (member->recorded.exit_ns || record_now(rounds) < member->forked_ns + ROUND_NS);
}

static void serve(struct rounds *rounds, struct member *member)
{
	member_queue(member, NULL);
	if (member->is_busy)
		return;
	member->filing.pid = member->recorded.pid;
	if (!member->watch && !member->filing.begin_ns)
		member->filing.begin_ns = member->recorded.fork_ns;

	const uint64_t until_ns = blocked_until(rounds, member->watch ? member->watch->facts.mounts : 0);
	if (!member->watch && is_of_no_interest(member)) {
		set_owing(rounds, member, false);
		retire(rounds, member);
	} else if (can_wait(rounds, member) && member->recorded.exit_ns) {
		end(rounds, member, member->recorded.exit_ns);
	} else if ((can_wait(rounds, member) && !member->owes_file) ||
		   (until_ns && clock_now_ns(CLOCK_MONOTONIC) >= until_ns)) {
		set_owing(rounds, member, false);
	} else if (until_ns) {
		member_queue(member, &rounds->waiting);
	} else {
		make_look(rounds, member);
	}
}

static void begin_round(struct rounds *rounds, bool is_for_files, uint64_t now_ns)
{
	const uint64_t record_ns = record_now(rounds), boot_ns = clock_now_ns(CLOCK_BOOTTIME);

	for (struct member *member = first_in_stage(&rounds->roster.live); member; member = next_in_stage(member)) {
		if (is_for_files || member->is_busy || member->recorded.exit_ns || !member->watch ||
		    !watch_may_rest(member->watch, record_ns, boot_ns))
			roster_ask(&rounds->roster, member);
		if (is_for_files) {
			set_owing(rounds, member, true);
			member->has_looked_for_file = false;
		}
	}
	rounds->next_round_ns = now_ns + ROUND_NS;
}

static void close_files(struct rounds *rounds)
{
	const struct list *const stages[] = { &rounds->roster.live, &rounds->roster.ended };
	const uint64_t now_ns = record_now(rounds);

	for (size_t at = 0; at < rounds->closing_files.size; at += sizeof(uint32_t)) {
		const uint32_t sequence = load_u32(rounds->closing_files.data + at);

		for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
			for (struct member *member = first_in_stage(stages[i]); member;
			     member = next_in_stage(member)) {
				const bool had_index = member->filing.owner != 0;

				if (is_lasting_child(member, now_ns))
					file_parents(rounds, member);
				if (!had_index && member->stage == &rounds->roster.ended)
					filing_end(&member->filing, &rounds->cabinet, member->filing.end_ns);
				member->filing.needed_by = had_index ? member->filing.needed_by : 0;
				need_items(rounds, member, sequence);
			}
		}
		outbox_end_file(rounds->cabinet.outbox, sequence);
		rounds->next_sequence = sequence + 1;
	}
	buf_free(&rounds->closing_files);
}

static void tend(struct rounds *rounds, uint64_t now_ns)
{
	struct roster *roster = &rounds->roster;

	collect_late_looks(rounds, now_ns);
	if (rounds->closing_files.size && !rounds->owed_looks)
		close_files(rounds);
	if (!rounds->closing_files.size && rounds->ended_files.size) {
		rounds->closing_files = rounds->ended_files;
		rounds->ended_files = (struct buf){ 0 };
		begin_round(rounds, true, now_ns);
	} else if (now_ns >= rounds->next_round_ns) {
		begin_round(rounds, false, now_ns);
	}
	for (struct member *member; !rounds->closing_files.size && (member = first_in_stage(&roster->ended)) &&
				    now_ns >= member->ended_ns + LINGER_NS;)
		retire(rounds, member);
	if (roster->has_overflowed && !rounds->has_warned_of_overflow)
		notify(&rounds->notifier, NOTE_WARNING,
		       "more than %d processes have JIT code, so not all of their perf maps are kept; record fewer",
		       ROSTER_MAX_PROCESSES);
	rounds->has_warned_of_overflow = roster->has_overflowed;
}

static void sleep_until_needed(struct rounds *rounds, uint64_t now_ns)
{
	const struct member *oldest = first_in_stage(&rounds->roster.ended);
	uint64_t deadline_ns = rounds->roster.live.count ? rounds->next_round_ns : TIME_NEVER;

	if (oldest && !rounds->closing_files.size)
		deadline_ns = min_u64(deadline_ns, oldest->ended_ns + LINGER_NS);
	if (rounds->waiting.count || rounds->closing_files.size)
		deadline_ns = now_ns + POLL_NS;
	for (size_t i = 0; i < rounds->late_count; i++) {
		if (now_ns < rounds->late[i].started_ns + GIVE_UP_NS)
			deadline_ns = now_ns + POLL_NS;
	}
	condition_wait(&rounds->changed, &rounds->lock, deadline_ns);
	if (outbox_is_full(rounds->cabinet.outbox))
		return;
	while (rounds->waiting.first)
		member_queue(LIST_MEMBER(rounds->waiting.first, struct member, in_queue), &rounds->roster.due);
}

int rounds_run(struct rounds *rounds, const struct outbox_config *config, struct error *err)
{
	struct rlimit limit = { 0 };

	if (outbox_create(&rounds->cabinet.outbox, config, err) < 0 || start_errand(rounds, err) < 0)
		return err->code;
	getrlimit(RLIMIT_NOFILE, &limit);
	rounds->max_descriptors = min_u64(limit.rlim_cur / DESCRIPTOR_SHARE, MAX_DESCRIPTORS);
	pthread_mutex_lock(&rounds->lock);
	while (!rounds->stopping) {
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

		tend(rounds, now_ns);
		if (rounds->roster.due.first)
			serve(rounds, LIST_MEMBER(rounds->roster.due.first, struct member, in_queue));
		else if (!rounds->closing_files.size || rounds->owed_looks)
			sleep_until_needed(rounds, now_ns);
	}
	pthread_mutex_unlock(&rounds->lock);
	return 0;
}
