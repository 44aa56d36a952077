/*
 * captions.h - what a flame graph says of its recording, as it is often passed on without the command that made it.
 */
#ifndef FASTREAD_FLAME_CAPTIONS_H
#define FASTREAD_FLAME_CAPTIONS_H

#include "fastread/report/collector.h"
#include "profile/flame/graph.h"

/* Zeroed memory is ready for use. */
struct captions {
	struct buf title, sides[SIDE_COUNT], dates[SIDE_COUNT], losses;
};

/* Sets the texts of `config`, which last until captions_free(). Returns false if out of memory. */
bool captions_write(struct captions *captions, const struct read_options *options, const struct collector *collector,
		    struct flame_config *config);
void captions_free(struct captions *captions);

#endif
