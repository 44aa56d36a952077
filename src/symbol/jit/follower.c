#include "symbol/jit/follower.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#define BLOCK_BYTES (4 * KIB) /* stdio's buffers are multiples of this */
#define FINGERPRINT_BLOCKS 64

/* Hashes a small file whole, and blocks from all over a large one, with the first and the last. */
static uint64_t fingerprint_of(int fd, uint64_t size)
{
	const uint64_t step = max_u64(BLOCK_BYTES, size / FINGERPRINT_BLOCKS);
	uint8_t block[BLOCK_BYTES];
	uint64_t hash = 0;

	for (uint64_t end = size; end; end = end > BLOCK_BYTES ? max_u64(sub_or_zero(end, step), BLOCK_BYTES) : 0) {
		const uint64_t start = sub_or_zero(end, BLOCK_BYTES);
		const ssize_t got = pread(fd, block, end - start, (off_t)start);

		hash = XXH3_64bits_withSeed(block, got < 0 ? 0 : (size_t)got, hash);
	}
	return hash;
}

bool follower_look(struct follower *follower, int fd, const struct map_status *status)
{
	const struct map_status *old = &follower->status;
	const bool is_same_file = old->device == status->device && old->inode == status->inode;

	/* A write in the same tick as the last one leaves the time as it was. */
	if (is_same_file && old->size == status->size && old->changed_ns == status->changed_ns && follower->is_settled)
		return false;

	/* What was skipped counts once it has been written again. */
	const bool is_repeated =
		status->size == follower->skipped_bytes && status->size && status->changed_ns != old->changed_ns;
	const bool is_rewritten =
		is_repeated || status->size < old->size || fingerprint_of(fd, old->size) != follower->fingerprint;
	if (is_rewritten)
		*follower = (struct follower){ .is_dump = follower->is_dump };
	follower->is_settled = clock_now_ns(CLOCK_REALTIME) > status->latest_ns;
	follower->status = *status;
	follower->fingerprint = fingerprint_of(fd, status->size);
	return is_rewritten;
}

void follower_skip(struct follower *follower)
{
	follower->offset = follower->skipped_bytes = follower->status.size;
}

void follower_rewind(struct follower *follower)
{
	follower->offset = follower->skipped_bytes;
	follower->taken_size = follower->text_bytes = 0;
	follower->skips_line = false;
	follower->dump = (struct jitdump){ 0 };
}

/* The line is cut at its end, or at the limit. */
static void copy_line(char *line, size_t length, struct buf *out)
{
	line[min_u64(length, PERF_MAP_LINE_BYTES)] = 0;
	if (!perf_map_is_code(line))
		return;
	buf_append(out, line, strcspn(line, "\r"));
	buf_append(out, "\n", 1);
}

static void take_lines(struct follower *follower, char *text, size_t size, bool takes_rest, struct buf *out)
{
	const uint64_t file_size = follower->status.size;

	for (char *newline; (newline = memchr(text, '\n', size)); text = newline + 1) {
		const size_t length = (size_t)(newline - text);

		if (!follower->skips_line)
			copy_line(text, length, out);
		follower->skips_line = false;
		follower->offset += length + 1;
		size -= length + 1;
	}
	if (follower->skips_line || size >= PERF_MAP_LINE_BYTES) {
		if (!follower->skips_line)
			copy_line(text, size, out);
		follower->skips_line = true;
		follower->offset += size;
	} else if (takes_rest && follower->offset + size == file_size && file_size % BLOCK_BYTES) {
		/* If the line goes on, it is read again, and replaces this. */
		copy_line(text, size, out);
		follower->taken_size = file_size;
	}
}

enum jit_problem follower_read(struct follower *follower, int fd, const struct dump_clock *clock, bool takes_rest,
			       struct buf *out, bool *has_more)
{
	const uint64_t size = follower->status.size, offset = follower->offset;
	const size_t wanted = min_u64(sub_or_zero(size, offset), JITDUMP_PIECE_BYTES), before = out->size;

	*has_more = false;
	if ((follower->is_dump ? follower->text_bytes : size) > PERF_MAP_MAX_BYTES)
		return JIT_TOO_LARGE;
	if (!wanted || follower->taken_size == size)
		return JIT_FINE;

	char *piece = malloc(wanted + 1);
	const ssize_t got = piece ? pread(fd, piece, wanted, (off_t)offset) : -1;
	if (got > 0 && follower->is_dump) {
		jitdump_parse(&follower->dump, clock, (const uint8_t *)piece, (size_t)got, out);
		follower->offset = follower->dump.offset;
	} else if (got > 0) {
		take_lines(follower, piece, (size_t)got, takes_rest, out);
	}
	free(piece);
	follower->text_bytes += out->size - before;
	*has_more = follower->offset > offset && follower->offset < size;
	return got < 0 ? JIT_UNREADABLE : follower->dump.is_damaged ? JIT_DAMAGED : JIT_FINE;
}
