/*
 * inputs.h - opens the recordings that a list of paths stands for, one after another, and knows how many of their bytes
 * have been read. A path stands for one recording, or for all those in a pack.
 */
#ifndef FASTREAD_INPUT_INPUTS_H
#define FASTREAD_INPUT_INPUTS_H

#include "fastread/input/failures.h"
#include "fastread/pack/tar_reader.h"
#include "io/read/data_reader.h"
#include "io/read/recording.h"

#include <sys/stat.h>

#define STANDARD_INPUT_PATH "/dev/stdin" /* a recording's path, for "-" */

struct inputs_config {
	const char *const *paths; /* "-" is standard input. They must outlive the inputs */
	size_t path_count;
	enum pack_use pack_use;
	bool keeps_files; /* see `file` below. A pipe is then first read to its end */
};

struct inputs {
	size_t count;		    /* of recordings. A pipe counts as one until its turn */
	struct data_reader *reader; /* NULL between two inputs */
	struct recording current;   /* its `info` is NULL then too */
	uint64_t closed_bytes;
	uint64_t total_bytes; /* 0 if unknown */

	/* With keeps_files: the current input, as it was when it was opened. No descriptor for a directory or a member.
	 */
	struct extent file;
	struct stat file_status;
	bool is_nameless; /* it is standard input or a pipe */

	struct inputs_config config;
	struct failures *failures;
	struct input_path *paths;
	size_t next_path, next_member;
	struct pack *first_pack, *last_pack;
	char file_path[32];
};

/*
 * Checks that every path exists, and lists the packs among the regular files. Damage to a pack goes to the failures,
 * now or later. Returns 0 or a negative errno; either way, inputs_free() must follow. *inputs must not move.
 */
int inputs_init(struct inputs *inputs, const struct inputs_config *config, struct failures *failures,
		struct error *err);

/* Until then, the packs and the recordings' names last. */
void inputs_free(struct inputs *inputs);

static inline bool inputs_has_next(const struct inputs *inputs)
{
	return inputs->next_path < inputs->config.path_count;
}

/*
 * Returns 0 or a negative errno. Either way, the next call opens the recording after this one. `reader` stays NULL
 * for a pack without recordings, of which the failures have been told.
 */
int inputs_open_next(struct inputs *inputs, struct error *err);

/* Does nothing if no input is open. */
void inputs_close_current(struct inputs *inputs);

/* It needs an open input. */
uint64_t inputs_bytes_read(const struct inputs *inputs);

#endif
