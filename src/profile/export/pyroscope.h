/*
 * pyroscope.h - cuts a profile into the requests of Pyroscope's push API, each within the server's default limits.
 *
 * The server keeps a profile at one point in time, so there is one for each event, service and slice of time. Each
 * label of a sample would start a series, of which it takes 5,000, so there are none: the thread's name is the
 * outermost frame.
 */
#ifndef FASTREC_PROFILE_EXPORT_PYROSCOPE_H
#define FASTREC_PROFILE_EXPORT_PYROSCOPE_H

#include "base/container/buf.h"
#include "base/time/clock.h"
#include "profile/profile.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"
#define PYROSCOPE_CONTENT_TYPE "application/proto"

/* With SERVICE_DETAILS too, unless the service is given. */
#define PYROSCOPE_DETAILS (DETAIL_SYMBOL | DETAIL_DSO | DETAIL_CALLERS | DETAIL_COMMAND | DETAIL_TIME)
#define PYROSCOPE_SLICE_NS (15 * NS_PER_S) /* the shortest step of Grafana's graphs */

#define PYROSCOPE_MAX_LABELS 24 /* of the user's. The server takes 30, with ours and some of its own */
#define PYROSCOPE_MAX_LABEL_NAME_BYTES 1024
#define PYROSCOPE_MAX_LABEL_VALUE_BYTES 2048
#define PYROSCOPE_MAX_AGE_NS (3600 * NS_PER_S)
#define PYROSCOPE_MAX_LEAD_NS (600 * NS_PER_S)

struct pyroscope_label {
	const char *name, *value;
};

/* The server takes or refuses it for its time as a whole, so it is of one slice. */
struct pyroscope_request {
	struct buf body;
	uint64_t time_ns, samples, profiles;
};

/* All text is in UTF-8. */
struct pyroscope_config {
	const char *host;
	const char *service; /* or NULL */
	const struct pyroscope_label *labels;
	size_t label_count;
	uint64_t start_ns; /* of the recording. The part of a wait that lies before it is sent as of this time */
	bool (*send)(void *context, const struct pyroscope_request *request); /* returns false to end the rest */
	void *context;
};

/* Oldest first. The profile has dates. Returns 0 or -ENOMEM. */
int pyroscope_send(const struct profile *profile, const struct pyroscope_config *config);

#endif
