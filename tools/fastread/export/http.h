/*
 * http.h - posts to one server, through libcurl.
 *
 * That and its thirty libraries are loaded only by http_open(), so no other command waits for them. No redirect is
 * followed, and a server on this machine is never reached through a proxy.
 */
#ifndef FASTREAD_EXPORT_HTTP_H
#define FASTREAD_EXPORT_HTTP_H

#include "fastread/export/credentials.h"

struct http;

struct http_config {
	const char *url; /* with a scheme */
	const char *content_type;
	const struct credentials *credentials;
	uint64_t timeout_ns; /* for a whole request */
};

/* Its text is on loan until the next request. */
struct http_answer {
	long status;	   /* 0 if there was no answer */
	const char *text;  /* the start of the body, or where a redirect leads; without an answer, why */
	bool has_our_type; /* the body is empty, or of the type that was posted */
	bool may_pass;	   /* there was no answer, for a reason that another try may not meet */
	bool is_untrusted; /* the server's certificate is */
	uint64_t retry_after_ns;
};

/*
 * Makes no connection. Returns 0 or a negative errno; a URL that is malformed, or would expose a secret, is ERROR_USAGE
 * and is not quoted.
 */
int http_open(struct http **out, const struct http_config *config, struct error *err);
void http_close(struct http *http); /* NULL is fine. */

struct http_answer http_post(struct http *http, const struct buf *body);

#endif
