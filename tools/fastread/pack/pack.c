/*
 * fastread pack. It names every sample and frame as a report would, and then packs the files that gave the names.
 */
#include "fastread/commands.h"

#include "fastread/files/overwrite.h"
#include "fastread/input/stream.h"
#include "fastread/input/symbols.h"
#include "fastread/pack/packed_store.h"
#include "fastread/pack/recordings.h"
#include "symbol/frames.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

struct packing {
	struct failures failures;
	struct stream stream;
	struct resolver *resolver;
	struct tar_writer writer;
	struct dictionary names; /* of the recordings */
};

static void count(struct location location)
{
	location.dso->unresolved_samples += !location.symbol;
}

/* A tracepoint's format may print any pointer as a symbol. */
static void locate_pointers(struct resolver *resolver, const struct sample *sample)
{
	for (size_t at = 0; at + sizeof(uint64_t) <= sample->raw_size; at += sizeof(uint64_t)) {
		if (load_u64(sample->raw + at) >> 56 == 0xff)
			resolver_locate(resolver, PERF_RECORD_MISC_KERNEL, 0, load_u64(sample->raw + at));
	}
}

static void locate_sample(struct resolver *resolver, const struct data_record *record)
{
	struct frame_walk walk = { .record = record, .chain_only = true };
	struct location location;

	count(resolver_locate(resolver, mode_of(record), record->sample.pid, record->sample.ip));
	while (resolver_next_frame(resolver, &walk, &location))
		count(location);
	if (record->event->attr.type == PERF_TYPE_TRACEPOINT)
		locate_pointers(resolver, &record->sample);
}

/* All but the first are return addresses; see frames.c. */
static void locate_deferred_frames(struct resolver *resolver, const struct data_record *record)
{
	const struct record_deferred_callchain *chain = (const void *)record->header;

	for (uint64_t i = 0; i < chain->count; i++)
		count(resolver_locate(resolver, PERF_RECORD_MISC_USER, record->sample.pid,
				      chain->addresses[i] - (i > 0)));
}

static void check_writer(struct packing *packing)
{
	if (packing->writer.failure.code)
		failures_add_fatal(&packing->failures, &packing->writer.failure);
}

static void add_recording(void *context)
{
	struct packing *packing = context;
	struct buf path = { 0 }, identities = { 0 };

	buf_printf(&path, PACK_IDENTITIES "/%s",
		   recordings_add(&packing->writer, &packing->names, &packing->stream.inputs));
	resolver_take_identities(packing->resolver, &identities);
	if (path.failed || identities.failed)
		failures_no_memory(&packing->failures);
	else if (identities.size)
		tar_writer_add_bytes(&packing->writer, buf_text(&path), identities.data, identities.size);
	check_writer(packing);
	buf_free(&path);
	buf_free(&identities);
}

static void read_all(struct packing *packing)
{
	struct data_record record;

	while (symbols_next_record(packing->resolver, &packing->stream, &record)) {
		if (LIKELY(record.header->type == PERF_RECORD_SAMPLE))
			locate_sample(packing->resolver, &record);
		else if (record.header->type == RECORD_CALLCHAIN_DEFERRED)
			locate_deferred_frames(packing->resolver, &record);
	}
}

static int by_text(const void *left, const void *right)
{
	return strcmp((*(struct dictionary_entry *const *)left)->key, (*(struct dictionary_entry *const *)right)->key);
}

static void warn_of_missing(const struct resolver *resolver, struct printer *printer)
{
	struct dictionary lines = { 0 };
	struct dso_walk walk = { 0 };
	struct buf line = { 0 };

	for (const struct dso *dso; (dso = dso_set_next(resolver_dsos(resolver), &walk));) {
		if (dso->kind == DSO_BARE || dso->binary || !dso->problem || !dso->unresolved_samples)
			continue;
		buf_truncate(&line, 0);
		buf_printf(&line, "%s: %s", dso_label(dso), dso->problem);
		dictionary_text(&lines, buf_text(&line));
	}

	struct dictionary_entry **sorted = line.failed || lines.failed ? NULL : dictionary_sorted(&lines, by_text);
	if (!sorted)
		printer_no_memory(printer);
	for (size_t i = 0; sorted && i < lines.count; i++)
		printer_warn(printer, "found no symbols to pack for %s", sorted[i]->key);
	free(sorted);
	dictionary_free(&lines);
	buf_free(&line);
}

static void finish(struct packing *packing, const struct read_options *options)
{
	struct printer *printer = packing->failures.printer;
	const struct notifier notifier = printer_notifier(printer);
	struct error err;

	warn_of_missing(packing->resolver, printer);
	packed_store_write(&packing->writer, packing->resolver, !options->no_dwarf, &notifier);
	tar_writer_end(&packing->writer);
	check_writer(packing);
	if (packing->failures.is_fatal)
		return;
	/* A recorder may have taken the name meanwhile. */
	if (overwrite_check(options, &err) < 0 || output_file_finish(&packing->writer.output, 0, &err) < 0)
		printer_error(printer, "%s", err.text);
	else if (printer->failed)
		printer_error(printer, "wrote %s with the inputs that could be opened, as they are", options->output);
}

/* Whoever filters may mean to keep the other tasks from those who get the pack. */
static void refuse_filters(const struct selection *selection, struct failures *failures)
{
	struct error err;

	if (!selection->pids.count && !selection->tids.count && !selection->comms.count && !selection->cgroups.count &&
	    !selection->cpus.count && !selection->events.count && !selection->no_idle)
		return;
	error_set_kind(&err, ERROR_USAGE, -EINVAL,
		       "pack takes whole files, so it selects only by --since and --until; "
		       "give the other filters to `fastread unpack`, and pack its result");
	failures_add_fatal(failures, &err);
}

/* A recorder has a lock on its live file for as long as it runs. */
static bool is_locked(int fd)
{
	struct flock any = { .l_type = F_WRLCK };

	return fcntl(fd, F_OFD_GETLK, &any) < 0 || any.l_type != F_UNLCK;
}

/* A live file that was named is refused, if it changes while it is packed. */
static void leave_out_live_files(struct inputs *inputs, struct failures *failures)
{
	struct error err;

	for (size_t i = 0; i < input_list_count(&inputs->sources); i++) {
		struct input_source *source = input_list_at(&inputs->sources, i);

		source->is_skipped = source->is_held && is_locked(source->fd);
		if (source->is_skipped)
			printer_warn(failures->printer,
				     "%s is still being written, and is left out; have its recorder rotate first",
				     source->name);
	}
	inputs_drop_skipped(inputs);
	if (!inputs_has_next(inputs) && !failures->first.code) {
		error_set(&err, -ENOENT, "there is no finished recording to pack");
		failures_add_fatal(failures, &err);
	}
}

static void start(struct packing *packing, const struct read_options *options)
{
	struct error err;

	if (overwrite_check(options, &err) < 0) {
		failures_add_fatal(&packing->failures, &err);
		return;
	}
	leave_out_live_files(&packing->stream.inputs, &packing->failures);
	packing->resolver = symbols_open(options, &packing->failures);
	if (!packing->resolver)
		return;
	resolver_remember_use(packing->resolver);
	tar_writer_open(&packing->writer, options->output);
	check_writer(packing);
}

enum exit_status pack_run(const struct read_options *options, struct printer *printer)
{
	struct packing packing = { .failures.printer = printer, .writer.output.fd = -1 };
	const struct stream_config config = { .selection = &options->selection,
					      .keeps_files = true,
					      .reads_whole_files = true,
					      .on_file_end = add_recording,
					      .context = &packing };

	refuse_filters(&options->selection, &packing.failures);
	if (stream_open(&packing.stream, &config, &packing.failures))
		start(&packing, options);
	read_all(&packing);
	if (!packing.failures.is_fatal && packing.names.count)
		finish(&packing, options);
	tar_writer_close(&packing.writer);
	resolver_destroy(packing.resolver);
	dictionary_free(&packing.names);
	stream_close(&packing.stream);
	return EXIT_SOUND;
}
