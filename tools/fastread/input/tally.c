#include "fastread/input/tally.h"

#include "base/text/units.h"
#include "common/stack_json.h"
#include "fastread/cli/printer.h"

#include <inttypes.h>

static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns && b_ns ? min_u64(a_ns, b_ns) : a_ns | b_ns;
}

void tally_sample(struct tally *tally, uint64_t time_ns)
{
	tally->counts.samples++;
	tally->first_sample_ns = earlier(tally->first_sample_ns, time_ns);
	tally->last_sample_ns = max_u64(tally->last_sample_ns, time_ns);
}

void tally_record(struct tally *tally, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;
	const uint64_t time_ns = record->sample.time_ns;

	tally->records++;
	if (time_ns && time_ns < tally->newest_ns && !tally->counts.late++)
		tally->first_late_offset = record->offset;
	tally->oldest_ns = earlier(tally->oldest_ns, time_ns);
	tally->newest_ns = max_u64(tally->newest_ns, time_ns);
	if (header->type == PERF_RECORD_SAMPLE) {
		tally_sample(tally, time_ns);
	} else if (header->type == PERF_RECORD_LOST) {
		tally->lost_records += ((const struct record_lost *)header)->count;
	} else if (header->type == PERF_RECORD_LOST_SAMPLES && !(header->misc & LOST_SAMPLES_BY_FILTER)) {
		tally->counts.lost_samples += ((const struct record_lost_samples *)header)->count;
	} else if (header->type == PERF_RECORD_THROTTLE) {
		tally->counts.throttled++;
	}
}

void tally_finish_file(struct tally *file, const struct data_info *info, bool is_damaged)
{
	const bool is_open = info->has_note && !(info->note.flags & FILE_NOTE_CLOSED);
	const bool is_stream = info->layout == DATA_LAYOUT_PIPE;

	file->files = 1;
	file->cut_files = is_damaged || (is_open && is_stream);
	if (!info->has_note)
		return;
	file->unfinished_files = is_open && !is_stream;
	file->cut_files += info->note.cut_files;
	file->missing_files = info->note.missing_files;
	file->expired_samples = info->note.expired_samples;
	file->stacks = info->note.stacks;
	file->counts.lost_samples = max_u64(file->counts.lost_samples, info->note.counts.lost_samples);
	file->counts.shed_samples = info->note.counts.shed_samples;
	file->counts.lost_tracking = info->note.counts.lost_tracking;
}

void tally_narrow(struct tally *file, const struct tally *selected, uint64_t recorded_lost_samples)
{
	struct record_counts *counts = &file->counts;

	file->unselected_samples = sub_or_zero(counts->samples, selected->counts.samples);
	file->first_sample_ns = selected->first_sample_ns;
	file->last_sample_ns = selected->last_sample_ns;
	file->lost_records = selected->lost_records;
	counts->samples = selected->counts.samples;
	counts->throttled = selected->counts.throttled;
	/* What only the note tells of has no time, and may be of the window. */
	counts->lost_samples = sub_or_zero(counts->lost_samples, recorded_lost_samples) + selected->counts.lost_samples;
	counts->shed_samples = min_u64(counts->shed_samples, counts->lost_samples);
}

void tally_add(struct tally *sum, const struct tally *file)
{
	sum->files += file->files;
	sum->unfinished_files += file->unfinished_files;
	sum->cut_files += file->cut_files;
	sum->missing_files += file->missing_files;
	sum->expired_samples += file->expired_samples;
	sum->unselected_samples += file->unselected_samples;
	sum->skipped_files += file->skipped_files;
	sum->records += file->records;
	stack_counts_add(&sum->stacks, &file->stacks);
	sum->counts.samples += file->counts.samples;
	sum->counts.lost_samples += file->counts.lost_samples;
	sum->counts.shed_samples += file->counts.shed_samples;
	sum->counts.lost_tracking += file->counts.lost_tracking;
	sum->counts.late += file->counts.late;
	sum->counts.throttled += file->counts.throttled;
	sum->lost_records += file->lost_records;
	sum->oldest_ns = earlier(sum->oldest_ns, file->oldest_ns);
	sum->newest_ns = max_u64(sum->newest_ns, file->newest_ns);
	sum->first_sample_ns = earlier(sum->first_sample_ns, file->first_sample_ns);
	sum->last_sample_ns = max_u64(sum->last_sample_ns, file->last_sample_ns);
}

bool tally_has_loss(const struct tally *tally)
{
	return tally->counts.lost_samples || tally->counts.lost_tracking || tally->lost_records;
}

bool tally_has_holes(const struct tally *tally)
{
	return tally->missing_files || tally->cut_files || tally->repeated_files || tally->expired_samples;
}

void tally_describe_loss(const struct tally *tally, struct buf *out)
{
	const struct record_counts *counts = &tally->counts;

	if (!counts->lost_samples && !counts->lost_tracking) {
		buf_printf(out, "%" PRIu64 " record%s of unknown kind", tally->lost_records,
			   plural(tally->lost_records));
		return;
	}
	buf_printf(out, "%" PRIu64 " sample%s", counts->lost_samples, plural(counts->lost_samples));
	if (counts->shed_samples)
		buf_printf(out, ", %" PRIu64 " of them shed by the recorder", counts->shed_samples);
	if (counts->lost_tracking)
		buf_printf(out, ", and %" PRIu64 " tracking record%s", counts->lost_tracking,
			   plural(counts->lost_tracking));
	if (tally->lost_records > counts->lost_samples + counts->lost_tracking)
		buf_printf(out, ", among %" PRIu64 " records of all kinds", tally->lost_records);
}

void tally_describe_lack(const struct tally *tally, struct buf *out)
{
	const struct {
		uint64_t count;
		const char *before, *noun, *after;
	} parts[] = {
		{ tally->expired_samples, "", "expired sample", "" },
		{ tally->missing_files, "", "file", " of the run" },
		{ tally->cut_files, "the end of ", "input", "" },
	};
	const size_t start = out->size;

	if (tally_has_loss(tally))
		tally_describe_loss(tally, out);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i].count)
			buf_printf(out, "%s%s%" PRIu64 " %s%s%s", out->size > start ? "; " : "", parts[i].before,
				   parts[i].count, parts[i].noun, plural(parts[i].count), parts[i].after);
	}
	if (out->size == start)
		buf_printf(out, "nothing");
}

void tally_describe_extent(const struct tally *tally, const char *before, const char *after, struct buf *out)
{
	if (!tally->earlier_files && !tally->continued_runs)
		return;
	buf_printf(out, "%spart of a run, without ", before);
	if (tally->earlier_files)
		buf_printf(out, "%" PRIu64 " earlier file%s%s", tally->earlier_files, plural(tally->earlier_files),
			   tally->continued_runs ? " and " : "");
	buf_printf(out, "%s%s", tally->continued_runs ? "the later files" : "", after);
}

void tally_write_json(const struct tally *tally, struct json *json)
{
	json_u64(json, "files", tally->files);
	json_u64(json, "records", tally->records);
	json_u64(json, "samples", tally->counts.samples);
	json_u64(json, "unselected_samples", tally->unselected_samples);
	json_u64(json, "skipped_files", tally->skipped_files);
	json_u64(json, "first_ns", tally->first_sample_ns);
	json_u64(json, "last_ns", tally->last_sample_ns);
	json_u64(json, "lost_samples", tally->counts.lost_samples);
	json_u64(json, "shed_samples", tally->counts.shed_samples);
	json_u64(json, "lost_tracking", tally->counts.lost_tracking);
	json_u64(json, "lost_records", tally->lost_records);
	json_u64(json, "expired_samples", tally->expired_samples);
	json_u64(json, "missing_files", tally->missing_files);
	json_u64(json, "cut_files", tally->cut_files);
	json_u64(json, "repeated_files", tally->repeated_files);
	json_u64(json, "earlier_files", tally->earlier_files);
	json_u64(json, "continued_runs", tally->continued_runs);
	json_u64(json, "throttled", tally->counts.throttled);
	stack_json_add(json, &tally->stacks);
}

void tally_warn_of_loss(const struct tally *tally, struct printer *printer)
{
	struct buf loss = { 0 };

	if (tally_has_loss(tally)) {
		tally_describe_loss(tally, &loss);
		printer_warn(printer, "the recording lost %s", buf_text(&loss));
	}
	if (tally->counts.throttled)
		printer_warn(printer, "the kernel throttled sampling %" PRIu64 " time%s", tally->counts.throttled,
			     plural(tally->counts.throttled));
	buf_free(&loss);
}
