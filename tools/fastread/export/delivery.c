#include "fastread/export/delivery.h"

#include "fastread/export/span.h"
#include "profile/export/pprof.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_TRIES 5
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define MAX_PAUSE_NS (60 * NS_PER_S)
#define MAX_QUOTED_BYTES 500

static bool is_worth_repeating(const struct http_answer *answer)
{
	return answer->may_pass || answer->status == 408 || answer->status == 429 ||
	       (answer->status / 100 == 5 && answer->status != 501);
}

static bool is_about_the_request(long status)
{
	return status == 400 || status == 413 || status == 422;
}

/* It doubles with each try. Up to half is left off by chance, so that hosts which failed together come back apart. */
static void pause_after(unsigned int tries, uint64_t at_least_ns)
{
	const uint64_t full_ns = FIRST_PAUSE_NS << (tries - 1);
	const uint64_t chance = clock_now_ns(CLOCK_MONOTONIC) * GOLDEN_RATIO >> 24;
	struct timespec left = timespec_from_ns(max_u64(full_ns - chance % (full_ns / 2), at_least_ns));

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

static const char *remedy_for(const struct delivery *delivery, const struct pyroscope_request *request,
			      const struct http_answer *answer)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	const long status = answer->status;

	if (answer->is_untrusted)
		return "name a file with its authority's certificate in SSL_CERT_FILE";
	if (!status)
		return "check the URL and that the server runs, or raise --timeout";
	if (status / 100 == 3)
		return "push follows no redirect, so give it the server's own URL";
	if (status == 401 || status == 403)
		return credentials_are_secret(delivery->credentials)
			       ? "check the credentials and the tenant"
			       : "give it --credentials, or set the PYROSCOPE_ variables that `man fastread` lists";
	if (is_worth_repeating(answer))
		return "push the file again later";
	if (!is_about_the_request(status))
		return "check that the URL is Pyroscope's, and not Grafana's";
	if (request->time_ns + PYROSCOPE_MAX_AGE_NS < now_ns)
		return "the samples are over an hour old, so raise the server's -validation.reject-older-than";
	if (request->time_ns > now_ns + PYROSCOPE_MAX_LEAD_NS)
		return "the samples are dated in the future, so check the recorded host's clock";
	return "check the server's limits";
}

static void explain(const struct delivery *delivery, const struct pyroscope_request *request,
		    const struct http_answer *answer, unsigned int tries, struct error *err)
{
	struct buf text = { 0 }, words = { 0 };

	credentials_redact(delivery->credentials, answer->text, &words);
	if (!answer->status)
		buf_printf(&text, "cannot reach %s", delivery->server);
	else
		buf_printf(&text, "%s answered %ld", delivery->server, answer->status);
	if (answer->status / 100 == 2)
		buf_printf(&text, ", but not as Pyroscope does");
	if (tries > 1)
		buf_printf(&text, " at the last of %u tries", tries);
	if (answer->retry_after_ns > MAX_PAUSE_NS)
		buf_printf(&text, " and wants a pause of %" PRIu64 " s", answer->retry_after_ns / NS_PER_S);

	const struct span quoted = span_trim(span_of(buf_text(&words)));
	const size_t length = utf8_length_within(quoted.text, quoted.length, MAX_QUOTED_BYTES);
	error_set(err, -EIO, "%s%s%.*s%s; %s", buf_text(&text), length ? ": " : "", (int)length, quoted.text,
		  length < quoted.length ? "..." : "", remedy_for(delivery, request, answer));
	buf_free(&text);
	buf_free(&words);
}

enum delivery_outcome deliver(const struct delivery *delivery, const struct pyroscope_request *request,
			      struct error *err)
{
	for (unsigned int tries = 1;; tries++) {
		const struct http_answer answer = http_post(delivery->http, &request->body);

		if (answer.status / 100 == 2 && answer.has_our_type)
			return DELIVERY_DONE;
		if (tries == MAX_TRIES || !is_worth_repeating(&answer) || answer.retry_after_ns > MAX_PAUSE_NS) {
			explain(delivery, request, &answer, tries, err);
			return is_about_the_request(answer.status) ? DELIVERY_REFUSED : DELIVERY_FAILED;
		}
		pause_after(tries, answer.retry_after_ns);
	}
}
