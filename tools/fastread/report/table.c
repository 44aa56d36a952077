/*
 * A profile's rows, as a table for people and as JSON.
 */
#include "fastread/report/profile.h"

#include "base/text/escape.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LISTED_IMAGES 8
#define MAX_COLUMN_WIDTH 40
#define UNKNOWN "[unknown]"

static const struct row_key *key_of(const struct entry *row)
{
	return (const void *)row->key;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

/* By event, then the heaviest first; the rest only makes the order the same in every run. */
static int compare_rows(const void *left, const void *right)
{
	const struct entry *a = *(const struct entry *const *)left, *b = *(const struct entry *const *)right;
	const struct row_key *x = key_of(a), *y = key_of(b);
	int order = compare_numbers(x->event, y->event);

	order = order ? order : compare_numbers(b->period, a->period);
	order = order ? order : compare_numbers(b->samples, a->samples);
	order = order ? order : compare_names(x->command, y->command);
	order = order ? order : compare_names(x->process, y->process);
	order = order ? order : compare_names(x->image, y->image);
	order = order ? order : compare_names(x->symbol, y->symbol);
	order = order ? order : compare_numbers((uint64_t)x->pid << 32 | x->tid, (uint64_t)y->pid << 32 | y->tid);
	return order ? order : compare_numbers((uint64_t)x->cpu << 32 | x->mode, (uint64_t)y->cpu << 32 | y->mode);
}

static const struct {
	char mark;
	const char *name;
} modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	{ '?', "unknown" },	 { 'k', "kernel" },	{ '.', "user" },    { 'H', "hypervisor" },
	{ 'g', "guest-kernel" }, { 'u', "guest-user" }, { '?', "unknown" }, { '?', "unknown" },
};

static void write_cell(const struct row_key *key, enum sort_key column, struct buf *out)
{
	if (column == SORT_PID || column == SORT_TID)
		buf_printf(out, "%" PRId32 ":", (int32_t)(column == SORT_PID ? key->pid : key->tid));
	if (column == SORT_SYM) {
		buf_printf(out, "[%c] ", modes[key->mode].mark);
		escape_terminal(out, key->symbol ? key->symbol : UNKNOWN);
	} else if (column == SORT_CPU) {
		buf_printf(out, "%" PRId32, (int32_t)key->cpu);
	} else if (column == SORT_DSO) {
		escape_terminal(out, key->image);
	} else {
		escape_terminal(out, column == SORT_PID ? key->process : key->command);
	}
}

static size_t characters_from(const struct buf *text, size_t start)
{
	size_t count = 0;

	for (size_t i = start; i < text->size; i++)
		count += (text->data[i] & 0xc0) != 0x80;
	return count;
}

/* The headings if key is NULL. */
static void write_cells(const struct sort_keys *keys, const struct row_key *key, const size_t *widths, struct buf *out)
{
	static const char *const headings[SORT_KEY_COUNT] = {
		"Command", "Process", "Thread", "CPU", "Image", "Symbol"
	};

	for (size_t i = 0; i < keys->count; i++) {
		buf_printf(out, "  ");

		const size_t start = out->size;
		if (key)
			write_cell(key, keys->list[i], out);
		else
			buf_printf(out, "%s", headings[keys->list[i]]);
		if (i + 1 < keys->count)
			buf_printf(out, "%*s", (int)sub_or_zero(widths[i], characters_from(out, start)), "");
	}
	buf_printf(out, "\n");
}

static void measure_columns(const struct sort_keys *keys, struct entry *const *rows, size_t *widths,
			    struct buf *scratch)
{
	const size_t start = scratch->size;

	for (size_t i = 0; i + 1 < keys->count; i++) {
		widths[i] = strlen("Command");
		for (struct entry *const *row = rows; *row; row++) {
			write_cell(key_of(*row), keys->list[i], scratch);
			widths[i] = clamp_u64(characters_from(scratch, start), widths[i], MAX_COLUMN_WIDTH);
			buf_truncate(scratch, start);
		}
	}
}

static const char *problem_of(const struct image *image)
{
	return image->problem ? image->problem : "no symbol covers the address";
}

static const char *label_of(const struct image *image)
{
	return image->kind == IMAGE_FILE ? image->path : image->name;
}

static void write_unresolved(const struct profile *profile, const struct image *const *images, struct buf *out)
{
	size_t i;

	buf_printf(out, "# Unresolved: %" PRIu64 " without a command, %" PRIu64 " without a symbol\n",
		   profile->unknown_command, profile->unknown_symbol);
	for (i = 0; images[i] && i < MAX_LISTED_IMAGES; i++) {
		buf_printf(out, "#   %" PRIu64 " in ", images[i]->unresolved_samples);
		escape_terminal(out, label_of(images[i]));
		buf_printf(out, ": %s\n", problem_of(images[i]));
	}
	if (images[i])
		buf_printf(out, "#   and in other images, which --json lists\n");
}

static void write_summary(const struct tally *total, struct buf *out)
{
	buf_printf(out, "# Samples: %" PRIu64 " in %.3f s\n# Lost: ", total->counts.samples,
		   (double)(total->last_sample_ns - total->first_sample_ns) / NS_PER_S);
	tally_describe_lack(total, out);
	buf_printf(out, "\n# Throttled: %" PRIu64 " time%s%s\n", total->counts.throttled,
		   plural(total->counts.throttled),
		   total->counts.throttled ? ", so busy stretches have too few samples" : "");
	if (total->unfinished_files)
		buf_printf(out, "# Unfinished: %" PRIu64 " file%s, read up to the last checkpoint\n",
			   total->unfinished_files, plural(total->unfinished_files));
	if (total->repeated_files)
		buf_printf(out, "# Repeated: %" PRIu64 " file%s, left out\n", total->repeated_files,
			   plural(total->repeated_files));
	tally_describe_extent(total, "# Inputs: ", "\n", out);
}

struct total {
	uint64_t samples, period;
};

/* Of the event of the first row, whose other rows follow it. */
static struct total total_from(struct entry *const *rows)
{
	struct total total = { 0 };

	for (size_t i = 0; rows[i] && key_of(rows[i])->event == key_of(rows[0])->event; i++) {
		total.samples += rows[i]->samples;
		total.period += rows[i]->period;
	}
	return total;
}

static void write_rows(const struct profile *profile, struct entry *const *rows, struct console *console)
{
	struct buf *out = &console->out;
	struct total total = { 0 };
	size_t widths[SORT_KEY_COUNT] = { 0 };

	measure_columns(&profile->keys, rows, widths, out);
	for (size_t i = 0; rows[i] && console_drain(console); i++) {
		const struct row_key *key = key_of(rows[i]);

		if (!i || key->event != key_of(rows[i - 1])->event) {
			total = total_from(rows + i);
			buf_printf(out, "\n# Event: ");
			escape_terminal(out, profile->stream->events.all[key->event]->name);
			buf_printf(out, ", %" PRIu64 " sample%s\n#  Share    Samples", total.samples,
				   plural(total.samples));
			write_cells(&profile->keys, NULL, widths, out);
		}

		const double share = total.period ? (double)rows[i]->period / (double)total.period
						  : (double)rows[i]->samples / (double)total.samples;
		buf_printf(out, "%7.2f%% %10" PRIu64, 100 * share, rows[i]->samples);
		write_cells(&profile->keys, key, widths, out);
	}
}

static void write_table(const struct profile *profile, struct entry *const *rows, const struct image *const *images,
			struct console *console)
{
	write_summary(&profile->stream->total, &console->out);
	write_unresolved(profile, images, &console->out);
	write_rows(profile, rows, console);
}

static void write_member(const char *key, const char *text, struct buf *out)
{
	buf_printf(out, ", \"%s\": %s", key, text ? "" : "null");
	if (text)
		escape_json(out, text);
}

static void write_json_row(const struct sort_keys *keys, const struct entry *row, struct buf *out)
{
	const struct row_key *key = key_of(row);

	buf_printf(out, "{\"samples\": %" PRIu64 ", \"period\": %" PRIu64, row->samples, row->period);
	if (key->command)
		write_member("comm", key->command, out);
	if (keys->has[SORT_PID]) {
		buf_printf(out, ", \"pid\": %" PRId32, (int32_t)key->pid);
		write_member("process", key->process, out);
	}
	if (keys->has[SORT_TID])
		buf_printf(out, ", \"tid\": %" PRId32, (int32_t)key->tid);
	if (keys->has[SORT_CPU])
		buf_printf(out, ", \"cpu\": %" PRId32, (int32_t)key->cpu);
	if (keys->has[SORT_DSO])
		write_member("dso", key->image, out);
	if (keys->has[SORT_SYM]) {
		write_member("sym", key->symbol, out);
		write_member("mode", modes[key->mode].name, out);
	}
	buf_printf(out, "}");
}

static void write_json(const struct profile *profile, struct entry *const *rows, const struct image *const *images,
		       struct console *console)
{
	struct buf *out = &console->out;

	buf_printf(out, "{");
	tally_write_json(&profile->stream->total, out);
	buf_printf(out, ", \"unknown_command\": %" PRIu64 ", \"unknown_symbol\": %" PRIu64 ",\n\"unresolved\": [",
		   profile->unknown_command, profile->unknown_symbol);
	for (size_t i = 0; images[i]; i++) {
		buf_printf(out, "%s\n  {\"samples\": %" PRIu64, i ? "," : "", images[i]->unresolved_samples);
		write_member("image", label_of(images[i]), out);
		write_member("reason", problem_of(images[i]), out);
		buf_printf(out, "}");
	}
	buf_printf(out, "],\n\"events\": [");
	for (size_t i = 0; rows[i] && console_drain(console); i++) {
		const uint32_t event = key_of(rows[i])->event;

		if (i && event == key_of(rows[i - 1])->event) {
			buf_printf(out, ",");
		} else {
			const struct total total = total_from(rows + i);

			buf_printf(out, "%s\n  {\"samples\": %" PRIu64 ", \"period\": %" PRIu64, i ? "]}," : "",
				   total.samples, total.period);
			write_member("name", profile->stream->events.all[event]->name, out);
			buf_printf(out, ", \"rows\": [");
		}
		buf_printf(out, "\n    ");
		write_json_row(&profile->keys, rows[i], out);
	}
	buf_printf(out, "%s]}\n", rows[0] ? "]}" : "");
}

void profile_write_rows(struct profile *profile, bool as_json, struct console *console)
{
	struct entry **rows = dictionary_sorted(&profile->rows, compare_rows);
	const struct image **images = profile_unresolved_images(profile);

	if (!rows || !images)
		console_no_memory(console);
	else if (as_json)
		write_json(profile, rows, images, console);
	else
		write_table(profile, rows, images, console);
	free(rows);
	free(images);
}
