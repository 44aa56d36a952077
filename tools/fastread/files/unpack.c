/*
 * fastread unpack. Records are copied as they were stored, so nothing that this program does not understand is lost.
 */
#include "fastread/commands.h"

#include "base/text/units.h"
#include "fastread/files/excerpt.h"
#include "fastread/files/joined_ids.h"
#include "fastread/files/overwrite.h"
#include "fastread/files/plain_file.h"
#include "fastread/input/stream.h"
#include "io/read/data_dir.h"
#include "io/read/swap.h"

#include <errno.h>
#include <inttypes.h>

enum {
	RECORD_AUXTRACE_INFO = 70,
	FEATURE_AUXTRACE = 18,
};

struct unpack {
	struct failures failures;
	struct stream stream;
	struct plain_file file;
	struct data_info merged; /* the features and the note of the result */
	struct joined_ids ids;
	struct excerpt excerpt;
	struct buf events; /* the first input's, as written; the others' must be the same */
	uint32_t event_count;
	uint32_t admitted_file;
	uint64_t joins; /* those of the current input that have been passed on */
	uint64_t newest_ns, late, record_bytes;
	bool refused;
};

static void fail(struct unpack *unpack, const struct error *err)
{
	failures_add_fatal(&unpack->failures, err);
	unpack->refused = true;
}

static void fail_for_memory(struct unpack *unpack)
{
	struct error err;

	error_no_memory(&err);
	fail(unpack, &err);
}

static void describe_events(const struct data_info *info, struct buf *out)
{
	for (uint32_t i = 0; i < info->event_count; i++) {
		buf_append(out, info->events[i]->stored_attr.data, info->events[i]->stored_attr.size);
		buf_append(out, info->events[i]->stored_ids.data, info->events[i]->stored_ids.size);
	}
}

/* Begins the output with the first input's events, and refuses any that differ from those. */
static void admit_events(struct unpack *unpack)
{
	const struct data_info *info = unpack->stream.inputs.current.info;
	struct buf events = { 0 };
	struct error err;

	unpack->admitted_file = unpack->stream.inputs.current.number;
	unpack->joins = 0;
	if (!unpack->event_count) {
		unpack->event_count = info->event_count;
		unpack->merged.swapped = info->swapped;
		describe_events(info, &unpack->events);
		plain_file_begin(&unpack->file, info);
	}
	describe_events(info, &events);
	if (events.failed || unpack->events.failed) {
		fail_for_memory(unpack);
	} else if (events.size != unpack->events.size ||
		   memcmp(buf_text(&events), buf_text(&unpack->events), events.size) != 0) {
		error_set(&err, -EINVAL,
			  "%s has other events than what came before it; only the files of one run can be joined, "
			  "so name those or give a window",
			  unpack->stream.inputs.current.name);
		fail(unpack, &err);
	}
	buf_free(&events);
}

static uint64_t as_stored(const struct unpack *unpack, uint64_t value)
{
	return unpack->merged.swapped ? __builtin_bswap64(value) : value;
}

/* Viewers drop a record of time 0 or apply it ahead of those still being sorted, so the copy gets newest_ns. */
static void stamp_synthesized_record(const struct unpack *unpack, const struct data_record *record, uint8_t *copy)
{
	const uint64_t type = record->event->attr.sample_type;

	if (record->header->type != PERF_RECORD_SAMPLE && record->event->attr.sample_id_all &&
	    (type & PERF_SAMPLE_TIME))
		store_u64(copy + record->header->size - record_trailer_size(type & ~(uint64_t)PERF_SAMPLE_TID),
			  as_stored(unpack, unpack->newest_ns));
}

static struct file_note blank_note(void)
{
	return (struct file_note){ .magic = FILE_NOTE_MAGIC,
				   .version = FILE_NOTE_VERSION,
				   .size = sizeof(struct file_note),
				   .flags = FILE_NOTE_CLOSED,
				   .run_flags = RUN_UNPACKED };
}

/* Tells fastread that the synthesized records of another file follow, and which that is. Other readers skip it. */
static void mark_join(struct unpack *unpack, const struct data_info *info)
{
	struct {
		struct perf_event_header header;
		struct file_note note;
	} filler = { { .type = RECORD_FILLER, .size = sizeof(filler) }, blank_note() };

	filler.note.run_id = info->part_run_id;
	filler.note.sequence = info->part_sequence;
	if (unpack->merged.swapped) {
		swap_record_header(&filler.header);
		swap_note(&filler.note);
	}
	plain_file_add(&unpack->file, &filler, sizeof(filler));
}

/* A record that a filter has had sorted is left only in this machine's byte order. NULL if that will not do. */
static const void *stored_form(struct unpack *unpack, const struct data_record *record)
{
	struct error err;

	if (record->stored || !unpack->merged.swapped)
		return record->stored ? record->stored : record->header;
	error_set(&err, -EINVAL,
		  "%s has the other byte order, so unpack cannot select by name in it; use --pid or --tid",
		  unpack->stream.inputs.current.name);
	fail(unpack, &err);
	return NULL;
}

static void copy_record(struct unpack *unpack, const struct data_record *record)
{
	const bool is_excerpt = stream_is_narrowed(&unpack->stream);
	const bool is_joined = unpack->stream.coverage.total.records > 0;
	const uint32_t type = record->header->type;
	uint64_t time_ns = record->sample.time_ns;

	if (!unpack->stream.inputs.current.info->event_count || type == RECORD_AUXTRACE_INFO ||
	    (is_joined && type == RECORD_FINISHED_INIT))
		return;

	const bool is_first = unpack->admitted_file != unpack->stream.inputs.current.number;
	if (is_first)
		admit_events(unpack);
	if (unpack->stream.inputs.current.info->by_fastrec &&
	    ((is_first && (unpack->stream.inputs.count > 1 || is_excerpt)) ||
	     unpack->joins != unpack->stream.inputs.current.info->joins))
		mark_join(unpack, unpack->stream.inputs.current.info);
	unpack->joins = unpack->stream.inputs.current.info->joins;
	if (is_excerpt && !excerpt_keeps(&unpack->excerpt, &unpack->stream, record))
		return;

	const void *stored = stored_form(unpack, record);
	uint8_t *copy = stored ? plain_file_add(&unpack->file, stored, record->header->size) : NULL;
	if (!copy) {
		unpack->failures.is_fatal = true;
		return;
	}
	if (is_excerpt && record->event)
		time_ns = excerpt_adjust(&unpack->excerpt, &unpack->stream, record, copy);
	if (is_joined && record->event && !time_ns)
		stamp_synthesized_record(unpack, record, copy);
	if (unpack->stream.inputs.count > 1)
		joined_ids_add_record(&unpack->ids, &unpack->stream.inputs.current, record, copy);
	unpack->record_bytes += record->header->size;
	unpack->late += time_ns && time_ns < unpack->newest_ns;
	unpack->newest_ns = max_u64(unpack->newest_ns, time_ns);
}

static void add_feature(struct unpack *unpack, unsigned int feature, const void *body, size_t size)
{
	unpack->merged.has_feature[feature] = true;
	buf_append(&unpack->merged.features[feature], body, size);
	if (unpack->merged.features[feature].failed)
		fail_for_memory(unpack);
}

static bool carries_over(unsigned int feature)
{
	return feature != FEATURE_BUILD_ID && feature != FEATURE_SAMPLE_TIME && feature != FEATURE_COMPRESSED &&
	       feature != FEATURE_AUXTRACE && feature != FEATURE_DIR_FORMAT;
}

static void merge_features(void *context)
{
	struct unpack *unpack = context;
	const struct data_info *info = unpack->stream.inputs.current.info;

	if (!info->event_count)
		return;
	admit_events(unpack);
	if (unpack->stream.inputs.count > 1)
		joined_ids_add_feature(&unpack->ids, info);
	else if (info->has_feature[FEATURE_BUILD_ID])
		add_feature(unpack, FEATURE_BUILD_ID, info->features[FEATURE_BUILD_ID].data,
			    info->features[FEATURE_BUILD_ID].size);
	for (unsigned int feature = 0; feature < DATA_FEATURE_COUNT; feature++) {
		if (info->has_feature[feature] && !unpack->merged.has_feature[feature] && carries_over(feature))
			add_feature(unpack, feature, info->features[feature].data, info->features[feature].size);
	}
	if (info->skipped_trace_bytes)
		printer_warn(unpack->failures.printer, "leaving out the %" PRIu64 " bytes of hardware trace in %s",
			     info->skipped_trace_bytes, unpack->stream.inputs.current.name);
}

static void complete_features(struct unpack *unpack)
{
	const struct read_stats *total = &unpack->stream.coverage.total;
	const uint64_t times[] = { as_stored(unpack, total->first_sample_ns),
				   as_stored(unpack, total->last_sample_ns) };
	struct {
		uint32_t size;
		char text[8];
	} host = { unpack->merged.swapped ? __builtin_bswap32(8) : 8, "unknown" };
	struct buf ids = { 0 };

	joined_ids_write(&unpack->ids, unpack->merged.swapped, &ids);
	if (ids.failed || unpack->ids.failed)
		fail_for_memory(unpack);
	else if (ids.size)
		add_feature(unpack, FEATURE_BUILD_ID, ids.data, ids.size);
	buf_free(&ids);
	add_feature(unpack, FEATURE_SAMPLE_TIME, times, sizeof(times));
	/* Viewers find the width of the feature bitmap's words by this bit. */
	if (!unpack->merged.has_feature[FEATURE_HOSTNAME])
		add_feature(unpack, FEATURE_HOSTNAME, &host, sizeof(host));
}

static void complete_note(struct unpack *unpack)
{
	const struct read_stats *total = &unpack->stream.coverage.total;
	struct file_note *note = &unpack->merged.note;
	struct run_part whole;

	unpack->merged.has_note = true;
	*note = blank_note();
	note->first_ns = total->first_sample_ns;
	note->last_ns = total->last_sample_ns;
	note->raw_bytes = unpack->record_bytes;
	note->counts = total->counts;
	note->counts.late = unpack->late;
	note->expired_samples = total->expired_samples;
	note->stacks = total->stacks;
	note->missing_files = (uint32_t)min_u64(total->missing_files, UINT32_MAX);
	note->cut_files = (uint32_t)min_u64(total->cut_files, UINT32_MAX);
	/* A selection does not stand for the files that it is from. */
	if (stream_is_narrowed(&unpack->stream) || !runs_join(&unpack->stream.coverage.runs, &whole))
		return;
	note->run_id = whole.run_id;
	note->sequence = (uint32_t)whole.first;
	note->further_files = (uint32_t)(whole.last - whole.first);
	note->run_flags |= whole.is_followed ? 0 : RUN_ENDS_HERE;
}

static void finish(struct unpack *unpack, const struct read_options *options)
{
	const uint64_t samples = unpack->stream.coverage.total.counts.samples;
	struct printer *printer = unpack->failures.printer;
	struct error err;

	complete_features(unpack);
	complete_note(unpack);
	if (unpack->refused || !unpack->event_count || (unpack->failures.is_fatal && !unpack->file.code))
		return;
	if (!samples && stream_is_narrowed(&unpack->stream) && !unpack->file.code) {
		printer_error(printer, "no sample is selected, so %s is not written", options->output);
		return;
	}
	/* A recorder may have taken the name meanwhile. */
	if (overwrite_check(options, &err) < 0 || plain_file_finish(&unpack->file, &unpack->merged, &err) < 0)
		printer_error(printer, "%s", err.text);
	else if (printer->failed)
		printer_error(printer, "wrote what is sound, %" PRIu64 " sample%s, to %s", samples, plural(samples),
			      options->output);
}

enum exit_status unpack_run(const struct read_options *options, struct printer *printer)
{
	struct unpack unpack = { .failures.printer = printer, .file.output.fd = -1 };
	const struct stream_config config = { .selection = &options->selection,
					      .pack_use = PACK_USE_RECORDINGS,
					      .as_stored = true,
					      .ignores_switches = true,
					      .on_file_end = merge_features,
					      .context = &unpack };
	struct data_record record;
	struct error err;

	if (stream_open(&unpack.stream, &config, &unpack.failures) &&
	    (overwrite_check(options, &err) < 0 || plain_file_open(&unpack.file, options->output, &err) < 0))
		fail(&unpack, &err);
	while (stream_next(&unpack.stream, &record))
		copy_record(&unpack, &record);
	finish(&unpack, options);
	plain_file_close(&unpack.file);
	data_info_free(&unpack.merged);
	joined_ids_free(&unpack.ids);
	excerpt_free(&unpack.excerpt);
	buf_free(&unpack.events);
	stream_close(&unpack.stream);
	return EXIT_SOUND;
}
