/*
 * frames.h - walks a sample's stack from the innermost frame: its call chain, then what its stack dump gives.
 */
#ifndef FASTREC_SYMBOL_FRAMES_H
#define FASTREC_SYMBOL_FRAMES_H

#include "symbol/resolver.h"

/* A sample without frames has its own address for one. One walk of a resolver at a time. */
struct frame_walk {
	const struct data_record *record; /* set this, and zero the rest */
	bool chain_only;		  /* set this too to get no frame from a sample without any */
	uint64_t frames;		  /* so far */
	uint64_t address;		  /* that the last frame was looked up by */
	uint64_t next, frames_in_mode;
	uint16_t mode;
	uint64_t user_frames,
		mapped_user_frames; /* of the chain; the second counts up to the first that is in no code */
	bool is_past_chain, is_deferred;
	bool is_cut;		      /* after the last frame: the stack is known to go on beyond it */
	struct unwind_result unwound; /* the frames that are left of it */
};

bool resolver_next_frame(struct resolver *resolver, struct frame_walk *walk, struct location *out);

#define FRAME_MEMO_BITS 15

/* A number of the caller's for each address that was met lately. Zeroed memory is an empty one. */
struct frame_memo {
	struct memo_entry {
		uint64_t address;
		uint32_t space, number;
	} entries[1 << FRAME_MEMO_BITS];

	/* A space is the addresses of one mode and process, in one of the resolver's generations. */
	struct memo_space {
		uint64_t generation, mode_and_pid;
		uint32_t number;
	} spaces[256];
	uint32_t last_space;
};

/* Gives a number to the frame that resolver_next_frame() gave last, if its location lasts. */
void frames_memorize(struct resolver *resolver, const struct frame_walk *walk, const struct location *location,
		     struct frame_memo *memo, uint32_t number);

/*
 * Takes the next frames of the call chain for as long as they have numbers, which is several times quicker than
 * resolver_next_frame(). `numbers` has room for the whole chain. Returns how many it took.
 */
size_t frames_recall(struct resolver *resolver, struct frame_walk *walk, struct frame_memo *memo, uint32_t *numbers);

/* Whether so many of the chains that have been walked stop short that the code must lack frame pointers. */
bool frames_lack_pointers(const struct stack_findings *findings);

#endif
