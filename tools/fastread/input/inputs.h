/*
 * inputs.h - opens the recordings that a list of paths stands for, one after another, and knows how many of their bytes
 * have been read. A path stands for one recording, or for all those in a folder or a pack.
 */
#ifndef FASTREAD_INPUT_INPUTS_H
#define FASTREAD_INPUT_INPUTS_H

#include "fastread/cli/read_options.h"
#include "fastread/input/failures.h"
#include "fastread/input/input_list.h"
#include "fastread/pack/tar_reader.h"
#include "io/read/data_reader.h"
#include "io/read/recording.h"

#include <sys/stat.h>

#define STANDARD_INPUT_PATH "/dev/stdin" /* a recording's path, for "-" */

struct inputs_config {
	const struct selection *selection; /* for its inputs. It must outlive them */
	enum pack_use pack_use;
	bool looks_back;  /* the stamped files go with a live perf.data even if that is the first of its run */
	bool keeps_files; /* see `file` below. A pipe is then first read to its end */
};

struct inputs {
	size_t count;		    /* of recordings that are not skipped. A pipe counts as one until its turn */
	struct data_reader *reader; /* NULL between two inputs */
	struct recording current;   /* its `info` is NULL then too */
	struct input_source source; /* of the same */
	uint64_t closed_bytes;
	uint64_t total_bytes; /* 0 if unknown */

	/* With keeps_files: the current input, as it was when it was opened. No descriptor for a directory or a member.
	 */
	struct extent file;
	struct stat file_status;
	bool is_nameless; /* it is standard input or a pipe */

	struct inputs_config config;
	struct failures *failures;
	struct input_list sources;
	size_t next;
	struct pack *first_pack, *last_pack;
	char file_path[32];
};

/*
 * Checks that every path exists, and lists the folders, and the packs among the regular files. Damage to a pack goes to
 * the failures, now or later. Returns 0 or a negative errno; either way, inputs_free() must follow. *inputs must not
 * move.
 */
int inputs_init(struct inputs *inputs, const struct inputs_config *config, struct failures *failures,
		struct error *err);

/* Until then, the packs and the recordings' names last. */
void inputs_free(struct inputs *inputs);

/* Takes the sources that are marked as skipped off the list. Call it while no input is open. */
void inputs_drop_skipped(struct inputs *inputs);

static inline bool inputs_has_next(const struct inputs *inputs)
{
	return inputs->next < input_list_count(&inputs->sources);
}

/*
 * Returns 0 or a negative errno. Either way, the next call opens the recording after this one. `reader` stays NULL
 * for a pipe that turns out to be a pack, whose recordings come next, and for a file that has left its folder.
 */
int inputs_open_next(struct inputs *inputs, struct error *err);

/* Does nothing if no input is open. */
void inputs_close_current(struct inputs *inputs);

/* It needs an open input. */
uint64_t inputs_bytes_read(const struct inputs *inputs);

#endif
