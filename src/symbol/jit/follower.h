/*
 * follower.h - reads what has been added to a perf map or a jitdump since last time, as the text of perf_map.h.
 *
 * Of a perf map it gives only the lines that name code.
 */
#ifndef FASTREC_SYMBOL_JIT_FOLLOWER_H
#define FASTREC_SYMBOL_JIT_FOLLOWER_H

#include "symbol/jit/jitdump.h"
#include "symbol/jit/map_file.h"

/* Set is_dump, and zero the rest. */
struct follower {
	bool is_dump;
	bool skips_line;	  /* `offset` is in a line that was cut */
	bool is_settled;	  /* a further write would change its time */
	struct map_status status; /* at the last follower_look() */
	uint64_t fingerprint;	  /* of the file then */
	uint64_t offset, skipped_bytes;
	uint64_t taken_size; /* of the file, when its last line was taken without a newline */
	uint64_t text_bytes; /* given so far */
	struct jitdump dump;
};

/* Looks at the file that is there now. Returns true, and starts again, if it is not the earlier one with more added. */
bool follower_look(struct follower *follower, int fd, const struct map_status *status);

/* Leaves out all that the file had at the last look. */
void follower_skip(struct follower *follower);

/* Starts again, after what was skipped. */
void follower_rewind(struct follower *follower);

/*
 * Appends the next piece of what the file had at the last look, and sets *has_more. With takes_rest, a last line counts
 * without its newline, unless the writer's buffer seems to have cut it. `clock` is for a dump.
 */
enum jit_problem follower_read(struct follower *follower, int fd, const struct dump_clock *clock, bool takes_rest,
			       struct buf *out, bool *has_more);

#endif
