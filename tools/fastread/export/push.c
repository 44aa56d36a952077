/*
 * fastread push: sends each input's profiles to Grafana Pyroscope, once that input has been read.
 */
#include "fastread/commands.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "fastread/export/delivery.h"
#include "fastread/export/push_settings.h"
#include "fastread/report/collector.h"
#include "profile/export/services.h"

#include <inttypes.h>

#define MAX_REFUSALS_SHOWN 5

struct push {
	struct printer *printer;
	struct push_settings settings;
	struct credentials credentials;
	struct delivery delivery;
	struct collector collector;
	uint64_t sent_samples, sent_profiles, refused_samples;
	uint32_t refused_input; /* the number of the last that had a refusal */
	uint32_t refused_inputs;
};

static bool send_request(void *context, const struct pyroscope_request *request)
{
	struct push *push = context;
	const struct recording *input = &push->collector.stream.inputs.current;
	struct error err;

	switch (deliver(&push->delivery, request, &err)) {
	case DELIVERY_DONE:
		push->sent_samples += request->samples;
		push->sent_profiles += request->profiles;
		return true;
	case DELIVERY_REFUSED:
		if (push->refused_input != input->number && push->refused_inputs++ < MAX_REFUSALS_SHOWN)
			printer_error(push->printer, "%s: %s", input->name, err.text);
		push->refused_input = input->number;
		push->refused_samples += request->samples;
		return true;
	default:
		printer_error(push->printer, "stopped in %s: %s", input->name, err.text);
		push->collector.failures.is_fatal = true;
		return false;
	}
}

static void send_profile(struct push *push)
{
	const struct stream *stream = &push->collector.stream;
	const char *recorded_host = data_info_text(stream->inputs.current.info, FEATURE_HOSTNAME);
	struct buf host = { 0 };

	escape_terminal(&host, *recorded_host ? recorded_host : "unknown");

	const struct pyroscope_config config = {
		.host = push->settings.host ? push->settings.host : buf_text(&host),
		.service = push->settings.service,
		.labels = push->settings.labels,
		.label_count = push->settings.label_count,
		.start_ns = stream_date_ns(stream, stream->coverage.file.oldest_ns),
		.send = send_request,
		.context = push,
	};
	if (host.failed || pyroscope_send(&push->collector.profile, &config) < 0)
		failures_no_memory(&push->collector.failures);
	buf_free(&host);
}

static void on_file_end(void *context)
{
	struct push *push = context;
	struct profile *profile = &push->collector.profile;

	if (profile->cells.count && (profile->lacks_dates || !profile->first_ns))
		printer_error(
			push->printer,
			"%s has no dates, which Pyroscope needs; record with fastrec, or give perf record -k monotonic",
			push->collector.stream.inputs.current.name);
	else if (!push->collector.failures.is_fatal)
		send_profile(push);
	profile_clear(profile);
	profile->slice_ns = PYROSCOPE_SLICE_NS;
}

static void push_inputs(struct push *push, const struct read_options *options)
{
	struct collector *collector = &push->collector;
	struct read_options without_idle = *options;
	struct buf *out = &push->printer->out;

	/* An idle CPU's samples would count as CPU time that a service used. */
	without_idle.selection.no_idle = true;
	collector->profile.details = PYROSCOPE_DETAILS | (push->settings.service ? 0 : SERVICE_DETAILS) |
				     (options->inlined ? DETAIL_INLINED | DETAIL_LINE : 0);
	collector->profile.slice_ns = PYROSCOPE_SLICE_NS;
	collector->states_extent = true; /* a part of a run is what push is for */
	collector->on_file_end = on_file_end;
	collector->context = push;

	const bool is_read = collector_read(collector, &without_idle, push->printer);
	if (is_read)
		collector_warn_of_gaps(collector);
	if (is_read || push->sent_profiles) {
		buf_printf(out, "sent %" PRIu64 " sample%s in %" PRIu64 " profile%s to ", push->sent_samples,
			   plural(push->sent_samples), push->sent_profiles, plural(push->sent_profiles));
		escape_terminal(out, push->settings.server);
		buf_append(out, "\n", 1);
	}
	if (push->refused_inputs)
		printer_error(push->printer, "the server refused %" PRIu64 " sample%s of %" PRIu32 " file%s",
			      push->refused_samples, plural(push->refused_samples), push->refused_inputs,
			      plural(push->refused_inputs));
	collector_free(collector);
}

static int prepare(struct push *push, const struct read_options *options, struct error *err)
{
	if (push_settings_parse(&push->settings, options, err) < 0 ||
	    credentials_read(&push->credentials, options->credentials, err) < 0)
		return err->code;

	const struct http_config config = { push->settings.endpoint, PYROSCOPE_CONTENT_TYPE, &push->credentials,
					    push->settings.timeout_ns };
	push->delivery = (struct delivery){ .credentials = &push->credentials, .server = push->settings.server };
	return http_open(&push->delivery.http, &config, err);
}

enum exit_status push_run(const struct read_options *options, struct printer *printer)
{
	struct push push = { .printer = printer };
	enum exit_status status = EXIT_SOUND;
	struct error err;

	if (prepare(&push, options, &err) == 0) {
		push_inputs(&push, options);
	} else {
		printer_error(printer, "%s", err.text);
		status = err.kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
	}
	http_close(push.delivery.http);
	credentials_free(&push.credentials);
	push_settings_free(&push.settings);
	return status;
}
