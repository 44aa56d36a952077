#include "symbol/jit/names.h"

#include "symbol/jit/listing.h"
#include "symbol/jit/plain_maps.h"
#include "task/binary_id.h"
#include "task/mapping_path.h"

#include <errno.h>
#include <stdlib.h>

#define LIVE_REREAD_NS (20 * NS_PER_MS)
#define SWEEP_NS (2 * NS_PER_S)
#define MIN_SWEEP_STEPS 64

struct jit_names {
	struct jit_context context;
	struct lives lives;
	struct plain_maps given;
	uint64_t held_bytes; /* of the data_info, when the origin was read from it */
	uint64_t edition;    /* a listing of an earlier one is read again */
	uint64_t created_ns; /* a time of day */
	uint64_t now_ns, swept_ns;
	uint64_t steps; /* records and queries since the last sweep */
};

int jit_names_create(struct jit_names **out, const char *symfs)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	(*out)->created_ns = clock_now_ns(CLOCK_REALTIME);
	(*out)->context.symfs = symfs;
	(*out)->lives.free_listing = listing_destroy;
	return 0;
}

int jit_names_add_store(struct jit_names *names, const char *folder)
{
	struct buf *stores = &names->context.sources.stores;

	buf_append(stores, folder, strlen(folder) + 1);
	names->edition++;
	return stores->failed ? -ENOMEM : 0;
}

void jit_names_destroy(struct jit_names *names)
{
	if (!names)
		return;
	lives_clear(&names->lives);
	plain_maps_free(&names->given);
	sources_free(&names->context.sources);
	exits_free(&names->context.exits);
	origin_free(&names->context.origin);
	free(names);
}

bool jit_names_has_failed(const struct jit_names *names)
{
	const struct jit_context *context = &names->context;

	return names->lives.failed || context->sources.failed || context->sources.used.failed ||
	       context->origin.path.failed;
}

/* Sources go one sweep after their processes, as the next child of the same parent may need them. */
static void sweep(struct jit_names *names, uint64_t oldest_part)
{
	sources_sweep(&names->context.sources);
	lives_sweep(&names->lives, names->now_ns, oldest_part);
	names->swept_ns = names->now_ns;
	names->steps = 0;
}

/* A sweep costs a step for each process, so it waits for as many. */
static void pass_time(struct jit_names *names, uint64_t time_ns)
{
	if (!names->context.start_ns)
		names->context.start_ns = time_ns;
	names->now_ns = max_u64(names->now_ns, time_ns);
	if (++names->steps > MIN_SWEEP_STEPS + names->lives.by_pid.count / 2 &&
	    names->now_ns - names->swept_ns > SWEEP_NS)
		sweep(names, 0);
}

void jit_names_forget(struct jit_names *names)
{
	lives_clear(&names->lives);
	names->context.start_ns = names->now_ns = 0;
}

void jit_names_begin(struct jit_names *names, const struct recording *recording)
{
	struct origin *origin = &names->context.origin;
	const uint64_t run_id = origin->run_id;
	const uint32_t sequence = origin->sequence;
	const uint64_t last_ns = origin->last_ns;

	origin_read(origin, recording);
	names->context.sources.packs = recording->first_pack;
	names->held_bytes = recording->info->held_bytes;
	names->edition++;
	/* Where files are missing, a pid may have changed hands unseen. perf numbers none, and announces tasks once. */
	if (origin->run_id != run_id ||
	    (origin->is_by_fastrec ? origin->sequence != sequence + 1 : origin->last_ns < last_ns)) {
		jit_names_forget(names);
	}
	sweep(names, origin->is_by_fastrec ? names->lives.part : 0);
	names->lives.part++;
}

void jit_names_learn(struct jit_names *names, const struct recording *recording, const struct data_record *record)
{
	/* A pipe's features may follow its first records. */
	if (names->held_bytes != recording->info->held_bytes) {
		names->held_bytes = recording->info->held_bytes;
		origin_read(&names->context.origin, recording);
	}
	pass_time(names, record->sample.time_ns);
	lives_learn(&names->lives, record);
}

/* How long after that time a pipe is live: its records are from after we began, so its maps may grow as we read. */
static uint64_t time_until_live(const struct jit_names *names, uint64_t time_ns)
{
	const struct jit_context *context = &names->context;

	if (context->origin.path.size || context->sources.packs)
		return TIME_NEVER;
	return sub_or_zero(names->created_ns, origin_latest_ns(&context->origin, time_ns));
}

static struct listing *listing_of(struct jit_names *names, uint32_t pid, uint64_t time_ns)
{
	struct life *life = lives_get(&names->lives, pid);

	if (!life)
		return NULL;
	life->active_ns = names->now_ns;

	struct listing *listing = life->listing;
	if (listing && listing->edition == names->edition && time_ns >= listing->first_ns &&
	    time_ns <= listing->last_ns)
		return listing;

	const uint64_t until_live_ns = time_until_live(names, time_ns);
	names->context.is_live = !until_live_ns;
	listing_destroy(listing);
	listing = life->listing = listing_create(&names->context, life, time_ns);
	if (!listing)
		return NULL;
	listing->edition = names->edition;
	if (until_live_ns != TIME_NEVER)
		listing->last_ns = min_u64(listing->last_ns, time_ns + max_u64(until_live_ns, LIVE_REREAD_NS));
	return listing;
}

/* perf looks in the map of the process that made the mapping, which may be an ancestor. */
static void note_given(struct jit_names *names, const struct life *life, const struct jit_query *query,
		       struct match match)
{
	for (; life; life = query->mapping->mapped_ns < life->fork_ns ? life->parent : NULL)
		plain_maps_add(&names->given, life->pid, match.code, match.name);
}

/* Asks the process, then its parent as of the fork, and so on. Returns why there is no name, if there is none. */
static enum jit_problem look_up(struct jit_names *names, struct listing *listing, const struct jit_query *query,
				struct jit_answer *out)
{
	const struct life *life = &listing->life;
	struct match later, unused;
	struct match match = listing_find(listing, query->address, query->time_ns, &later, &out->last_ns);
	enum jit_problem problem = listing_problem(listing);

	for (size_t i = 0; !match.code && i < LIFE_MAX_ANCESTORS && (listing = listing_parent(listing)); i++) {
		uint64_t last_ns = TIME_NEVER;

		match = listing_find(listing, query->address, listing->time_ns, &unused, &last_ns);
		if (problem == JIT_NO_MAP)
			problem = listing_problem(listing);
	}
	if (!match.code)
		match = later;
	if (!match.code || !match.name)
		return problem;
	if (names->context.sources.used.is_on)
		note_given(names, life, query, match);
	out->name = match.name;
	out->shown = &match.code->shown;
	out->start = match.code->start;
	return JIT_FINE;
}

bool jit_names_find(struct jit_names *names, const struct jit_query *query, struct jit_answer *out)
{
	const char *path = query->mapping->path;
	const bool is_anonymous = path_is_anonymous(path);
	const struct binary_id id = { query->mapping->file, query->mapping->has_build_id };
	struct build_id own;

	*out = (struct jit_answer){ .last_ns = TIME_NEVER };
	if (!is_anonymous && (!path_is_shared_memory(path) || binary_id_own_build_id(&id, &own)))
		return false;
	pass_time(names, query->time_ns);

	struct listing *listing = listing_of(names, query->pid, query->time_ns);
	if (!listing)
		return is_anonymous;
	out->last_ns = listing->last_ns;

	const enum jit_problem problem = look_up(names, listing, query, out);
	const bool is_not_packed = names->context.sources.packs && (problem == JIT_NO_MAP || problem == JIT_NOT_STORED);
	out->problem = jit_problem_text(is_not_packed ? JIT_NOT_PACKED : problem);
	out->is_refused = jit_problem_is_limit(problem);
	return is_anonymous || out->name || (path_is_memfd(path) && (problem == JIT_FINE || out->is_refused));
}

void jit_names_remember_use(struct jit_names *names)
{
	names->context.sources.used.is_on = true;
}

int jit_names_list_used(struct jit_names *names, jit_item_visitor *visit, void *context)
{
	return used_list(&names->context.sources.used, visit, context);
}

int jit_names_list_perf_maps(struct jit_names *names, jit_item_visitor *visit, void *context)
{
	return plain_maps_list(&names->given, visit, context);
}
