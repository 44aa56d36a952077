#include "fastread/report/report_json.h"

#include "fastread/report/preface.h"

#define LIST_SPACING ((struct json_spacing){ "\n  ", ",\n  ", "" })
#define ROW_SPACING ((struct json_spacing){ "\n    ", ",\n    ", "" })
#define DECIMALS 6

static void add_weight(struct json *item, struct weight weight)
{
	json_u64(item, "samples", weight.samples);
	json_u64(item, "period", weight.period);
}

static void add_symbol(struct json *item, const struct profile_frame *frame, bool tells_inlining)
{
	json_text(item, "sym", frame->symbol);
	json_text(item, "mode", mode_name(frame));
	if (tells_inlining)
		json_bool(item, "inlined", frame->is_inlined);
}

static void add_keys(struct json *item, const struct sort_keys *keys, const struct row *row, bool tells_inlining)
{
	if (row->thread.command)
		json_text(item, "comm", row->thread.command);
	if (keys->has[SORT_PID]) {
		json_i64(item, "pid", (int32_t)row->thread.pid);
		json_text(item, "process", row->thread.process);
	}
	if (keys->has[SORT_TID])
		json_i64(item, "tid", (int32_t)row->thread.tid);
	if (keys->has[SORT_CPU])
		json_i64(item, "cpu", (int32_t)row->thread.cpu);
	if (keys->has[SORT_CGROUP])
		json_text(item, "cgroup", row->thread.cgroup);
	if (keys->has[SORT_DSO])
		json_text(item, "dso", row->frame.dso);
	if (keys->has[SORT_SYM])
		add_symbol(item, &row->frame, tells_inlining);
	if (keys->has[SORT_SRCLINE]) {
		json_text(item, "file", row->frame.file);
		json_u64(item, "line", row->frame.line);
	}
}

static struct json begin_event(struct json *parent, const char *key, const struct profile_event *event)
{
	struct json item = json_begin_object(parent, key, JSON_ONE_LINE);

	add_weight(&item, (struct weight){ event->samples, event->period });
	json_text(&item, "name", event->name);
	json_text(&item, "unit", event->counts_ns ? "ns" : "count");
	json_bool(&item, "is_wait", event->is_wait);
	return item;
}

static void end_all(struct json *json, struct json *events)
{
	json_end(events);
	json_end(json);
	buf_append(json->out, "\n", 1);
}

static void add_row(struct json *list, const struct profile *profile, const struct grouping *grouping,
		    const struct row *row)
{
	struct json item = json_begin_object(list, NULL, JSON_ONE_LINE);

	add_weight(&item, row->self);
	if (grouping->with_children) {
		json_u64(&item, "children_samples", row->total.samples);
		json_u64(&item, "children_period", row->total.period);
	}
	add_keys(&item, &grouping->keys, row, profile->details & DETAIL_INLINED);
	json_end(&item);
}

void report_json_write_rows(const struct collector *collector, const struct rows *rows, size_t limit)
{
	struct printer *printer = collector->failures.printer;
	const struct profile *profile = &collector->profile;
	struct json json = json_begin(&printer->out, JSON_ONE_LINE);

	preface_write_json(collector, &json);

	struct json events = json_begin_array(&json, "events", LIST_SPACING);
	for (size_t at = 0, end; at < rows->count && printer_drain(printer); at = end) {
		struct json event = begin_event(&events, NULL, &profile->events[rows->list[at].thread.event]);

		end = rows_end_of_event(rows, at);
		json_u64(&event, "omitted_rows", sub_or_zero(end - at, limit));

		struct json list = json_begin_array(&event, "rows", ROW_SPACING);
		for (size_t i = at; i < end && i - at < limit && printer_drain(printer); i++)
			add_row(&list, profile, rows->grouping, &rows->list[i]);
		json_end(&list);
		json_end(&event);
	}
	end_all(&json, &events);
}

static void add_node(struct json *list, const struct profile *profile, const struct call_tree *tree,
		     const struct call_node *node)
{
	struct profile_frame frame = *profile_frame(profile, node->depth ? node->frame : tree->function->frame);
	struct json item = json_begin_object(list, NULL, JSON_ONE_LINE);

	if (!node->depth)
		frame.symbol = buf_text(&tree->function->name);
	json_u64(&item, "depth", node->depth);
	json_u64(&item, "children_samples", node->total.samples);
	json_u64(&item, "children_period", node->total.period);
	if (!node->depth || tree->direction == DIRECTION_CALLEES)
		add_weight(&item, node->self);
	add_symbol(&item, &frame, profile->details & DETAIL_INLINED);
	if (frame.is_cut)
		json_bool(&item, "cut", true);
	else if (!frame.symbol)
		json_text(&item, "dso", frame.dso);
	json_end(&item);
}

/* Adds the nodes from *at on that are of the event. */
static void add_tree(struct json *parent, const struct collector *collector, const struct call_tree *tree,
		     uint32_t event, size_t *at)
{
	const bool has_root = *at < tree->count && call_tree_listed(tree, *at)->event == event;
	struct json item =
		json_begin_object(parent, tree->direction == DIRECTION_CALLERS ? "callers" : "callees", JSON_ONE_LINE);

	json_u64(&item, "omitted_rows", has_root ? call_tree_listed(tree, *at)->omitted : 0);

	struct json list = json_begin_array(&item, "rows", ROW_SPACING);
	for (; *at < tree->count && call_tree_listed(tree, *at)->event == event &&
	       printer_drain(collector->failures.printer);
	     ++*at)
		add_node(&list, &collector->profile, tree, call_tree_listed(tree, *at));
	json_end(&list);
	json_end(&item);
}

void report_json_write_trees(const struct collector *collector, const struct call_tree *trees, size_t count)
{
	const struct profile *profile = &collector->profile;
	struct json json = json_begin(&collector->failures.printer->out, JSON_ONE_LINE);
	size_t places[] = { [DIRECTION_CALLERS] = 0, [DIRECTION_CALLEES] = 0 };

	preface_write_json(collector, &json);

	struct json events = json_begin_array(&json, "events", LIST_SPACING);
	for (uint32_t number = 0; number < profile->event_count; number++) {
		if (!profile->events[number].samples)
			continue;

		struct json event = begin_event(&events, NULL, &profile->events[number]);
		for (size_t i = 0; i < count; i++)
			add_tree(&event, collector, &trees[i], number, &places[trees[i].direction]);
		json_end(&event);
	}
	end_all(&json, &events);
}

static const char *const side_keys[] = { [SIDE_A] = "a", [SIDE_B] = "b" };

static const struct profile_event *event_of(const struct profile *profile, const struct pair *pair, enum side side)
{
	return &profile->events[side == SIDE_A ? pair->a : pair->b];
}

static void add_change(struct json *list, const struct profile *profile, const struct changes *changes,
		       const struct change *change)
{
	const struct pair *pair = &changes->pairs.list[change->row.thread.event];
	struct json item = json_begin_object(list, NULL, JSON_ONE_LINE);

	json_double(&item, "change", change_of(change), DECIMALS);
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		struct json part = json_begin_object(&item, side_keys[side], JSON_ONE_LINE);

		add_weight(&part, change->weights[side]);
		json_double(&part, "share", weight_share(change->weights[side], event_of(profile, pair, side)),
			    DECIMALS);
		json_double(&part, "value", change->values[side], DECIMALS);
		json_end(&part);
	}
	add_keys(&item, &changes->rows->grouping->keys, &change->row, false);
	json_end(&item);
}

static struct json begin_pair(struct json *events, const struct profile *profile, const struct changes *changes,
			      const struct pair *pair)
{
	static const char *const bases[] = {
		[BASIS_PER_SECOND] = "per_second", [BASIS_TOTAL] = "total", [BASIS_SHARE] = "share"
	};
	struct json item = json_begin_object(events, NULL, JSON_ONE_LINE);

	json_text(&item, "basis", bases[pair->basis]);
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		struct json part = begin_event(&item, side_keys[side], event_of(profile, pair, side));

		json_double(&part, "value", changes_total(changes, profile, pair, side), DECIMALS);
		json_end(&part);
	}
	return item;
}

void report_json_write_changes(const struct collector *collector, const struct changes *changes, size_t limit)
{
	struct printer *printer = collector->failures.printer;
	const struct profile *profile = &collector->profile;
	struct json json = json_begin(&printer->out, (struct json_spacing){ "", ",\n", "" });

	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		struct json item = json_begin_object(&json, side_keys[side], JSON_ONE_LINE);

		preface_write_side_json(collector, side == SIDE_A, &item);
		json_end(&item);
	}

	struct json events = json_begin_array(&json, "events", LIST_SPACING);
	for (size_t at = 0, end; at < changes->count && printer_drain(printer); at = end) {
		struct json pair =
			begin_pair(&events, profile, changes, &changes->pairs.list[changes->list[at].row.thread.event]);

		end = changes_end_of_pair(changes, at);
		json_u64(&pair, "omitted_rows", sub_or_zero(end - at, limit));

		struct json list = json_begin_array(&pair, "rows", ROW_SPACING);
		for (size_t i = at; i < end && i - at < limit && printer_drain(printer); i++)
			add_change(&list, profile, changes, &changes->list[i]);
		json_end(&list);
		json_end(&pair);
	}
	end_all(&json, &events);
}
