/*
 * tar_reader.h - finds the members of a pack, with libarchive. The tar is untrusted: nothing is unpacked by its name,
 * and no link is followed.
 *
 * The members of a plain tar in a regular file stay where they are. Those of a compressed or piped one are copied to
 * one nameless temporary file.
 */
#ifndef FASTREAD_PACK_TAR_READER_H
#define FASTREAD_PACK_TAR_READER_H

#include "io/read/input.h"
#include "io/read/pack.h"

enum pack_use {
	PACK_USE_ALL,
	PACK_USE_RECORDINGS, /* symbols are not copied */
	PACK_USE_VERIFIED,   /* all checksums are compared at once */
};

/* Whether the input begins as a tar does, or as gzip, zstd or xz. It uses up none of it. */
bool tar_is_at(struct input *input);

/* Adds what is sound to a new pack, whose on_error is told of the rest. The input may be closed afterwards. */
void tar_read(struct pack *pack, struct input *input, enum pack_use use);

#endif
