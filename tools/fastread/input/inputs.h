/*
 * inputs.h - opens a list of paths one after another, and knows how many of their bytes have been read.
 */
#ifndef FASTREAD_INPUT_INPUTS_H
#define FASTREAD_INPUT_INPUTS_H

#include "io/read/data_reader.h"
#include "io/read/recording.h"

struct inputs {
	const char *const *paths; /* "-" is standard input */
	size_t count;
	struct data_reader *reader; /* NULL between two inputs */
	struct recording current;   /* its `info` is NULL then too */
	uint64_t closed_bytes;
	uint64_t total_bytes; /* 0 if unknown */
};

/* Checks that every path exists, and opens none. The paths must outlive `inputs`. Returns 0 or a negative errno. */
int inputs_init(struct inputs *inputs, const char *const *paths, size_t count, struct error *err);

static inline bool inputs_has_next(const struct inputs *inputs)
{
	return inputs->current.number < inputs->count;
}

/* Returns 0 or a negative errno. Either way, the next call opens the path after this one. */
int inputs_open_next(struct inputs *inputs, struct error *err);

/* Does nothing if no input is open. */
void inputs_close_current(struct inputs *inputs);

/* These two need an open input. */
const char *inputs_current_path(const struct inputs *inputs);
uint64_t inputs_bytes_read(const struct inputs *inputs);

/* What messages call a path. */
const char *inputs_name_of(const char *path);

#endif
