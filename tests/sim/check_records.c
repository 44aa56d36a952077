#include "io/read/data_reader.h"
#include "sim/run.h"
#include "sim/verdict.h"
#include "sim/world/disk.h"
#include "sim/world/kernel.h"
#include "sim/world/scheduler.h"

#include <stdlib.h>
#include <sys/stat.h>

struct reading {
	const struct outcome *outcome;
	uint64_t newest_ns, newest_sample_ns;
	uint32_t last_serial[SIM_MAX_CPUS][2]; /* of each ring */
	struct record_counts total;

	/* Of the file being read. */
	uint32_t file;
	bool opened; /* past the records that describe the tasks */
	uint32_t names[SIM_MAX_CPUS];
	struct record_counts counts;
	struct span samples, timely_samples;
};

static void widen(struct span *span, uint64_t time_ns)
{
	span->from_ns = span->from_ns ? min_u64(span->from_ns, time_ns) : time_ns;
	span->until_ns = max_u64(span->until_ns, time_ns);
}

static void check_delay(const struct reading *reading, const struct data_record *record, uint32_t serial)
{
	const struct scenario *scenario = world.scenario;
	const uint64_t promised_ns = scenario->pipe ? (scenario->hog_for_ns ? 200 : 100) * NS_PER_MS : NS_PER_S;

	if (scenario->flight || disk.failed)
		return;

	const uint64_t delay_ns = disk_visible_ns(reading->file, record->offset) - record->sample.time_ns;
	REQUIRE(delay_ns <= promised_ns + world.delays_ns, "delay",
		"record %u took %" PRIu64 " ms to be readable, with %" PRIu64 " ms of delays injected", serial,
		delay_ns / NS_PER_MS, world.delays_ns / NS_PER_MS);
}

static void check_made_record(struct reading *reading, const struct data_record *record, uint64_t serial, bool late)
{
	static uint64_t expected[RECORD_MAX_BYTES / 8];

	REQUIRE(serial && serial < ledger.count, "content", "record %" PRIu64 " was never made", serial);

	struct made_record *made = &ledger.records[serial];
	kernel_format((uint32_t)serial, expected);
	REQUIRE(record->header->size == made->size && memcmp(record->header, expected, made->size) == 0 &&
			!made->lost && made->kind != KIND_TRIGGER,
		"content", "record %" PRIu64 " is not what the kernel wrote", serial);
	REQUIRE(!made->seen, "once", "record %" PRIu64 " is there twice", serial);
	made->seen = true;
	REQUIRE(!late || made->may_be_late, "order",
		"record %" PRIu64 " of CPU %u follows one that is %" PRIu64 " ns newer", serial, made->cpu,
		reading->newest_ns - made->time_ns);

	uint32_t *last = &reading->last_serial[made->cpu][made->kind == KIND_BACKWARD];
	if (!made->interrupted && !made->may_be_late) {
		REQUIRE(serial > *last, "order", "records %u and %" PRIu64 " of one time have changed places", *last,
			serial);
		*last = (uint32_t)serial;
	}
	check_delay(reading, record, (uint32_t)serial);
}

static void take_sample(struct reading *reading, const struct data_record *record, bool late)
{
	const uint64_t time_ns = record->sample.time_ns;

	check_made_record(reading, record, record->sample.ip, late);

	const struct made_record *made = &ledger.records[record->sample.ip];
	REQUIRE(reading->names[made->cpu] == made->name || ledger.any_may_be_late, "names",
		"in file %u, sample %" PRIu64 " has the name %u and not %u", reading->file, record->sample.ip,
		reading->names[made->cpu], made->name);
	reading->counts.samples++;
	widen(&reading->samples, time_ns);
	if (made->may_be_late)
		return;
	REQUIRE(reading->timely_samples.from_ns || time_ns > reading->newest_sample_ns, "overlap",
		"file %u begins before the last one has ended", reading->file);
	widen(&reading->timely_samples, time_ns);
	reading->newest_sample_ns = time_ns;
}

static void take_record(struct reading *reading, const struct data_record *record)
{
	const uint32_t type = record->header->type;
	const bool late = reading->opened && record->sample.time_ns < reading->newest_ns;

	if (type >= RECORD_USER_TYPE_START)
		return;
	reading->opened |= record->sample.time_ns != 0;
	if (type == PERF_RECORD_SAMPLE) {
		take_sample(reading, record, late);
	} else if (type == PERF_RECORD_COMM) {
		const struct record_comm *comm = (const void *)record->header;
		const uint64_t serial = strtoull(comm->name, NULL, 10);

		if (comm->tid - SIM_FIRST_TID < SIM_MAX_CPUS)
			reading->names[comm->tid - SIM_FIRST_TID] = (uint32_t)serial;
		if (serial && reading->opened)
			check_made_record(reading, record, serial, late);
	} else {
		REQUIRE(!late || ledger.any_may_be_late, "order", "a record of type %u is late", type);
		if (type == PERF_RECORD_LOST_SAMPLES)
			reading->counts.lost_samples += ((const struct record_lost_samples *)record->header)->count;
	}
	reading->counts.late += late;
	if (reading->opened)
		reading->newest_ns = max_u64(reading->newest_ns, record->sample.time_ns);
}

static void check_note(const struct reading *reading, const struct file_note *note, bool last)
{
	const struct record_counts *found = &reading->counts;

	REQUIRE(note->sequence == reading->file && ((note->flags & FILE_NOTE_CLOSED) || (last && disk.failed)), "note",
		"file %u is not finished, or has the number %u", reading->file, note->sequence);
	REQUIRE(note->counts.samples == found->samples && note->counts.lost_samples == found->lost_samples &&
			note->counts.late == found->late,
		"accounts",
		"file %u says that it has %" PRIu64 " samples, %" PRIu64 " lost and %" PRIu64 " late, and has %" PRIu64
		", %" PRIu64 " and %" PRIu64,
		reading->file, note->counts.samples, note->counts.lost_samples, note->counts.late, found->samples,
		found->lost_samples, found->late);
	REQUIRE(note->first_ns == reading->samples.from_ns && note->last_ns == reading->samples.until_ns, "note",
		"file %u has the wrong times in its note", reading->file);
}

static void read_file(struct reading *reading, struct run_file *file)
{
	const bool is_pipe = world.scenario->pipe, is_cut = is_pipe && disk.failed;
	const char *path = is_pipe ? SIM_PIPE_COPY : file->report.path;
	struct data_reader *reader = NULL;
	struct data_record record;
	struct stat status;
	struct error err;
	int rc = data_reader_open(&reader, path, &err);

	reading->opened = false;
	memset(reading->names, 0, sizeof(reading->names));
	reading->counts = (struct record_counts){ 0 };
	reading->samples = reading->timely_samples = (struct span){ 0 };
	while (rc >= 0 && (rc = data_reader_next(reader, &record, &err)) > 0)
		take_record(reading, &record);
	if (!is_cut) {
		REQUIRE(rc == 0, "readable", "%s", err.text);
		REQUIRE(stat(path, &status) == 0 && (uint64_t)status.st_size == file->report.bytes, "note",
			"file %u is not of the size reported", reading->file);
		check_note(reading, &file->report.note, reading->file + 1 == reading->outcome->file_count);
		if (!is_pipe)
			check_note(reading, &data_reader_info(reader)->note,
				   reading->file + 1 == reading->outcome->file_count);
	}
	data_reader_close(reader);
	file->samples = reading->timely_samples;
	reading->total.samples += reading->counts.samples;
	reading->total.lost_samples += reading->counts.lost_samples;
	reading->total.late += reading->counts.late;
}

/* Whether a sample was in its backward ring to the very end, clear of the part that a reader may distrust. */
static bool outlived_the_run(const struct made_record *made)
{
	const uint64_t ring_bytes = world.scenario->ring_bytes;

	return ledger.backward_bytes[made->cpu] - made->end + made->size <=
	       ring_bytes - min_u64(LANE_RECORD_MAX_BYTES, ring_bytes / 2);
}

static void check_missing(const struct outcome *outcome, bool whole)
{
	const struct run_stats *stats = &outcome->stats;
	uint64_t missing[KIND_COUNT] = { 0 };

	for (const struct made_record *made = ledger.records + 1; made < ledger.records + ledger.count; made++) {
		if (made->seen || made->lost)
			continue;
		if (made->kind == KIND_BACKWARD)
			missing[made->kind] += outlived_the_run(made) && !made->may_be_late;
		else if (made->kind == KIND_TRACKING)
			missing[made->kind] += made->time_ns > outcome->start.until_ns;
		else
			missing[made->kind]++;
	}
	REQUIRE(!whole || !missing[KIND_TRACKING] || world.scenario->flight == 1, "once",
		"%" PRIu64 " tracking records are missing", missing[KIND_TRACKING]);
	REQUIRE(!whole || missing[KIND_BACKWARD] <= stats->expired_samples, "once",
		"%" PRIu64 " samples that were never overwritten are in no dump", missing[KIND_BACKWARD]);
	if (!whole && (world.scenario->flight || (world.scenario->pipe && disk.failed)))
		return;
	REQUIRE(missing[KIND_FORWARD] == stats->counts.shed_samples + stats->unwritten_samples, "once",
		"%" PRIu64 " samples are missing, but %" PRIu64 " were shed and %" PRIu64 " unwritten",
		missing[KIND_FORWARD], stats->counts.shed_samples, stats->unwritten_samples);
}

static void check_losses(const struct run_stats *stats)
{
	const uint64_t reported = stats->counts.lost_samples - stats->counts.shed_samples;
	const uint64_t total = reported + stats->counts.lost_tracking;
	const uint64_t samples = ledger.lost[KIND_FORWARD],
		       others = ledger.lost[KIND_TRACKING] + ledger.lost[KIND_TRIGGER];

	if (world.scenario->no_loss_counters)
		REQUIRE(total <= samples + others && total + ledger.lost_before_start >= samples + others &&
				stats->loss_is_mixed == (reported > 0),
			"accounts", "the kernel lost %" PRIu64 " records, and %" PRIu64 " were reported",
			samples + others, total);
	else
		REQUIRE(reported == samples && stats->counts.lost_tracking == others, "accounts",
			"the kernel lost %" PRIu64 " samples and %" PRIu64 " others; %" PRIu64 " and %" PRIu64
			" were reported",
			samples, others, reported, stats->counts.lost_tracking);
}

void check_records(struct outcome *outcome)
{
	const struct run_stats *stats = &outcome->stats;
	const bool whole = !disk.failed && !outcome->at_size_limit;
	struct reading reading = { .outcome = outcome };

	/* A stream that was given up on is reported as no file. */
	if (world.scenario->pipe && !outcome->file_count)
		read_file(&reading, &outcome->files[0]);
	for (; reading.file < outcome->file_count; reading.file++)
		read_file(&reading, &outcome->files[reading.file]);

	REQUIRE(stats->files == outcome->file_count && (stats->files || disk.failed), "accounts",
		"%" PRIu64 " files were counted and %zu reported", stats->files, outcome->file_count);
	REQUIRE(stats->counts.samples == reading.total.samples ||
			(world.scenario->pipe && disk.failed && stats->counts.samples < reading.total.samples),
		"accounts", "%" PRIu64 " samples were counted and %" PRIu64 " written", stats->counts.samples,
		reading.total.samples);
	REQUIRE(!whole || (stats->counts.lost_samples == reading.total.lost_samples &&
			   stats->counts.late == reading.total.late && !stats->unwritten_samples),
		"accounts", "the files and the figures differ in what was lost or late");
	check_missing(outcome, whole);
	check_losses(stats);
	achieve_if(FEAT_late_record, reading.total.late);
	achieve_if(FEAT_shed_sample, stats->counts.shed_samples);
	achieve_if(FEAT_flight_dump, world.scenario->flight && outcome->file_count > 1 && reading.total.samples);
}
