#include "io/compress/codec.h"

#include "io/compress/matcher.h"
#include "io/format/record.h"

#include <errno.h>
#include <stdlib.h>

#define HURRIED_LEVEL (-5)
#define TRIAL_BYTES (96 * KIB)
#define LARGE_CHUNK_BYTES (5 * TRIAL_BYTES) /* worth a trial */
#define MOST_CHUNKS_PER_TRIAL 64
#define LEAST_CHUNKS_PER_TRIAL 8

/* A variant of level 1. 0 leaves a parameter as it is. */
struct tuning {
	enum match_key key; /* 0 for zstd's own search */
	int32_t strategy;
	int32_t hash_log;
	int32_t target_length; /* 1 searches just as 0 does, but stores literals without Huffman coding */
	size_t weight;	       /* of its size in a trial: 2% more time must save 1% of room */
};

/* The quickest first. */
static const struct tuning tunings[] = {
	{ MATCH_BY_EVENT, ZSTD_fast, 0, 1, 100 },
	{ MATCH_BY_EVENT, ZSTD_fast, 0, 0, 107 },
	{ MATCH_BY_FIELD, ZSTD_fast, 0, 0, 108 },
	{ 0, ZSTD_fast, 6, 1, 116 }, /* remembers only the last few records, which on a uniform stream are the best */
	{ 0, ZSTD_fast, 0, 1, 117 },
	{ 0, ZSTD_fast, 0, 0, 123 },
	{ 0, ZSTD_dfast, 0, 0, 130 }, /* looks for long matches first, which suits stack dumps */
};
static const struct tuning untuned = { 0 };

struct candidate {
	struct tuning tuning;
	size_t score;
};

struct codec {
	ZSTD_CCtx *context;
	struct matcher *matcher; /* from the first trial on, so that a quiet recording never has one */
	struct tuning tuning;
	struct tuning fallback; /* the best without the matcher */
	uint32_t age;		/* large chunks since the trial */
	size_t first_per_mille; /* the share of its size that the chunk of the trial kept */
	bool worsened;
};

int codec_create(struct codec **out)
{
	struct codec *codec = malloc(sizeof(*codec));

	if (codec)
		*codec = (struct codec){ .context = ZSTD_createCCtx(), .age = MOST_CHUNKS_PER_TRIAL };
	if (!codec || !codec->context) {
		free(codec);
		return -ENOMEM;
	}
	*out = codec;
	return 0;
}

void codec_destroy(struct codec *codec)
{
	if (!codec)
		return;
	ZSTD_freeCCtx(codec->context);
	matcher_destroy(codec->matcher);
	free(codec);
}

static size_t compress(struct codec *codec, struct tuning tuning, struct codec_input input, uint8_t *out, size_t room)
{
	ZSTD_CCtx *context = codec->context;

	ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, input.level);
	ZSTD_CCtx_setParameter(context, ZSTD_c_strategy, tuning.strategy);
	ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, tuning.hash_log);
	ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, tuning.target_length);
	if (tuning.key)
		return codec->matcher ? matcher_compress(codec->matcher, context, tuning.key, input.bytes, input.size,
							 out, room)
				      : 0;
	/* What level 1 has for a whole chunk. It has less for an input as short as a trial's. */
	if (tuning.strategy)
		ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);

	const size_t size = ZSTD_compress2(context, out, room, input.bytes, input.size);
	return ZSTD_isError(size) ? 0 : size;
}

/* From a record in the middle, as the first chunk starts with what the workload did to get going. */
static struct codec_input slice_for_trial(struct codec_input chunk)
{
	size_t at = 0;

	while (at < chunk.size / 2) {
		struct perf_event_header header;

		memcpy(&header, chunk.bytes + at, sizeof(header));
		at += max_u64(header.size, sizeof(header));
	}
	return (struct codec_input){ .bytes = chunk.bytes + at, .size = TRIAL_BYTES, .level = 1 };
}

/* The share of its size that the input has kept. */
static size_t per_mille(size_t size, struct codec_input input)
{
	return size ? 1000 * size / input.size : 1000;
}

/* The lower, the better. SIZE_MAX if it has saved nothing. */
static size_t score(struct tuning tuning, size_t size, struct codec_input input)
{
	return size && size < input.size ? size * tuning.weight : SIZE_MAX;
}

/* Of the matcher's tunings, or of the others, finds the one with the best trade of time for room. */
static struct candidate find_best(struct codec *codec, bool matched, struct codec_input slice, uint8_t *scratch,
				  size_t room)
{
	struct candidate best = { untuned, SIZE_MAX };

	for (const struct tuning *tuning = tunings; tuning < tunings + ARRAY_SIZE(tunings); tuning++) {
		const size_t size = (bool)tuning->key == matched ? compress(codec, *tuning, slice, scratch, room) : 0;

		if (score(*tuning, size, slice) < best.score)
			best = (struct candidate){ *tuning, score(*tuning, size, slice) };
	}
	return best;
}

/* A matcher that gives up on one chunk is likely to on the next. */
static size_t compress_or_fall_back(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	const size_t size = compress(codec, codec->tuning, input, out, room);

	if (size || !codec->tuning.key)
		return size;
	codec->tuning = codec->fallback;
	return compress(codec, codec->tuning, input, out, room);
}

/*
 * Compresses a chunk, and chooses the tuning for those that follow. The matcher has no model for the first record of
 * each kind, which counts for too much in a slice. So if it loses there, but not by far, the whole chunk decides.
 */
static size_t compress_and_tune(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	if (!codec->matcher)
		codec->matcher = matcher_create();

	const struct codec_input slice = slice_for_trial(input);
	const struct candidate matched = find_best(codec, true, slice, out, room);
	const struct candidate searched = find_best(codec, false, slice, out, room);
	const bool is_close = matched.score > searched.score && matched.score / 3 <= searched.score / 2;
	const size_t matched_size = is_close ? compress(codec, matched.tuning, input, out, room) : 0;

	codec->fallback = searched.tuning;
	codec->tuning = matched.score <= searched.score ? matched.tuning : searched.tuning;

	const size_t size = compress_or_fall_back(codec, input, out, room);
	const bool overturned = score(matched.tuning, matched_size, input) < score(codec->tuning, size, input);
	if (overturned)
		codec->tuning = matched.tuning;
	codec->first_per_mille = per_mille(overturned ? matched_size : size, input);
	codec->age = 0;
	return size;
}

static size_t compress_tuned(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	const size_t size = codec->age >= (codec->worsened ? LEAST_CHUNKS_PER_TRIAL : MOST_CHUNKS_PER_TRIAL)
				    ? compress_and_tune(codec, input, out, room)
				    : compress_or_fall_back(codec, input, out, room);

	codec->age++;
	codec->worsened = 2 * per_mille(size, input) > 3 * codec->first_per_mille;
	return size;
}

/* Returns false if the alarm rang. *size is as from compress(). */
static bool compress_until_alarm(struct codec *codec, struct codec_input input, ZSTD_outBuffer out, size_t *size)
{
	ZSTD_inBuffer in = { .src = input.bytes };
	size_t rc = 0;

	ZSTD_CCtx_reset(codec->context, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(codec->context, ZSTD_c_compressionLevel, input.level);
	ZSTD_CCtx_setPledgedSrcSize(codec->context, input.size);
	do {
		if (input.alarm->has_rung(input.alarm->context))
			return false;
		in.size = min_u64(in.size + ZSTD_BLOCKSIZE_MAX, input.size);
		rc = ZSTD_compressStream2(codec->context, &out, &in,
					  in.size < input.size ? ZSTD_e_continue : ZSTD_e_end);
	} while (in.size < input.size && !ZSTD_isError(rc));
	*size = rc ? 0 : out.pos;
	return true;
}

size_t codec_compress(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	/* Small chunks come when a recording is quiet, and then its records are not those of its last burst. */
	const bool can_tune = input.is_chunk && input.size >= LARGE_CHUNK_BYTES;
	size_t size;

	if (input.alarm && input.level > 1 && !input.hurried) {
		if (compress_until_alarm(codec, input, (ZSTD_outBuffer){ out, room, 0 }, &size))
			return size;
		input.hurried = true;
	}
	/* The matcher is quicker than any level. */
	if (input.hurried)
		input.level = input.level > 1 || (can_tune && codec->tuning.key) ? 1 : HURRIED_LEVEL;
	if (can_tune && input.level == 1)
		return compress_tuned(codec, input, out, room);
	return compress(codec, untuned, input, out, room);
}
