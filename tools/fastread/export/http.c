#include "fastread/export/http.h"

#include <errno.h>

#ifdef HAVE_LIBCURL

#include "base/time/clock.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_BODY_BYTES (2 * CREDENTIALS_MAX_BYTES) /* so that a secret near its start is whole, and is recognised */

struct curl {
	__typeof__(curl_easy_init) *easy_init;
	__typeof__(curl_easy_setopt) *easy_setopt;
	__typeof__(curl_easy_perform) *easy_perform;
	__typeof__(curl_easy_getinfo) *easy_getinfo;
	__typeof__(curl_easy_strerror) *easy_strerror;
	__typeof__(curl_easy_cleanup) *easy_cleanup;
	__typeof__(curl_slist_append) *slist_append;
	__typeof__(curl_slist_free_all) *slist_free_all;
	__typeof__(curl_url) *url;
	__typeof__(curl_url_set) *url_set;
	__typeof__(curl_url_get) *url_get;
	__typeof__(curl_url_cleanup) *url_cleanup;
	__typeof__(curl_free) *free;
};

struct http {
	struct curl curl;
	CURL *handle;
	CURLU *url;
	struct curl_slist *headers;
	const char *content_type;
	struct buf body;
	char problem[CURL_ERROR_SIZE];
};

#define FIND(name) (curl->name = (__typeof__(curl->name))dlsym(library, "curl_" #name))
#define SET(option, value) (http->curl.easy_setopt(http->handle, CURLOPT_##option, value) == CURLE_OK)
#define GET(info, out) http->curl.easy_getinfo(http->handle, CURLINFO_##info, out)

static bool load(struct curl *curl)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_NODELETE);
	if (!library)
		return false;

	const bool complete = FIND(easy_init) && FIND(easy_setopt) && FIND(easy_perform) && FIND(easy_getinfo) &&
			      FIND(easy_strerror) && FIND(easy_cleanup) && FIND(slist_append) && FIND(slist_free_all) &&
			      FIND(url) && FIND(url_set) && FIND(url_get) && FIND(url_cleanup) && FIND(free);
	dlclose(library);
	return complete;
}

static bool is_loopback(const char *host)
{
	struct in_addr address;

	return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
	       (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static bool is_plain(const char *scheme)
{
	return strcmp(scheme, "https") != 0;
}

/* Whether the URL has the part, and it passes the test if there is one. */
static bool has_part(const struct http *http, CURLUPart part, bool (*test)(const char *text))
{
	char *text = NULL;
	const bool has = http->curl.url_get(http->url, part, &text, 0) == CURLUE_OK && (!test || test(text));

	http->curl.free(text);
	return has;
}

static int check_url(const struct http *http, const struct http_config *config, struct error *err)
{
	const char *fault = NULL;

	if (http->curl.url_set(http->url, CURLUPART_URL, config->url, 0) != CURLUE_OK)
		fault = "the URL is malformed; write it like http://localhost:4040";
	else if (credentials_are_secret(config->credentials) && has_part(http, CURLUPART_SCHEME, is_plain) &&
		 !has_part(http, CURLUPART_HOST, is_loopback))
		fault = "http:// would carry the credentials unencrypted to another host; use https://, or a proxy on "
			"localhost";
	return fault ? error_set_kind(err, ERROR_USAGE, -EINVAL, "%s", fault) : 0;
}

/* libcurl would only say that it cannot connect. */
static bool is_network_forbidden(void)
{
	static const int families[] = { AF_INET, AF_INET6 };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const int fd = socket(families[i], SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd >= 0)
			close(fd);
		if (fd >= 0 || (errno != EAFNOSUPPORT && errno != EPERM))
			return false;
	}
	return true;
}

static size_t keep_body(const char *bytes, size_t size, size_t count, void *context)
{
	struct buf *body = context;

	buf_append(body, bytes, min_u64(size * count, MAX_BODY_BYTES - body->size));
	return size * count;
}

static bool add_header(struct http *http, const char *start, const char *value)
{
	struct buf line = { 0 };

	buf_printf(&line, "%s%s", start, value);

	struct curl_slist *headers = line.failed ? NULL : http->curl.slist_append(http->headers, buf_text(&line));
	if (headers)
		http->headers = headers;
	buf_free(&line);
	return headers;
}

static bool set_credentials(struct http *http, const struct credentials *given)
{
	return (!given->user.size ||
		(SET(USERNAME, buf_text(&given->user)) && SET(PASSWORD, buf_text(&given->password)))) &&
	       (!given->token.size || add_header(http, "Authorization: Bearer ", buf_text(&given->token))) &&
	       (!given->tenant.size || add_header(http, "X-Scope-OrgID: ", buf_text(&given->tenant)));
}

static bool set_options(struct http *http, const struct http_config *config)
{
	const char *authorities = getenv("SSL_CERT_FILE");
	const long timeout_ms = (long)clamp_u64(config->timeout_ns / NS_PER_MS, 1, INT32_MAX);

	/* An empty Expect spares the round trip in which libcurl asks before it sends a large body. */
	return add_header(http, "Content-Type: ", config->content_type) && add_header(http, "Expect:", "") &&
	       set_credentials(http, config->credentials) && SET(HTTPHEADER, http->headers) && SET(CURLU, http->url) &&
	       SET(USERAGENT, "fastread/" FASTREC_VERSION) && SET(TIMEOUT_MS, timeout_ms) &&
	       SET(ERRORBUFFER, http->problem) && SET(WRITEFUNCTION, keep_body) && SET(WRITEDATA, &http->body) &&
	       (!has_part(http, CURLUPART_HOST, is_loopback) || SET(PROXY, "")) &&
	       (!authorities || !*authorities || SET(CAINFO, authorities));
}

static int set_up(struct http *http, const struct http_config *config, struct error *err)
{
	http->content_type = config->content_type;
	http->handle = http->curl.easy_init();
	http->url = http->curl.url();
	if (!http->handle || !http->url)
		return error_no_memory(err);
	if (check_url(http, config, err) < 0)
		return err->code;
	if (is_network_forbidden())
		return error_set(err, -EAFNOSUPPORT,
				 "this process may not use the network; under systemd, add "
				 "RestrictAddressFamilies=AF_INET AF_INET6 with `systemctl edit fastrec`");
	return set_options(http, config) ? 0 : error_no_memory(err);
}

int http_open(struct http **out, const struct http_config *config, struct error *err)
{
	struct curl curl;

	if (!load(&curl))
		return error_set(err, -ENOSYS,
				 "push needs libcurl 7.66 or later, which is not installed; on Debian and Ubuntu its "
				 "package is libcurl4");

	struct http *http = calloc(1, sizeof(*http));
	if (!http)
		return error_no_memory(err);
	http->curl = curl;

	const int rc = set_up(http, config, err);
	if (rc < 0)
		http_close(http);
	else
		*out = http;
	return rc;
}

void http_close(struct http *http)
{
	if (!http)
		return;
	http->curl.easy_cleanup(http->handle);
	http->curl.url_cleanup(http->url);
	http->curl.slist_free_all(http->headers);
	buf_free(&http->body);
	free(http);
}

static bool may_pass(CURLcode code)
{
	switch (code) {
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_OPERATION_TIMEDOUT:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
	case CURLE_GOT_NOTHING:
	case CURLE_PARTIAL_FILE:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
		return true;
	default:
		return false;
	}
}

struct http_answer http_post(struct http *http, const struct buf *body)
{
	struct http_answer answer = { 0 };
	char *type = NULL, *target = NULL;
	curl_off_t retry_after_s = 0;

	buf_truncate(&http->body, 0);
	http->problem[0] = 0;

	const CURLcode code = SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size) && SET(POSTFIELDS, body->data)
				      ? http->curl.easy_perform(http->handle)
				      : CURLE_OUT_OF_MEMORY;
	if (code != CURLE_OK)
		return (struct http_answer){ .text = http->problem[0] ? http->problem : http->curl.easy_strerror(code),
					     .may_pass = may_pass(code),
					     .is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION };
	GET(RESPONSE_CODE, &answer.status);
	GET(CONTENT_TYPE, &type);
	GET(REDIRECT_URL, &target);
	GET(RETRY_AFTER, &retry_after_s);
	answer.text = target ? target : buf_text(&http->body);
	answer.has_our_type =
		!http->body.size || (type && strncasecmp(type, http->content_type, strlen(http->content_type)) == 0);
	answer.retry_after_ns = retry_after_s > 0 ? min_u64((uint64_t)retry_after_s, UINT32_MAX) * NS_PER_S : 0;
	return answer;
}

#else

int http_open(struct http **out, const struct http_config *config, struct error *err)
{
	(void)out;
	(void)config;
	return error_set(err, -ENOSYS,
			 "push needs libcurl, and this fastread was built without it; install libcurl4-openssl-dev, "
			 "and build again");
}

void http_close(struct http *http)
{
	(void)http;
}

struct http_answer http_post(struct http *http, const struct buf *body)
{
	(void)http;
	(void)body;
	return (struct http_answer){ .text = strerror(ENOSYS) };
}

#endif
