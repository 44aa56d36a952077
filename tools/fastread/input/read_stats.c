#include "fastread/input/read_stats.h"

#include "base/text/units.h"
#include "common/stack_json.h"
#include "fastread/input/dates.h"

#include <inttypes.h>

void read_stats_sample(struct read_stats *stats, uint64_t time_ns)
{
	stats->counts.samples++;
	stats->first_sample_ns = earlier_ns(stats->first_sample_ns, time_ns);
	stats->last_sample_ns = max_u64(stats->last_sample_ns, time_ns);
}

void read_stats_record(struct read_stats *stats, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;
	const uint64_t time_ns = record->sample.time_ns;

	stats->records++;
	if (time_ns && time_ns < stats->newest_ns && !stats->counts.late++)
		stats->first_late_offset = record->offset;
	stats->oldest_ns = earlier_ns(stats->oldest_ns, time_ns);
	stats->newest_ns = max_u64(stats->newest_ns, time_ns);
	if (header->type == PERF_RECORD_SAMPLE) {
		read_stats_sample(stats, time_ns);
	} else if (header->type == PERF_RECORD_LOST) {
		stats->lost_records += ((const struct record_lost *)header)->count;
	} else if (header->type == PERF_RECORD_LOST_SAMPLES && !(header->misc & LOST_SAMPLES_BY_FILTER)) {
		stats->counts.lost_samples += ((const struct record_lost_samples *)header)->count;
	} else if (header->type == PERF_RECORD_THROTTLE) {
		stats->counts.throttled++;
	}
}

void read_stats_finish_file(struct read_stats *file, const struct data_info *info, bool is_damaged)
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

void read_stats_narrow(struct read_stats *file, const struct read_stats *selected, uint64_t recorded_lost_samples)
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

void read_stats_add(struct read_stats *sum, const struct read_stats *file)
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
	record_counts_add(&sum->counts, &file->counts);
	sum->lost_records += file->lost_records;
	sum->oldest_ns = earlier_ns(sum->oldest_ns, file->oldest_ns);
	sum->newest_ns = max_u64(sum->newest_ns, file->newest_ns);
	sum->first_sample_ns = earlier_ns(sum->first_sample_ns, file->first_sample_ns);
	sum->last_sample_ns = max_u64(sum->last_sample_ns, file->last_sample_ns);
}

bool read_stats_has_loss(const struct read_stats *stats)
{
	return stats->counts.lost_samples || stats->counts.lost_tracking || stats->lost_records;
}

bool read_stats_has_holes(const struct read_stats *stats)
{
	return stats->missing_files || stats->cut_files || stats->repeated_files || stats->expired_samples;
}

void read_stats_describe_loss(const struct read_stats *stats, struct buf *out)
{
	const struct record_counts *counts = &stats->counts;

	if (!counts->lost_samples && !counts->lost_tracking) {
		buf_printf(out, "%" PRIu64 " record%s of unknown kind", stats->lost_records,
			   plural(stats->lost_records));
		return;
	}
	buf_printf(out, "%" PRIu64 " sample%s", counts->lost_samples, plural(counts->lost_samples));
	if (counts->shed_samples)
		buf_printf(out, ", %" PRIu64 " of them shed by the recorder", counts->shed_samples);
	if (counts->lost_tracking)
		buf_printf(out, ", and %" PRIu64 " tracking record%s", counts->lost_tracking,
			   plural(counts->lost_tracking));
	if (stats->lost_records > counts->lost_samples + counts->lost_tracking)
		buf_printf(out, ", among %" PRIu64 " records of all kinds", stats->lost_records);
}

void read_stats_describe_lack(const struct read_stats *stats, struct buf *out)
{
	const struct {
		uint64_t count;
		const char *before, *noun, *after;
	} parts[] = {
		{ stats->expired_samples, "", "expired sample", "" },
		{ stats->missing_files, "", "file", " of the run" },
		{ stats->cut_files, "the end of ", "input", "" },
	};
	const size_t start = out->size;

	if (read_stats_has_loss(stats))
		read_stats_describe_loss(stats, out);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i].count)
			buf_printf(out, "%s%s%" PRIu64 " %s%s%s", out->size > start ? "; " : "", parts[i].before,
				   parts[i].count, parts[i].noun, plural(parts[i].count), parts[i].after);
	}
	if (out->size == start)
		buf_printf(out, "nothing");
}

void read_stats_describe_extent(const struct read_stats *stats, const char *before, const char *after, struct buf *out)
{
	if (!stats->earlier_files && !stats->continued_runs)
		return;
	buf_printf(out, "%spart of a run, without ", before);
	if (stats->earlier_files)
		buf_printf(out, "%" PRIu64 " earlier file%s%s", stats->earlier_files, plural(stats->earlier_files),
			   stats->continued_runs ? " and " : "");
	buf_printf(out, "%s%s", stats->continued_runs ? "the later files" : "", after);
}

void read_stats_write_json(const struct read_stats *stats, struct json *json)
{
	json_u64(json, "files", stats->files);
	json_u64(json, "records", stats->records);
	json_u64(json, "samples", stats->counts.samples);
	json_u64(json, "unselected_samples", stats->unselected_samples);
	json_u64(json, "skipped_files", stats->skipped_files);
	json_u64(json, "first_ns", stats->first_sample_ns);
	json_u64(json, "last_ns", stats->last_sample_ns);
	json_u64(json, "lost_samples", stats->counts.lost_samples);
	json_u64(json, "shed_samples", stats->counts.shed_samples);
	json_u64(json, "lost_tracking", stats->counts.lost_tracking);
	json_u64(json, "lost_records", stats->lost_records);
	json_u64(json, "expired_samples", stats->expired_samples);
	json_u64(json, "missing_files", stats->missing_files);
	json_u64(json, "cut_files", stats->cut_files);
	json_u64(json, "repeated_files", stats->repeated_files);
	json_u64(json, "earlier_files", stats->earlier_files);
	json_u64(json, "continued_runs", stats->continued_runs);
	json_u64(json, "throttled", stats->counts.throttled);
	stack_json_add(json, &stats->stacks);
}

void read_stats_warn_of_loss(const struct read_stats *stats, struct printer *printer)
{
	struct buf loss = { 0 };

	if (read_stats_has_loss(stats)) {
		read_stats_describe_loss(stats, &loss);
		printer_warn(printer, "the recording lost %s", buf_text(&loss));
	}
	if (stats->counts.throttled)
		printer_warn(printer, "the kernel throttled sampling %" PRIu64 " time%s", stats->counts.throttled,
			     plural(stats->counts.throttled));
	buf_free(&loss);
}
