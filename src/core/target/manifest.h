/*
 * manifest.h - the open events as a file's header lists them: all but the triggers, each with its ids.
 */
#ifndef FASTREC_CORE_TARGET_MANIFEST_H
#define FASTREC_CORE_TARGET_MANIFEST_H

#include "core/target/event_fds.h"
#include "io/write/description.h"

/* Zeroed memory is empty. It must not move once built. */
struct manifest {
	struct description description;
	struct described_event *events;
	struct buf *ids; /* of each event */
	struct buf tracing_data;
};

/* manifest_free() is due whatever it returns. The manifest points into the event list and the command line. */
int manifest_build(struct manifest *manifest, const struct event_list *events, const struct event_fds *fds,
		   size_t lane_count, const char *const *command_line, struct error *err);
void manifest_free(struct manifest *manifest);

#endif
