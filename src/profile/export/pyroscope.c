#include "profile/export/pyroscope.h"

#include "profile/export/gzip.h"
#include "profile/export/pprof.h"
#include "profile/export/protobuf.h"
#include "profile/export/services.h"

#include <errno.h>
#include <stdlib.h>

/*
 * A profile may have 4 MiB uncompressed, but the rate limit never admits a request of more than its burst, 2 MiB. A
 * profile ends with the sample that takes it past PROFILE_BYTES, and that adds little more than twice SAMPLE_BYTES.
 */
#define REQUEST_BYTES MIB
#define PROFILE_BYTES (512 * KIB)
#define SAMPLE_BYTES (256 * KIB)
#define MAX_SAMPLES 16000
#define MAX_DEPTH 1000
#define MAX_NAME_BYTES 65535

/* The field numbers of push.proto. */
enum {
	REQUEST_SERIES = 1
};
enum {
	SERIES_LABEL = 1,
	SERIES_SAMPLE
};
enum {
	LABEL_NAME = 1,
	LABEL_VALUE
};
enum {
	SAMPLE_PROFILE = 1
};

/* A cell, with what decides its place. */
struct row {
	uint64_t slice;
	const char *service, *command;
	uint32_t event, stack;
	uint64_t samples, period;
};

struct sender {
	const struct profile *profile;
	const struct pyroscope_config *config;
	struct sample_type *types;
	struct dictionary services;
	struct pprof pprof;
	struct gzip gzip;
	struct buf plain, compressed, series, part;
	struct pyroscope_request request;
	size_t request_bytes; /* as the server counts them: uncompressed */
	bool has_ended;
};

static int compare_names(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a, b);
}

static int by_profile(const struct row *a, const struct row *b)
{
	if (a->slice != b->slice)
		return compare_numbers(a->slice, b->slice);
	return a->event != b->event ? compare_numbers(a->event, b->event) : compare_names(a->service, b->service);
}

static int by_profile_and_stack(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	const int order = by_profile(a, b);

	if (order)
		return order;
	return a->stack != b->stack ? compare_numbers(a->stack, b->stack) : compare_names(a->command, b->command);
}

/* For each thread. NULL if out of memory. */
static const char **name_services(struct sender *sender)
{
	const struct profile *profile = sender->profile;
	const char **services = calloc(profile->threads.count, sizeof(*services));

	for (uint32_t i = 0; services && i < profile->threads.count; i++) {
		if (!sender->config->service)
			service_name(profile_thread(profile, i), &sender->part);
		services[i] = sender->config->service ? sender->config->service
						      : dictionary_text(&sender->services, buf_text(&sender->part));
		buf_truncate(&sender->part, 0);
	}
	return services;
}

/* Sorted, with one row for cells that differ only in their process. NULL if out of memory. */
static struct row *make_rows(struct sender *sender, size_t *count)
{
	const struct profile *profile = sender->profile;
	const uint64_t first_slice = sender->config->start_ns / profile->slice_ns;
	const char **services = name_services(sender);
	struct row *rows = services ? calloc(profile->cells.count, sizeof(*rows)) : NULL;

	for (uint32_t i = 0; rows && i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const struct profile_thread *thread = profile_thread(profile, cell->thread);

		rows[i] = (struct row){ .slice = max_u64(cell->slice, first_slice),
					.service = services[cell->thread],
					.command = thread->command,
					.event = thread->event,
					.stack = cell->stack,
					.samples = cell->samples,
					.period = cell->period };
	}
	free(services);
	if (!rows)
		return NULL;
	qsort(rows, profile->cells.count, sizeof(*rows), by_profile_and_stack);
	*count = 1;
	for (uint32_t i = 1; i < profile->cells.count; i++) {
		struct row *last = &rows[*count - 1];

		if (by_profile_and_stack(last, &rows[i]) != 0) {
			rows[(*count)++] = rows[i];
		} else {
			last->samples += rows[i].samples;
			last->period += rows[i].period;
		}
	}
	return rows;
}

static void send_request(struct sender *sender)
{
	struct pyroscope_request *request = &sender->request;

	if (request->profiles && !sender->has_ended)
		sender->has_ended = request->body.failed || !sender->config->send(sender->config->context, request);
	buf_truncate(&request->body, 0);
	request->profiles = request->samples = sender->request_bytes = 0;
}

static void add_label(struct sender *sender, const char *name, const char *value)
{
	protobuf_bytes(&sender->part, LABEL_NAME, name, strlen(name));
	protobuf_bytes(&sender->part, LABEL_VALUE, value,
		       utf8_length_within(value, strlen(value), PYROSCOPE_MAX_LABEL_VALUE_BYTES));
	protobuf_message(&sender->series, SERIES_LABEL, &sender->part);
}

/* Moves sender->plain, a profile of rows like this one, to the request. */
static void add_series(struct sender *sender, const struct row *row)
{
	const struct pyroscope_config *config = sender->config;
	const char *type = sender->types[row->event].name;

	add_label(sender, "__name__", strcmp(type, SAMPLE_TYPE_CPU) == 0 ? "process_cpu" : type);
	add_label(sender, "host", config->host);
	add_label(sender, "service_name", row->service);
	for (size_t i = 0; i < config->label_count; i++)
		add_label(sender, config->labels[i].name, config->labels[i].value);

	const size_t bytes = sender->series.size + sender->plain.size;
	if (sender->request_bytes + bytes > REQUEST_BYTES)
		send_request(sender);
	sender->request_bytes += bytes;
	gzip_add(&sender->gzip, &sender->plain, true, &sender->compressed);
	protobuf_message(&sender->part, SAMPLE_PROFILE, &sender->compressed);
	protobuf_message(&sender->series, SERIES_SAMPLE, &sender->part);
	protobuf_message(&sender->request.body, REQUEST_SERIES, &sender->series);
	sender->request.profiles++;
}

/*
 * Of the profiles with the same labels and millisecond, a query keeps one. So each part of a split profile takes the
 * next millisecond. The first is drawn from the samples' times, so that two recorders on one host do not hide each
 * other's profiles, and a file that is sent again gets the same ones. Returns the time.
 */
static uint64_t set_time(struct sender *sender, uint64_t slice, uint64_t part)
{
	const struct profile *profile = sender->profile;
	const uint64_t start_ns =
		max_u64(slice * profile->slice_ns, max_u64(sender->config->start_ns, profile->first_ns));
	const uint64_t duration_ns = sub_or_zero(min_u64((slice + 1) * profile->slice_ns, profile->last_ns), start_ns);
	const uint64_t draw = (profile->first_ns + profile->last_ns) * GOLDEN_RATIO >> 32;
	const uint64_t time_ms =
		(start_ns + NS_PER_MS - 1) / NS_PER_MS + draw % (duration_ns / NS_PER_MS / 2 + 1) + part;

	pprof_set_time(&sender->pprof, time_ms * NS_PER_MS, duration_ns);
	return time_ms * NS_PER_MS;
}

/* Returns how many of the rows it took. */
static size_t add_profile(struct sender *sender, const struct row *rows, size_t count, uint64_t part)
{
	const struct sample_type *type = &sender->types[rows->event];
	uint64_t samples = 0;
	size_t taken = 0;

	pprof_add_type(&sender->pprof, type->name, type->unit);
	pprof_set_main_type(&sender->pprof, type);

	const uint64_t time_ns = set_time(sender, rows->slice, part);
	do {
		const struct row *row = &rows[taken++];

		pprof_add_sample(&sender->pprof,
				 &(struct pprof_sample){ row->stack, &row->period, 1, row->command, NULL });
		samples += row->samples;
	} while (taken < min_u64(count, MAX_SAMPLES) && by_profile(rows, &rows[taken]) == 0 &&
		 sender->plain.size < PROFILE_BYTES);
	pprof_clear(&sender->pprof);
	add_series(sender, rows);
	sender->request.samples += samples;
	if (sender->request.profiles == 1)
		sender->request.time_ns = time_ns;
	return taken;
}

static void send_rows(struct sender *sender, const struct row *rows, size_t count)
{
	uint64_t part = 0;

	for (size_t done = 0; done < count && !sender->has_ended;) {
		done += add_profile(sender, rows + done, count - done, part);
		if (done == count || rows[done].slice != rows[done - 1].slice)
			send_request(sender);
		part = done < count && by_profile(&rows[done], &rows[done - 1]) == 0 ? part + 1 : 0;
	}
}

int pyroscope_send(const struct profile *profile, const struct pyroscope_config *config)
{
	if (!profile->cells.count)
		return 0;

	struct sender sender = {
		.profile = profile,
		.config = config,
		.pprof = { .profile = profile,
			   .out = &sender.plain,
			   .limits = { MAX_DEPTH, SAMPLE_BYTES, MAX_NAME_BYTES } },
	};
	uint32_t sampled_count;
	size_t count = 0;
	struct row *rows = make_rows(&sender, &count);

	sender.types = sample_types_of(profile, &sampled_count);

	const bool is_ready = rows && sender.types && !sender.services.failed && !sender.part.failed;
	if (is_ready)
		send_rows(&sender, rows, count);

	const int rc = is_ready && !sender.request.body.failed ? 0 : -ENOMEM;
	free(rows);
	free(sender.types);
	dictionary_free(&sender.services);
	gzip_free(&sender.gzip);
	buf_free(&sender.plain);
	buf_free(&sender.compressed);
	buf_free(&sender.series);
	buf_free(&sender.part);
	buf_free(&sender.request.body);
	return rc;
}
