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

/* Whether so many of the chains that have been walked stop short that the code must lack frame pointers. */
bool frames_lack_pointers(const struct stack_findings *findings);

#endif
