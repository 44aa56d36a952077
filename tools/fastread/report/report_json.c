#include "fastread/report/report_json.h"

#include "symbol/dso.h"

#define LIST_SPACING ((struct json_spacing){ "\n  ", ",\n  ", "" })
#define ROW_SPACING ((struct json_spacing){ "\n    ", ",\n    ", "" })

static void add_unresolved(struct json *json, const struct dso *const *dsos)
{
	struct json list = json_begin_array(json, "unresolved", LIST_SPACING);

	for (; *dsos; dsos++) {
		struct json item = json_begin_object(&list, NULL, JSON_ONE_LINE);

		json_u64(&item, "samples", (*dsos)->unresolved_samples);
		json_text(&item, "image", dso_label(*dsos));
		json_text(&item, "reason", dso_unresolved_reason(*dsos));
		json_end(&item);
	}
	json_end(&list);
}

static void add_row(struct json *list, const struct profile *profile, const struct sort_keys *keys,
		    const struct row *row)
{
	struct json item = json_begin_object(list, NULL, JSON_ONE_LINE);

	json_u64(&item, "samples", row->samples);
	json_u64(&item, "period", row->period);
	if (row->thread.command)
		json_text(&item, "comm", row->thread.command);
	if (keys->has[SORT_PID]) {
		json_i64(&item, "pid", (int32_t)row->thread.pid);
		json_text(&item, "process", row->thread.process);
	}
	if (keys->has[SORT_TID])
		json_i64(&item, "tid", (int32_t)row->thread.tid);
	if (keys->has[SORT_CPU])
		json_i64(&item, "cpu", (int32_t)row->thread.cpu);
	if (keys->has[SORT_DSO])
		json_text(&item, "dso", row->frame.dso);
	if (keys->has[SORT_SYM]) {
		json_text(&item, "sym", row->frame.symbol);
		json_text(&item, "mode", row_mode_name(row));
	}
	if (keys->has[SORT_SYM] && (profile->details & DETAIL_INLINED))
		json_bool(&item, "inlined", row->frame.is_inlined);
	if (keys->has[SORT_SRCLINE]) {
		json_text(&item, "file", row->frame.file);
		json_u64(&item, "line", row->frame.line);
	}
	json_end(&item);
}

/* Adds the event of the row `at`, with its rows. Returns the first row that it did not add. */
static size_t add_event(struct json *events, const struct profile *profile, const struct rows *rows, size_t at,
			struct printer *printer)
{
	const uint32_t index = rows->list[at].thread.event;
	struct json item = json_begin_object(events, NULL, JSON_ONE_LINE);

	json_u64(&item, "samples", profile->events[index].samples);
	json_u64(&item, "period", profile->events[index].period);
	json_text(&item, "name", profile->events[index].name);

	struct json list = json_begin_array(&item, "rows", ROW_SPACING);
	for (; at < rows->count && rows->list[at].thread.event == index && printer_drain(printer); at++)
		add_row(&list, profile, rows->keys, &rows->list[at]);
	json_end(&list);
	json_end(&item);
	return at;
}

void report_json_write(const struct profile *profile, const struct rows *rows, const struct dso *const *dsos,
		       const struct tally *total, struct printer *printer)
{
	struct json json = json_begin(&printer->out, JSON_ONE_LINE);

	tally_write_json(total, &json);
	json_u64(&json, "unknown_command", profile->unknown_command);
	json_u64(&json, "unknown_symbol", profile->unknown_symbol);
	json.spacing.next = ",\n";
	add_unresolved(&json, dsos);

	struct json events = json_begin_array(&json, "events", LIST_SPACING);
	for (size_t at = 0; at < rows->count && printer_drain(printer);)
		at = add_event(&events, profile, rows, at, printer);
	json_end(&events);
	json_end(&json);
	buf_append(&printer->out, "\n", 1);
}
