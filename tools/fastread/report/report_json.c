#include "fastread/report/report_json.h"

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

static void add_row(struct json *list, const struct profile *profile, const struct entry *row)
{
	const struct sort_keys *keys = &profile->keys;
	const struct row_key *key = row_key_of(row);
	struct json item = json_begin_object(list, NULL, JSON_ONE_LINE);

	json_u64(&item, "samples", row->samples);
	json_u64(&item, "period", row->period);
	if (key->command)
		json_text(&item, "comm", key->command);
	if (keys->has[SORT_PID]) {
		json_i64(&item, "pid", (int32_t)key->pid);
		json_text(&item, "process", key->process);
	}
	if (keys->has[SORT_TID])
		json_i64(&item, "tid", (int32_t)key->tid);
	if (keys->has[SORT_CPU])
		json_i64(&item, "cpu", (int32_t)key->cpu);
	if (keys->has[SORT_DSO])
		json_text(&item, "dso", key->dso);
	if (keys->has[SORT_SYM]) {
		json_text(&item, "sym", key->symbol);
		json_text(&item, "mode", row_mode_name(key));
	}
	if (keys->has[SORT_SYM] && profile->with_inlined)
		json_bool(&item, "inlined", key->is_inlined);
	if (keys->has[SORT_SRCLINE]) {
		json_text(&item, "file", key->file);
		json_u64(&item, "line", key->line);
	}
	json_end(&item);
}

/* Adds the event of rows[0], with its rows. Returns the first row that it did not add. */
static struct entry *const *add_event(struct json *events, const struct profile *profile, struct entry *const *rows,
				      struct printer *printer)
{
	const uint32_t index = row_key_of(*rows)->event;
	struct json item = json_begin_object(events, NULL, JSON_ONE_LINE);

	json_u64(&item, "samples", profile->events[index].samples);
	json_u64(&item, "period", profile->events[index].period);
	json_text(&item, "name", profile->events[index].name);

	struct json list = json_begin_array(&item, "rows", ROW_SPACING);
	for (; *rows && row_key_of(*rows)->event == index && printer_drain(printer); rows++)
		add_row(&list, profile, *rows);
	json_end(&list);
	json_end(&item);
	return rows;
}

void report_json_write(const struct profile *profile, struct entry *const *rows, const struct dso *const *dsos,
		       const struct tally *total, struct printer *printer)
{
	struct json json = json_begin(&printer->out, JSON_ONE_LINE);

	tally_write_json(total, &json);
	json_u64(&json, "unknown_command", profile->unknown_command);
	json_u64(&json, "unknown_symbol", profile->unknown_symbol);
	json.spacing.next = ",\n";
	add_unresolved(&json, dsos);

	struct json events = json_begin_array(&json, "events", LIST_SPACING);
	while (*rows && printer_drain(printer))
		rows = add_event(&events, profile, rows, printer);
	json_end(&events);
	json_end(&json);
	buf_append(&printer->out, "\n", 1);
}
