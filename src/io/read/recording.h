/*
 * recording.h - one of several recordings that are read in turn.
 */
#ifndef FASTREC_IO_READ_RECORDING_H
#define FASTREC_IO_READ_RECORDING_H

#include "io/read/data_info.h"
#include "io/read/pack.h"

struct recording {
	const struct data_info *info;
	const char *name; /* for messages */
	uint32_t number;  /* from 1, in the order of reading */
	const char *path; /* by which it can be opened again, if it is a file; or NULL */

	/* NULL unless it is in a pack. It then has no path, and nothing of this machine's stands for what it names. */
	const struct pack *pack;
	struct pack_member *member;
	const struct pack *first_pack; /* of the inputs */
};

#endif
