#include "unwind/rule.h"

#include <dwarf.h>
#include <stdlib.h>

#define EXPRESSION_DEPTH 16
#define FRAME_MAX_BYTES (8 * MIB) /* an address further above the dump is not on this stack */

struct evaluation {
	const struct frame *frame;
	const struct stack_dump *stack;
	uint64_t cfa;
	uint64_t values[EXPRESSION_DEPTH];
	size_t depth;
	enum step result;
	bool is_value; /* the top is the register's value, and not where that is saved */
};

void rule_free(struct rule *rule)
{
	if (rule->kind == RULE_GENERAL)
		free(rule->general);
	rule->kind = RULE_MISSING;
}

bool rule_equals(const struct rule *a, const struct rule *b)
{
	return a->kind != RULE_GENERAL && a->kind == b->kind && a->cfa_register == b->cfa_register &&
	       a->cfa_offset == b->cfa_offset && a->saved_count == b->saved_count &&
	       memcmp(a->saved.registers, b->saved.registers, a->saved_count) == 0 &&
	       memcmp(a->saved.words, b->saved.words, a->saved_count * sizeof(a->saved.words[0])) == 0;
}

static ALWAYS_INLINE enum step read_word(const struct stack_dump *stack, uint64_t address, uint64_t *out)
{
	const uint64_t offset = address - stack->start;

	if (UNLIKELY(offset >= stack->size || stack->size - offset < 8))
		return offset < stack->size + FRAME_MAX_BYTES ? STEP_PAST_DUMP : STEP_FAILED;
	*out = load_u64(stack->bytes + offset);
	return STEP_TAKEN;
}

/* The frame pointer points at where its caller's is saved. */
static bool find_cfa_by_frame_record(const struct rule *rule, const struct unwind_arch *arch, const struct frame *frame,
				     uint64_t *cfa)
{
	for (size_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved.registers[i] == arch->fp) {
			*cfa = frame->values[arch->fp] - (uint64_t)(8 * (int64_t)rule->saved.words[i]);
			return true;
		}
	}
	return false;
}

static ALWAYS_INLINE enum step apply_simple(const struct rule *rule, const struct unwind_arch *arch,
					    const struct stack_dump *stack, struct frame *frame)
{
	uint64_t cfa = frame->values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset, restored = 0;

	if (UNLIKELY(!frame_knows(frame, rule->cfa_register)) ||
	    (UNLIKELY(frame->sp_is_low) && rule->cfa_register == arch->sp &&
	     !find_cfa_by_frame_record(rule, arch, frame, &cfa)))
		return STEP_FAILED;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const uint8_t number = rule->saved.registers[i];
		const uint64_t address = cfa + (uint64_t)(8 * (int64_t)rule->saved.words[i]);
		const enum step read = read_word(stack, address, &frame->values[number]);

		/* In an epilogue a register is saved below sp, but has been restored already. */
		if (LIKELY(read == STEP_TAKEN))
			restored |= REGISTER_BIT(number);
		else if (read == STEP_PAST_DUMP || address >= stack->start)
			return read;
	}
	return frame_become_caller(arch, frame, restored, cfa);
}

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth == EXPRESSION_DEPTH)
		state->result = STEP_FAILED;
	else
		state->values[state->depth++] = value;
}

static uint64_t pop(struct evaluation *state)
{
	if (!state->depth)
		state->result = STEP_FAILED;
	return state->depth ? state->values[--state->depth] : 0;
}

static void push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
	if (frame_knows(state->frame, number))
		push(state, state->frame->values[number] + offset);
	else
		state->result = STEP_FAILED;
}

static void combine(struct evaluation *state, uint8_t atom)
{
	const uint64_t b = pop(state), a = pop(state);

	switch (atom) {
	case DW_OP_plus:
		return push(state, a + b);
	case DW_OP_minus:
		return push(state, a - b);
	case DW_OP_mul:
		return push(state, a * b);
	case DW_OP_and:
		return push(state, a & b);
	case DW_OP_or:
		return push(state, a | b);
	case DW_OP_shl:
		return push(state, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(state, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(state, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(state, (int64_t)a < (int64_t)b);
	default:
		state->result = STEP_FAILED;
	}
}

static void dereference(struct evaluation *state)
{
	const uint64_t address = pop(state);
	uint64_t value = 0;

	if (state->result == STEP_TAKEN)
		state->result = read_word(state->stack, address, &value);
	push(state, value);
}

/* There are no branches, so an expression takes as many steps as it has operations. */
static void perform(struct evaluation *state, const struct operation *operation)
{
	const uint8_t atom = operation->atom;
	const uint64_t number = operation->numbers[0];

	state->is_value = atom == DW_OP_stack_value || atom == DW_OP_regx;
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		push(state, (uint64_t)atom - DW_OP_lit0);
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		push(state, number);
	else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		push_register(state, (uint64_t)atom - DW_OP_breg0, number);
	else if (atom == DW_OP_bregx || atom == DW_OP_regx)
		push_register(state, number, atom == DW_OP_bregx ? operation->numbers[1] : 0);
	else if (atom == DW_OP_call_frame_cfa)
		push(state, state->cfa);
	else if (atom == DW_OP_plus_uconst)
		push(state, pop(state) + number);
	else if (atom == DW_OP_deref)
		dereference(state);
	else if (atom == DW_OP_drop)
		pop(state);
	else if (atom != DW_OP_stack_value && atom != DW_OP_nop)
		combine(state, atom);
}

/* Evaluates the expression at *cursor, and moves that past it. */
static enum step evaluate(struct evaluation *state, const struct operation **cursor, uint64_t *out)
{
	const bool is_cfa = (*cursor)->target == RULE_CFA;

	state->depth = 0;
	state->result = STEP_TAKEN;
	do {
		if (state->result == STEP_TAKEN)
			perform(state, *cursor);
	} while (!(*cursor)++->is_last);
	if (state->result == STEP_TAKEN && !is_cfa && !state->is_value)
		dereference(state);
	if (state->result == STEP_TAKEN)
		*out = pop(state);
	return state->result;
}

static enum step apply_general(const struct general_rule *rule, const struct unwind_arch *arch,
			       const struct stack_dump *stack, struct frame *frame)
{
	const struct frame callee = *frame;
	struct evaluation state = { .frame = &callee, .stack = stack };
	const struct operation *next = rule->operations;
	const enum step found = frame->sp_is_low ? STEP_FAILED : evaluate(&state, &next, &state.cfa);
	uint64_t restored = 0, sp = state.cfa;

	if (found != STEP_TAKEN)
		return found;
	while (next < rule->operations + rule->count) {
		const uint8_t number = next->target;
		const enum step read = evaluate(&state, &next, number == arch->sp ? &sp : &frame->values[number]);

		if (read == STEP_TAKEN)
			restored |= REGISTER_BIT(number);
		else if (read == STEP_PAST_DUMP || number == arch->return_address || number == arch->sp)
			return read;
	}

	const enum step result = frame_become_caller(arch, frame, restored, sp);
	if (!rule->is_signal_frame || !(restored & REGISTER_BIT(arch->return_address)))
		return result;
	/* The handler may have had a stack of its own. */
	frame->known |= restored;
	frame->pc_is_exact = true;
	return STEP_TAKEN;
}

static enum step return_from_signal(const struct unwind_arch *arch, const struct stack_dump *stack, struct frame *frame)
{
	const uint64_t saved = frame->values[arch->sp] + arch->signal_registers_offset;

	if (frame->sp_is_low)
		return STEP_FAILED;
	for (uint64_t number = 0; number <= arch->pc; number++) {
		const enum step read = read_word(stack, saved + 8 * number, &frame->values[number]);

		if (read != STEP_TAKEN)
			return read;
		frame->known |= REGISTER_BIT(number);
	}
	frame->pc_is_exact = true;
	return STEP_TAKEN;
}

enum step rule_apply_any(const struct rule *rule, const struct unwind_arch *arch, const struct stack_dump *stack,
			 struct frame *frame)
{
	if (LIKELY(rule->kind == RULE_SIMPLE))
		return apply_simple(rule, arch, stack, frame);
	if (rule->kind == RULE_GENERAL)
		return apply_general(rule->general, arch, stack, frame);
	return return_from_signal(arch, stack, frame);
}

enum step rule_follow_frame_pointer(const struct unwind_arch *arch, const struct stack_dump *stack, struct frame *frame)
{
	const uint64_t record = frame->values[arch->fp];

	if (!frame_knows(frame, arch->fp) || record % 8 || record < frame->values[arch->sp])
		return STEP_FAILED;

	enum step step = read_word(stack, record + 8, &frame->values[arch->return_address]);
	if (step == STEP_TAKEN)
		step = read_word(stack, record, &frame->values[arch->fp]);
	if (step != STEP_TAKEN)
		return step;
	/* Where the other registers were saved is not known. */
	frame->known = 0;
	step = frame_become_caller(arch, frame, REGISTER_BIT(arch->fp) | REGISTER_BIT(arch->return_address),
				   record + 16);
	frame->sp_is_low = !arch->call_bytes;
	return step;
}
