/*
 * delivery.h - gets one request to Pyroscope, with further tries where those can help, or says why it could not.
 */
#ifndef FASTREAD_EXPORT_DELIVERY_H
#define FASTREAD_EXPORT_DELIVERY_H

#include "fastread/export/http.h"
#include "profile/export/pyroscope.h"

struct delivery {
	struct http *http;
	const struct credentials *credentials;
	const char *server; /* for messages */
};

enum delivery_outcome {
	DELIVERY_DONE,
	DELIVERY_REFUSED, /* for what is in this request. Others may pass */
	DELIVERY_FAILED,  /* and so would any other */
};

/* Fills in *err unless it is done. */
enum delivery_outcome deliver(const struct delivery *delivery, const struct pyroscope_request *request,
			      struct error *err);

#endif
