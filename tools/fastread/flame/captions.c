#include "fastread/flame/captions.h"

#include "base/text/units.h"
#include "fastread/input/dates.h"

#include <inttypes.h>

/* Without its folders, which would tell others of this machine. */
static void add_input(struct buf *out, const char *path)
{
	size_t end = strlen(path), start;

	while (end > 1 && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (strcmp(path, "-") == 0)
		buf_printf(out, "standard input");
	else
		buf_append(out, path + start, end - start);
}

static void add_filter(struct buf *out, const char *name, const struct words *values)
{
	for (size_t i = 0; i < values->count; i++)
		buf_printf(out, ", %s%s%s", i ? "" : name, i ? "" : " ", values->list[i]);
}

static void add_selection(struct buf *out, const struct selection *selection, uint64_t files)
{
	const char *first = selection->inputs.list[0];
	const bool has_no_name = !first[strspn(first, "./")];

	if (selection->inputs.count > 1 || (selection->is_default && files > 1) || has_no_name)
		buf_printf(out, "%" PRIu64 " file%s", files, plural(files));
	else
		add_input(out, first);
	if (selection->since)
		buf_printf(out, ", since %s", selection->since);
	if (selection->until)
		buf_printf(out, ", until %s", selection->until);
	add_filter(out, "pid", &selection->pids);
	add_filter(out, "tid", &selection->tids);
	add_filter(out, "comm", &selection->comms);
	add_filter(out, "cgroup", &selection->cgroups);
	add_filter(out, "CPU", &selection->cpus);
}

static void add_losses(struct buf *out, const char *subject, const struct read_stats *total)
{
	if (read_stats_has_loss(total) || read_stats_has_holes(total)) {
		buf_printf(out, "%s%s lost ", out->size ? " " : "", subject);
		read_stats_describe_lack(total, out);
		buf_printf(out, ".");
	}
	if (total->counts.throttled)
		buf_printf(out, "%s%s was throttled %" PRIu64 " time%s, so busy stretches have too few samples.",
			   out->size ? " " : "", subject, total->counts.throttled, plural(total->counts.throttled));
}

/* Returns the text, or NULL if there are no dates. */
static const char *add_dates(struct buf *out, const struct profile *profile, enum side side)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0;

	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (event->first_ns && event->is_baseline == (side == SIDE_A)) {
			first_ns = min_u64(first_ns, event->first_ns);
			last_ns = max_u64(last_ns, event->last_ns);
		}
	}
	if (profile->lacks_dates || !last_ns)
		return NULL;
	date_format_span(out, first_ns, last_ns, 0);
	return buf_text(out);
}

static bool has_callers(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = profile_stack(profile, i);

		if (stack->caller != NO_CALLER && !profile_frame(profile, stack->frame)->is_inlined)
			return true;
	}
	return false;
}

bool captions_write(struct captions *captions, const struct read_options *options, const struct collector *collector,
		    struct flame_config *config)
{
	const struct read_stats *a = &collector->baseline.coverage.total, *b = &collector->stream.coverage.total;
	const bool is_diff = options->baseline.inputs.count;

	add_selection(&captions->sides[SIDE_B], &options->selection, b->files);
	if (is_diff) {
		add_selection(&captions->sides[SIDE_A], &options->baseline, a->files);
		config->sides[SIDE_A] = buf_text(&captions->sides[SIDE_A]);
		config->sides[SIDE_B] = buf_text(&captions->sides[SIDE_B]);
		buf_printf(&captions->title, "%s → ", config->sides[SIDE_A]);
		add_losses(&captions->losses, "A", a);
	}
	buf_printf(&captions->title, "%s", buf_text(&captions->sides[SIDE_B]));
	add_losses(&captions->losses, is_diff ? "B" : "The recording", b);
	for (enum side side = SIDE_A; side <= SIDE_B; side++)
		config->dates[side] = add_dates(&captions->dates[side], &collector->profile, side);
	config->title = options->title ? options->title : buf_text(&captions->title);
	config->losses = captions->losses.size ? buf_text(&captions->losses) : NULL;
	if (!has_callers(&collector->profile))
		config->advice = "no sample has callers, so the graph is flat; record with -g or --call-graph dwarf";
	return !captions->title.failed && !captions->sides[SIDE_A].failed && !captions->sides[SIDE_B].failed &&
	       !captions->dates[SIDE_A].failed && !captions->dates[SIDE_B].failed && !captions->losses.failed;
}

void captions_free(struct captions *captions)
{
	buf_free(&captions->title);
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		buf_free(&captions->sides[side]);
		buf_free(&captions->dates[side]);
	}
	buf_free(&captions->losses);
}
