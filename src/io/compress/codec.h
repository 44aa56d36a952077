/*
 * codec.h - compresses bytes into one zstd frame. At level 1 it finds by trial the way that suits the recording.
 *
 * Threads: one at a time for each codec.
 */
#ifndef FASTREC_IO_COMPRESS_CODEC_H
#define FASTREC_IO_COMPRESS_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Asked before each block of a level above 1. Once it says so, all is done again as if hurried. */
struct codec_alarm {
	bool (*has_rung)(void *context);
	void *context;
};

struct codec_input {
	const uint8_t *bytes;
	size_t size;
	int32_t level;
	bool hurried;  /* a larger frame will do, if that takes less time */
	bool is_chunk; /* whole records, and like the chunks before and after; other bytes get plain zstd */
	const struct codec_alarm *alarm; /* or NULL */
};

struct codec;

/* Returns 0 or -ENOMEM. */
int codec_create(struct codec **out);
void codec_destroy(struct codec *codec); /* NULL is fine. */

/* Returns the frame's size; 0 if room is short or zstd has no memory. All the room may be written to. */
size_t codec_compress(struct codec *codec, struct codec_input input, uint8_t *out, size_t room);

#endif
