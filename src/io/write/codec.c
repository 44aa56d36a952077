#include "io/write/codec.h"

#include "io/record.h"
#include "io/write/matcher.h"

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

/* The quickest first, and so the matcher's before zstd's. */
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

struct verdict {
	struct tuning winner, challenger;
	size_t challenger_score;
};

struct codec {
	ZSTD_CCtx *context;
	struct matcher *matcher; /* from the first trial on, so that a quiet recording never has one */
	struct tuning tuning;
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

/*
 * Finds the tuning with the best trade of time for room. The matcher has no model for the first record of each kind,
 * which counts for too much in a slice. So if it has lost, but not by far, it is named as the challenger.
 */
static struct verdict run_trial(struct codec *codec, struct codec_input chunk, uint8_t *scratch, size_t room)
{
	const struct codec_input slice = slice_for_trial(chunk);
	struct verdict verdict = { .winner = untuned, .challenger = untuned };
	size_t best_score = SIZE_MAX;

	if (!codec->matcher)
		codec->matcher = matcher_create();
	for (const struct tuning *tuning = tunings; tuning < tunings + ARRAY_SIZE(tunings); tuning++) {
		const size_t this_score = score(*tuning, compress(codec, *tuning, slice, scratch, room), slice);

		if (this_score >= best_score)
			continue;
		if (verdict.winner.key && !tuning->key) {
			verdict.challenger = verdict.winner;
			verdict.challenger_score = best_score;
		}
		verdict.winner = *tuning;
		best_score = this_score;
	}
	if (verdict.challenger_score / 3 > best_score / 2)
		verdict.challenger = untuned;
	return verdict;
}

/* Compresses a chunk, and chooses the tuning for those that follow. */
static size_t compress_and_tune(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	const struct verdict verdict = run_trial(codec, input, out, room);
	const size_t challenger_size =
		verdict.challenger.key ? compress(codec, verdict.challenger, input, out, room) : 0;
	const size_t size = compress(codec, verdict.winner, input, out, room);
	const bool overturned = score(verdict.challenger, challenger_size, input) < score(verdict.winner, size, input);

	codec->tuning = overturned ? verdict.challenger : verdict.winner;
	codec->first_per_mille = per_mille(overturned ? challenger_size : size, input);
	codec->age = 0;
	return size;
}

static size_t compress_tuned(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	const size_t size = codec->age >= (codec->worsened ? LEAST_CHUNKS_PER_TRIAL : MOST_CHUNKS_PER_TRIAL)
				    ? compress_and_tune(codec, input, out, room)
				    : compress(codec, codec->tuning, input, out, room);

	codec->age++;
	codec->worsened = 2 * per_mille(size, input) > 3 * codec->first_per_mille;
	return size || !codec->tuning.key ? size : compress(codec, untuned, input, out, room);
}

size_t codec_compress(struct codec *codec, struct codec_input input, uint8_t *out, size_t room)
{
	/* Small chunks come when a recording is quiet, and then its records are not those of its last burst. */
	const bool can_tune = input.is_chunk && input.size >= LARGE_CHUNK_BYTES;

	/* The matcher is quicker than any level. */
	if (input.hurried)
		input.level = input.level > 1 || (can_tune && codec->tuning.key) ? 1 : HURRIED_LEVEL;
	if (can_tune && input.level == 1)
		return compress_tuned(codec, input, out, room);
	return compress(codec, untuned, input, out, room);
}
