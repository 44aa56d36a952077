/*
 * recordings.h - copies inputs into a pack as they are, each under its own name if that is free.
 */
#ifndef FASTREAD_PACK_RECORDINGS_H
#define FASTREAD_PACK_RECORDINGS_H

#include "fastread/input/inputs.h"
#include "fastread/pack/tar_writer.h"

/*
 * Copies the open input, for which `keeps_files` was set. `names` holds those that are taken, and is zeroed at first.
 * Returns the name that it got. A failure is the writer's.
 */
const char *recordings_add(struct tar_writer *writer, struct dictionary *names, const struct inputs *inputs);

#endif
