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
	RULE_ENTRY,	    /* near the entry point, so the root unless the frame pointer leads on */
	RULE_UNUSABLE,
	RULE_OTHER_STACK, /* the caller's frame is on a stack that the dump does not have */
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
	uint8_t depth_words; /* every register is saved within so many below the CFA; or 0 */
	int32_t cfa_offset;
	union {
		struct {
			uint32_t mask; /* of the registers */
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

/* Rules with expressions equal none. */
bool rule_equals(const struct rule *a, const struct rule *b);

static ALWAYS_INLINE bool frame_knows(const struct frame *frame, uint64_t number)
{
	return number < UNWIND_REGISTERS && (frame->known & REGISTER_BIT(number));
}

/* The end of any step. `restored` has the registers whose values are already the caller's. */
static ALWAYS_INLINE enum step frame_become_caller(const struct unwind_arch *arch, struct frame *frame,
						   uint64_t restored, uint64_t sp)
{
	/* Only the innermost function can have left its return address in a register, and sp where the call did. */
	const bool moves_up = sp > frame->values[arch->sp] || (sp == frame->values[arch->sp] && frame->pc_is_exact);
	const bool has_return = (restored & REGISTER_BIT(arch->return_address)) ||
				(arch->return_address != arch->pc && frame_knows(frame, arch->return_address));

	frame->values[arch->pc] = frame->values[arch->return_address];
	frame->values[arch->sp] = sp;
	frame->known = ((frame->known | restored) & arch->preserved) | REGISTER_BIT(arch->pc) | REGISTER_BIT(arch->sp);
	frame->pc_is_exact = frame->sp_is_low = false;
	return moves_up && has_return ? STEP_TAKEN : STEP_FAILED;
}

/*
 * Both make the frame its caller's, whose pc may still be signed. After any other result, the frame is of no use.
 * The first takes a rule of the last three kinds.
 */
enum step rule_apply_any(const struct rule *rule, const struct unwind_arch *arch, const struct stack_dump *stack,
			 struct frame *frame);
enum step rule_follow_frame_pointer(const struct unwind_arch *arch, const struct stack_dump *stack,
				    struct frame *frame);

/* rule_apply_any(), with a short way for the usual frame, which lies within the dump. */
static ALWAYS_INLINE enum step rule_apply(const struct rule *rule, const struct unwind_arch *arch,
					  const struct stack_dump *stack, struct frame *frame)
{
	const uint64_t cfa = frame->values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
	const uint64_t offset = cfa - stack->start;

	if (UNLIKELY(!rule->depth_words || offset > stack->size || offset < 8U * rule->depth_words ||
		     frame->sp_is_low || !frame_knows(frame, rule->cfa_register)))
		return rule_apply_any(rule, arch, stack, frame);
	for (size_t i = 0, count = rule->saved_count; i < count; i++)
		frame->values[rule->saved.registers[i]] =
			load_u64(stack->bytes + offset + 8 * (ptrdiff_t)rule->saved.words[i]);
	return frame_become_caller(arch, frame, rule->saved.mask, cfa);
}

#endif
