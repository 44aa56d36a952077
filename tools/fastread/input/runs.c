#include "fastread/input/runs.h"

#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/input/outline.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <xxhash.h>

#define BOOT_TIME_UNIT_NS (30 * NS_PER_S) /* more than the wall clock is corrected by between two files */

static struct run_part *parts_of(const struct runs *runs, size_t *count)
{
	*count = runs->parts.size / sizeof(struct run_part);
	return (struct run_part *)(void *)runs->parts.data;
}

void runs_free(struct runs *runs)
{
	buf_free(&runs->parts);
	tdestroy(runs->tree, free);
	map64_free(&runs->by_id);
}

static uint64_t hash_of(const struct buf *bytes, uint64_t seed)
{
	return XXH3_64bits_withSeed(buf_text(bytes), bytes->size, seed);
}

/*
 * A note of version 1 has no id. The kernel never repeats an event's id, until it boots again; so the files of one run
 * are those with the same event ids, command line and time of boot.
 */
static uint64_t derive_run_id(const struct runs *runs, const struct data_info *info)
{
	const struct wall_clock clock = wall_clock_of(info);
	uint64_t id = hash_of(&info->features[FEATURE_HOSTNAME], hash_of(&info->features[FEATURE_CMDLINE], 0));

	for (uint32_t i = 0; i < info->event_count; i++)
		id = hash_of(&info->events[i]->stored_ids, id);
	if (clock.offset_ns <= clock.opened_ns)
		id += clock.offset_ns / BOOT_TIME_UNIT_NS;
	if (map64_find(&runs->by_id, id - 1))
		return id - 1;
	return map64_find(&runs->by_id, id + 1) ? id + 1 : id;
}

bool runs_identify(const struct runs *runs, const char *name, const struct data_info *info, struct run_part *out)
{
	const struct file_note *note = &info->note;
	const bool is_old = note->version == 1 && info->has_note && !(note->run_flags & RUN_UNPACKED);

	if (!note->run_id && !is_old)
		return false;
	*out = (struct run_part){
		.name = name,
		.run_id = is_old ? derive_run_id(runs, info) : note->run_id,
		.first = note->sequence,
		.last = min_u64((uint64_t)note->sequence + note->further_files, UINT32_MAX),
		.missing_files = note->missing_files,
		.samples = note->counts.samples,
		.first_ns = note->first_ns,
		.is_followed = !is_old && (note->flags & FILE_NOTE_CLOSED) && !(note->run_flags & RUN_ENDS_HERE),
	};
	return true;
}

/* Parts that overlap are equal. */
static int compare_parts(const void *left, const void *right)
{
	const struct run_part *a = left, *b = right;

	if (a->run_id != b->run_id)
		return compare_numbers(a->run_id, b->run_id);
	return (a->first > b->last) - (a->last < b->first);
}

const struct run_part *runs_find_overlap(const struct runs *runs, const struct run_part *part)
{
	struct run_part *const *found = tfind(part, &runs->tree, compare_parts);

	return found ? *found : NULL;
}

bool run_part_holds(const struct run_part *whole, const struct run_part *part)
{
	if (part->first < whole->first || part->last > whole->last || part->samples > whole->samples ||
	    (part->first_ns && part->first_ns < whole->first_ns))
		return false;
	/* The note does not say which files are the missing ones. */
	return !whole->missing_files ||
	       (part->first == whole->first && part->last == whole->last && part->samples == whole->samples);
}

void runs_add(struct runs *runs, const struct run_part *part)
{
	struct run_part *copy = malloc(sizeof(*copy));

	if (!copy || !tsearch(memcpy(copy, part, sizeof(*part)), &runs->tree, compare_parts)) {
		free(copy);
		runs->failed = true;
	}
	buf_append(&runs->parts, part, sizeof(*part));
	runs->failed |= !map64_insert(&runs->by_id, part->run_id) || runs->parts.failed;
}

void runs_finish(struct runs *runs, struct read_stats *total, struct printer *printer)
{
	size_t count;
	struct run_part *parts = parts_of(runs, &count);

	if (count)
		qsort(parts, count, sizeof(*parts), compare_parts);
	for (size_t i = 0; i < count; i++) {
		const struct run_part *part = &parts[i];

		if (i + 1 == count || parts[i + 1].run_id != part->run_id)
			total->continued_runs += part->is_followed && !part->hides_end;
		if (!i || parts[i - 1].run_id != part->run_id) {
			total->earlier_files += part->hides_start ? 0 : part->first;
			continue;
		}

		const uint64_t missing = sub_or_zero(part->first, parts[i - 1].last + 1);
		total->missing_files += missing;
		if (missing)
			printer_warn(printer, "%" PRIu64 " file%s of the run %s missing between %s and %s; name %s too",
				     missing, plural(missing), missing == 1 ? "is" : "are", parts[i - 1].name,
				     part->name, missing == 1 ? "it" : "them");
	}
}

bool runs_join(const struct runs *runs, struct run_part *out)
{
	size_t count;
	const struct run_part *parts = parts_of(runs, &count);

	if (!count || runs->by_id.count != 1)
		return false;
	*out = parts[0];
	out->last = parts[count - 1].last;
	out->is_followed = parts[count - 1].is_followed;
	return true;
}
