/*
 * rule.h - how to get from one frame's registers to its caller's, at one address; and doing so.
 */
#ifndef FASTREC_UNWIND_RULE_H
#define FASTREC_UNWIND_RULE_H

#include "unwind/arch.h"

#define RULE_MAX_SAVED 12
#define RULE_MAX_OPERATIONS 160
#define RULE_CFA UNWIND_REGISTERS /* as the target of an expression */

enum rule_kind {
	RULE_MISSING,	    /* nothing is known, though the frame pointer may lead on */
	RULE_FRAME_POINTER, /* nothing but that the language keeps one */
	RULE_ENTRY, /* nothing but that it is near the entry point, so it is the root unless the frame pointer leads on
		     */
	RULE_UNUSABLE,
	RULE_ROOT,
	RULE_SIMPLE,
	RULE_GENERAL,
	RULE_SIGRETURN, /* see unwind_arch.signal_registers_offset */
};

/* A DWARF operation. */
struct operation {
	uint8_t atom;
	uint8_t target; /* the register that its expression is for */
	bool is_last;	/* of that expression */
	uint64_t numbers[2];
};

/* The CFA's expression, and then one for each register that has changed. */
struct general_rule {
	bool is_signal_frame;
	size_t count;
	struct operation operations[];
};

struct rule {
	uint8_t kind;
	uint8_t cfa_register, saved_count;
	int32_t cfa_offset;
	union {
		struct {
			uint8_t registers[RULE_MAX_SAVED];
			int16_t words[RULE_MAX_SAVED]; /* from the CFA to where each is saved */
		} saved;
		struct general_rule *general; /* the rule's own */
	};
};

struct frame {
	uint64_t values[UNWIND_REGISTERS];
	uint64_t known;	  /* a bit for each */
	bool pc_is_exact; /* it is where the thread was stopped, and no return address */
	bool sp_is_low;	  /* sp is only a lower bound, after a frame record that can lie anywhere in its frame */
};

struct stack_dump {
	const uint8_t *bytes;
	uint64_t start, size;
};

enum step {
	STEP_TAKEN,
	STEP_PAST_DUMP, /* it needs bytes above the dump */
	STEP_FAILED,
};

void rule_free(struct rule *rule);

/*
 * Both make the frame its caller's, whose pc may still be signed. After any other result, the frame is of no use.
 * The first takes a rule of the last three kinds.
 */
enum step rule_apply(const struct rule *rule, const struct unwind_arch *arch, const struct stack_dump *stack,
		     struct frame *frame);
enum step rule_follow_frame_pointer(const struct unwind_arch *arch, const struct stack_dump *stack,
				    struct frame *frame);

#endif
