/*
 * draft.h - a file that is written under a hidden name, .fastrec-PID-NUMBER, and renamed once it is valid.
 *
 * The name must not start with the output's, since callers take any NAME.* for a finished recording.
 */
#ifndef FASTREC_IO_WRITE_PATH_DRAFT_H
#define FASTREC_IO_WRITE_PATH_DRAFT_H

#include "io/write/path/place.h"

#define DRAFT_NAME_BYTES 48

/* Returns the descriptor of a new, private and locked file in the place's folder, or a negative errno and no name. */
int draft_create(const struct place *place, char name[static DRAFT_NAME_BYTES]);

/* Deletes the entry if it is a draft of this user's whose writer is gone. */
void draft_remove_if_abandoned(const struct place *place, const char *name);

/* Does that for the whole folder. */
void draft_remove_all_abandoned(const struct place *place);

#endif
