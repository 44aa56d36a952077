#include "fastread/input/coverage.h"

#include "base/text/units.h"
#include "fastread/input/dates.h"
#include "io/read/errors.h"

#include <errno.h>
#include <inttypes.h>

void coverage_free(struct coverage *coverage)
{
	runs_free(&coverage->runs);
	duplicates_free(&coverage->duplicates);
}

static void report_repeat(const char *name, const char *original, bool is_whole_repeat, struct failures *failures)
{
	struct error err;

	if (is_whole_repeat) {
		printer_warn(failures->printer, "%s repeats what was read from %s, and is left out", name, original);
		return;
	}
	error_set(&err, -EINVAL, "%s has some of the same files of a run as %s, and is left out; name only one of them",
		  name, original);
	failures_add(failures, &err);
}

enum admission coverage_admit(struct coverage *coverage, const struct inputs *inputs, struct failures *failures)
{
	const struct recording *recording = &inputs->current;
	const struct run_part *overlap = NULL;
	const char *original = NULL;
	struct run_part part = { 0 };

	if (runs_identify(&coverage->runs, recording->name, recording->info, &part))
		overlap = runs_find_overlap(&coverage->runs, &part);
	else if (duplicates_add(&coverage->duplicates, recording, recording->path == inputs->file_path, &original) < 0)
		failures_no_memory(failures);
	if (overlap || original) {
		coverage->total.repeated_files++;
		report_repeat(recording->name, overlap ? overlap->name : original,
			      !overlap || run_part_holds(overlap, &part), failures);
		return ADMISSION_LEFT_OUT;
	}
	if (part.run_id == coverage->previous.run_id && part.first == coverage->previous.last + 1)
		return ADMISSION_CONTINUES;
	/* The files that perf rotates have no run id, and are taken to follow each other. */
	if (!part.run_id && !coverage->previous.run_id)
		return ADMISSION_CONTINUES;
	coverage->lacks_start = part.first > 0;
	return ADMISSION_AFTER_BREAK;
}

/* A sample whose header is damaged can pass for a record of another type. */
static void compare_with_note(const struct read_stats *file, const struct recording *recording,
			      struct failures *failures)
{
	const struct data_info *info = recording->info;
	const bool is_whole = info->layout != DATA_LAYOUT_PIPE || (info->note.flags & FILE_NOTE_CLOSED);
	struct error err;

	if (!info->has_note || !is_whole || failures->in_current_input ||
	    file->counts.samples == info->note.counts.samples)
		return;
	read_error_damaged(&err, recording->name, info->note_offset,
			   "the recorder noted %" PRIu64 " samples, and there are %" PRIu64, info->note.counts.samples,
			   file->counts.samples);
	failures_add(failures, &err);
}

static void warn_of_holes(const struct read_stats *file, const struct recording *recording,
			  const struct failures *failures)
{
	const uint32_t cut_before = recording->info->note.cut_files;

	if (file->cut_files > cut_before && !failures->in_current_input)
		printer_warn(failures->printer,
			     "%s is cut short: the stream ends before its recorder had finished, so its last records "
			     "are missing",
			     recording->name);
	if (cut_before)
		printer_warn(failures->printer, "%s was unpacked from %" PRIu32 " input%s cut short or damaged",
			     recording->name, cut_before, cut_before == 1 ? " that was" : "s that were");
	if (file->missing_files)
		printer_warn(failures->printer, "%s was unpacked with %" PRIu64 " file%s of the run missing",
			     recording->name, file->missing_files, plural(file->missing_files));
}

/* Clocks start again at a boot, and two files' dates are a little out of step, so it takes both to show an overlap. */
static void add_times(struct coverage *coverage, struct wall_clock clock)
{
	const struct read_stats *file = &coverage->file;
	const uint64_t first_ns = file->first_sample_ns + clock.offset_ns;

	coverage->overlapping_files += file->oldest_ns && file->oldest_ns < coverage->total.newest_ns &&
				       (!clock.has_dates || coverage->lacks_dates ||
					file->oldest_ns + clock.offset_ns < coverage->newest_date_ns);
	if (file->newest_ns) {
		coverage->lacks_dates |= !clock.has_dates;
		coverage->newest_date_ns = max_u64(coverage->newest_date_ns, file->newest_ns + clock.offset_ns);
	}
	if (file->first_sample_ns) {
		coverage->first_date_ns = earlier_ns(coverage->first_date_ns, first_ns);
		coverage->last_date_ns = max_u64(coverage->last_date_ns, file->last_sample_ns + clock.offset_ns);
	}
}

void coverage_end_input(struct coverage *coverage, const struct inputs *inputs, const struct read_stats *selected,
			bool has_stopped, struct failures *failures)
{
	const struct recording *recording = &inputs->current;
	const uint64_t recorded_lost_samples = coverage->file.counts.lost_samples;
	struct runs *runs = &coverage->runs;
	struct run_part part = { 0 };

	if (has_stopped)
		coverage->file.counts.samples = recording->info->note.counts.samples;
	compare_with_note(&coverage->file, recording, failures);
	read_stats_finish_file(&coverage->file, recording->info, failures->in_current_input);
	if (selected)
		read_stats_narrow(&coverage->file, selected, recorded_lost_samples);
	warn_of_holes(&coverage->file, recording, failures);
	if (runs_identify(runs, recording->name, recording->info, &part) && !runs_find_overlap(runs, &part)) {
		part.hides_start = inputs->source.hides_start;
		part.hides_end = inputs->source.hides_end;
		runs_add(runs, &part);
	}
	coverage->previous = failures->in_current_input ? (struct run_part){ 0 } : part;
	if (runs->failed)
		failures_no_memory(failures);
	add_times(coverage, wall_clock_of(recording->info));
	read_stats_add(&coverage->total, &coverage->file);
}

void coverage_finish(struct coverage *coverage, bool warns_of_extent, struct printer *printer)
{
	const struct read_stats *total = &coverage->total;
	struct buf extent = { 0 };

	runs_finish(&coverage->runs, &coverage->total, printer);
	if (total->expired_samples)
		printer_warn(printer,
			     "%" PRIu64 " expired sample%s left out of dumps; record with a larger --buffer-size",
			     total->expired_samples, total->expired_samples == 1 ? " was" : "s were");
	/* Whoever names one rotated file knows that it is not the whole run. */
	if (warns_of_extent && total->files > 1)
		read_stats_describe_extent(total, "the inputs are ", "", &extent);
	if (extent.size)
		printer_warn(printer, "%s", buf_text(&extent));
	buf_free(&extent);
}

/* By dates if all inputs have them, as a recording's own times start anew with each boot. */
uint64_t coverage_length_ns(const struct coverage *coverage)
{
	return coverage->lacks_dates ? coverage->total.last_sample_ns - coverage->total.first_sample_ns
				     : coverage->last_date_ns - coverage->first_date_ns;
}
