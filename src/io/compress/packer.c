#include "io/compress/packer.h"

#include "base/container/arena.h"
#include "io/compress/frame.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#define SMALL_BATCH_BYTES (64 * KIB) /* comes from a quiet time, and is mostly names and mappings */
#define MOST_BYTES_PER_TRIAL (32 * MIB)
#define GOOD_RATIO 8
#define STACK_DUMP_BYTES (2 * KIB) /* a record's mean size, from which the matcher is not tried */

struct packer {
	ZSTD_CCtx *context;
	struct matcher *matcher;
	uint8_t *gathered; /* libzstd's input */
	size_t batch_bytes;
	uint64_t bytes_until_trial;
	uint64_t poor_bytes; /* about as many as were packed since the matcher last did well */
	bool matcher_suits;
	bool noisy; /* the last batch hardly shrank, so one frame would have oversized blocks */
};

int packer_create(struct packer **out, size_t batch_bytes)
{
	struct packer *packer = malloc(sizeof(*packer));

	if (packer)
		*packer = (struct packer){ .context = ZSTD_createCCtx(),
					   .matcher = matcher_create(arch_has_wide_vectors()),
					   .gathered = arena_reserve(batch_bytes),
					   .batch_bytes = batch_bytes };
	if (!packer || !packer->context || !packer->matcher || !packer->gathered) {
		packer_destroy(packer);
		return -ENOMEM;
	}
	*out = packer;
	return 0;
}

void packer_destroy(struct packer *packer)
{
	if (!packer)
		return;
	ZSTD_freeCCtx(packer->context);
	matcher_destroy(packer->matcher);
	arena_release(packer->gathered, packer->batch_bytes);
	free(packer);
}

static size_t pack_by_matcher(struct packer *packer, struct record_list batch, uint8_t *out)
{
	const size_t room = batch.bytes, gap = frame_gap(room);

	return frame_to_records(out + gap, matcher_compress(packer->matcher, batch, out + gap, sub_or_zero(room, gap)),
				out);
}

/* Packs the gathered bytes as frames of frame_bytes each. */
static size_t pack_frames(struct packer *packer, size_t size, size_t frame_bytes, uint8_t *out)
{
	size_t used = 0;

	for (size_t at = 0; at < size; at += frame_bytes) {
		const size_t gap = frame_gap(size), room = sub_or_zero(size, used + gap);
		const size_t made = room ? ZSTD_compress2(packer->context, out + used + gap, room,
							  packer->gathered + at, min_u64(size - at, frame_bytes))
					 : 0;
		const size_t packed = frame_to_records(out + used + gap, ZSTD_isError(made) ? 0 : made, out + used);

		if (!packed)
			return 0;
		used += packed;
	}
	return used;
}

static size_t pack_by_zstd(struct packer *packer, struct record_list batch, int32_t level, uint8_t *out)
{
	record_list_gather(batch, packer->gathered);
	ZSTD_CCtx_reset(packer->context, ZSTD_reset_session_only); /* the last frame may have run out of room */
	ZSTD_CCtx_setParameter(packer->context, ZSTD_c_compressionLevel, level);

	size_t packed = packer->noisy ? 0 : pack_frames(packer, batch.bytes, batch.bytes, out);
	if (!packed)
		packed = pack_frames(packer, batch.bytes, FRAME_SAFE_BYTES, out);
	packer->noisy = batch.bytes > FRAME_SAFE_BYTES && (!packed || packed > batch.bytes / 5 * 2);
	return packed;
}

/*
 * The matcher loses on strings, and an event's type does not tell whether it has any. So when the matcher does poorly,
 * libzstd packs the same batch, and the better one is used until the next trial. The gap between trials doubles.
 */
size_t packer_pack(struct packer *packer, struct record_list batch, int32_t level, uint8_t *out)
{
	if (level > 1 || batch.bytes < SMALL_BATCH_BYTES || batch.bytes > MATCHER_MAX_BYTES ||
	    batch.bytes >= batch.count * STACK_DUMP_BYTES)
		return pack_by_zstd(packer, batch, level, out);

	const bool is_settled = packer->bytes_until_trial;
	const size_t matched = is_settled && !packer->matcher_suits ? 0 : pack_by_matcher(packer, batch, out);
	packer->bytes_until_trial = sub_or_zero(packer->bytes_until_trial, batch.bytes);
	if (matched && (is_settled || matched <= batch.bytes / GOOD_RATIO)) {
		packer->poor_bytes = is_settled ? packer->poor_bytes : 0;
		return matched;
	}

	const size_t searched = pack_by_zstd(packer, batch, level, out);
	if (!is_settled) {
		packer->matcher_suits = matched && matched <= searched + searched / 8;
		packer->bytes_until_trial = packer->poor_bytes;
		packer->poor_bytes = min_u64(2 * packer->poor_bytes + batch.bytes, MOST_BYTES_PER_TRIAL);
	}
	return searched;
}
