/*
 * excerpt.h - which records unpack keeps of a selection, and how it changes them so that any reader counts as fastread
 * does. Zeroed memory is ready for use.
 */
#ifndef FASTREAD_FILES_EXCERPT_H
#define FASTREAD_FILES_EXCERPT_H

#include "fastread/input/stream.h"

struct excerpt {
	struct dictionary sums; /* each counter's `period` is what the kept samples have added to it */
};

void excerpt_free(struct excerpt *excerpt);

/* Takes each record that the stream yields. Memory that runs out is a failure of the stream's. */
bool excerpt_keeps(struct excerpt *excerpt, struct stream *stream, const struct data_record *record);

/*
 * Changes the stored copy of a record that is kept: cuts a wait to the window, moves what came after the window to its
 * end, and takes the other samples' part out of the counters. Returns the record's time.
 */
uint64_t excerpt_adjust(const struct excerpt *excerpt, struct stream *stream, const struct data_record *record,
			uint8_t *copy);

#endif
