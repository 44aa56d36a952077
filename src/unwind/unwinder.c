#include "unwind/unwinder.h"

#include "base/container/arena.h"
#include "unwind/rule_cache.h"

#include <errno.h>

#define MISSES_MAX 128 /* for one stack. Each can take libdw half a millisecond in a crafted binary */
#define CODE_CACHE_BITS 10
#define CODE_CACHE_SHIFT 20
#define TRAIL_BITS 6
#define TRAIL_FRAMES 127

struct cached_code {
	uint64_t version, serial;
	struct unwind_code code;
};

/* The low bits of each frame's stack pointer in the last walk of one stack. */
struct trail {
	uint32_t count;
	uint32_t pointers[TRAIL_FRAMES];
};

struct unwinder {
	struct trail trails[1 << TRAIL_BITS];
	struct rule_cache rules;
	struct cached_code codes[1 << CODE_CACHE_BITS];
	uint64_t frames[UNWIND_MAX_FRAMES];
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	const struct unwind_process *process;
	struct stack_dump stack;
	struct frame frame;
	struct cached_code at; /* what holds the frame's pc */
	struct trail *trail;
	size_t count, misses;
	bool has_left_dump; /* a signal handler had a stack of its own */
	size_t sure_count;  /* the frames before the first guess; 0 if there was none */
};

int unwinder_create(struct unwinder **out)
{
	*out = arena_reserve(sizeof(**out));
	return *out ? 0 : -ENOMEM;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (unwinder)
		rule_cache_free_rules(&unwinder->rules);
	arena_release(unwinder, sizeof(*unwinder));
}

static ALWAYS_INLINE bool holds(const struct unwind_code *code, uint64_t address)
{
	return address - code->start < code->end - code->start;
}

/* Makes walk->at the code at the address. Returns false if there is none. */
static ALWAYS_INLINE bool find_code(struct walk *walk, uint64_t address)
{
	const struct unwind_process *process = walk->process;

	if (LIKELY(holds(&walk->at.code, address)))
		return true;

	const uint64_t hash = ((address >> CODE_CACHE_SHIFT) + process->version * GOLDEN_RATIO) * GOLDEN_RATIO;
	struct cached_code *slot = &walk->unwinder->codes[hash >> (64 - CODE_CACHE_BITS)];
	if (slot->version != process->version || !holds(&slot->code, address) ||
	    (slot->code.kind == CODE_BINARY && !slot->code.rules)) {
		const struct unwind_code code = process->find(process->context, address);

		if (code.kind == CODE_NONE)
			return false;
		*slot = (struct cached_code){ process->version, code.rules ? unwind_rules_serial(code.rules) : 0,
					      code };
	}
	walk->at = *slot;
	return true;
}

static NEVER_INLINE const struct rule *look_up_rule(struct walk *walk, uint64_t file_offset)
{
	uint64_t bytes;
	const struct rule rule = unwind_rules_find(walk->at.code.rules, file_offset, &bytes);

	walk->misses++;
	return rule_cache_add(&walk->unwinder->rules, (uint32_t)walk->at.serial, file_offset, bytes, rule);
}

static ALWAYS_INLINE const struct rule *find_rule(struct walk *walk, uint64_t address)
{
	const uint64_t file_offset = address - walk->at.code.start + walk->at.code.file_offset;
	const struct rule *rule = rule_cache_find(&walk->unwinder->rules, (uint32_t)walk->at.serial, file_offset);

	return LIKELY(rule) ? rule : look_up_rule(walk, file_offset);
}

static void load_registers(struct frame *frame, const struct unwind_input *input)
{
	const struct unwind_arch *arch = input->arch;
	const uint8_t *value = input->registers;

	*frame = (struct frame){ .pc_is_exact = true };
	for (uint64_t mask = input->register_mask; mask; mask &= mask - 1, value += 8) {
		const size_t bit = (size_t)__builtin_ctzll(mask);

		if (bit < arch->perf_count && arch->from_perf[bit] >= 0) {
			frame->values[arch->from_perf[bit]] = load_u64(value);
			frame->known |= REGISTER_BIT(arch->from_perf[bit]);
		}
	}
}

/* Adds the frame that a step has led to. Returns false if its pc is in no code. */
static ALWAYS_INLINE bool add_caller(struct walk *walk)
{
	const struct unwind_arch *arch = walk->input->arch;
	const uint64_t pc = walk->frame.values[arch->pc];

	for (const uint8_t *bits = arch->address_bits; *bits; bits++) {
		const uint64_t plain = pc & (UINT64_MAX >> (64 - *bits));

		if (find_code(walk, plain - !walk->frame.pc_is_exact)) {
			walk->frame.values[arch->pc] = plain;
			walk->unwinder->frames[walk->count++] = plain - !walk->frame.pc_is_exact;
			return true;
		}
	}
	return false;
}

static struct unwind_result ending(const struct walk *walk, enum stack_end end, bool needs_dump)
{
	const bool is_doubtful = walk->sure_count && end != STACK_WHOLE && end != STACK_CUT;

	return (struct unwind_result){ walk->unwinder->frames, is_doubtful ? walk->sure_count : walk->count, end,
				       needs_dump || is_doubtful };
}

/* For a frame of that kind from which no step could be taken. */
static struct unwind_result stopping(const struct walk *walk, uint8_t kind, enum step step, bool is_generated)
{
	if (kind == RULE_ENTRY)
		return ending(walk, STACK_WHOLE, false);
	/* A frame pointer that is always kept fails only where it leads out of the dump. */
	if (kind == RULE_OTHER_STACK || kind == RULE_FRAME_POINTER)
		return ending(walk, STACK_CUT, false);
	if (walk->has_left_dump || (step == STEP_PAST_DUMP && walk->input->stack_goes_on))
		return ending(walk, STACK_CUT, false);
	/* No file has rules for generated code, so no other unwinder gets further. */
	return ending(walk, STACK_NO_RULES, !is_generated);
}

static const struct rule no_rule = { .kind = RULE_MISSING }, root_rule = { .kind = RULE_ROOT };

/* For a frame of a binary that has no rule there. The C library leaves such gaps where a stack begins. */
static NEVER_INLINE const struct rule *rule_in_gap(struct walk *walk, bool came_by_pointer)
{
	const struct unwind_arch *arch = walk->input->arch;
	const struct frame *frame = &walk->frame;
	const uint64_t pc = frame->values[arch->pc], before_syscall = pc - arch->syscall_bytes - 1;

	if (!frame->pc_is_exact) {
		/* makecontext() plants the start of a function as a return address. */
		if (holds(&walk->at.code, pc) && find_rule(walk, pc)->kind >= RULE_ROOT)
			return &root_rule;
		/* A chain of frame records ends in 0. Anywhere else, that register may hold any value. */
		return came_by_pointer && !frame->values[arch->fp] ? &root_rule : &no_rule;
	}
	if (!arch->syscall_bytes || frame->values[arch->syscall_pc] != pc || !holds(&walk->at.code, before_syscall))
		return &no_rule;

	/* The rules of clone() end at its system call, from which the new thread returns too. */
	const struct rule *rule = find_rule(walk, before_syscall);
	if (rule->kind != RULE_SIMPLE)
		return &no_rule;
	return frame->values[arch->syscall_result] ? rule : &root_rule;
}

static struct unwind_result unwind_frames(struct walk *walk)
{
	const struct unwind_arch *arch = walk->input->arch;
	struct frame *frame = &walk->frame;
	bool follows_pointer = false;

	while (walk->count < walk->input->max_frames) {
		const bool is_generated = walk->at.code.kind != CODE_BINARY;

		if (UNLIKELY(!is_generated && !walk->at.code.rules))
			return ending(walk, STACK_NO_BINARY, true);
		if (UNLIKELY(walk->misses >= MISSES_MAX) && walk->process->is_urgent)
			return ending(walk, STACK_NO_TIME, true);

		const struct rule *rule =
			is_generated ? &no_rule : find_rule(walk, walk->unwinder->frames[walk->count - 1]);
		if (UNLIKELY(rule->kind == RULE_MISSING) && !is_generated)
			rule = rule_in_gap(walk, follows_pointer);
		follows_pointer = rule->kind < RULE_UNUSABLE;

		const bool is_guess = walk->at.code.is_guess || (follows_pointer && rule->kind != RULE_FRAME_POINTER);
		const size_t count = walk->count;

		/* An entry point and a new goroutine clear the frame pointer. */
		if (UNLIKELY(rule->kind == RULE_ROOT) ||
		    (UNLIKELY(follows_pointer) && rule->kind != RULE_MISSING && !frame->pc_is_exact &&
		     (frame->known & REGISTER_BIT(arch->fp)) && !frame->values[arch->fp]))
			return ending(walk, STACK_WHOLE, false);

		const enum step step = UNLIKELY(follows_pointer) ? rule_follow_frame_pointer(arch, &walk->stack, frame)
				       : UNLIKELY(rule->kind < RULE_ROOT) ? STEP_FAILED
									  : rule_apply(rule, arch, &walk->stack, frame);
		if (step == STEP_TAKEN && !follows_pointer && !frame->values[arch->pc])
			return ending(walk, STACK_WHOLE, false);
		if (UNLIKELY(step != STEP_TAKEN) || UNLIKELY(!add_caller(walk)))
			return stopping(walk, rule->kind, step, is_generated);
		walk->trail->pointers[count % TRAIL_FRAMES] = (uint32_t)frame->values[arch->sp];
		if (UNLIKELY(is_guess) && !walk->sure_count)
			walk->sure_count = count;
		if (UNLIKELY(frame->pc_is_exact))
			walk->has_left_dump |= frame->values[arch->sp] - walk->stack.start > walk->stack.size;
	}
	return ending(walk, STACK_CUT, false);
}

/*
 * The dump is in no cache, and each frame's place is known only from the one before. But most frames lie where they did
 * in the thread's last sample, so those places are all asked for at once.
 */
static ALWAYS_INLINE void prefetch_frames(const struct trail *trail, const struct stack_dump *stack)
{
	for (uint32_t i = 1; i < trail->count; i++) {
		const uint32_t offset = trail->pointers[i] - (uint32_t)stack->start;
		const uint8_t *top = stack->bytes + (offset <= stack->size ? offset : 0);

		__builtin_prefetch(top - 8);
		__builtin_prefetch(top - 56);
	}
}

struct unwind_result unwinder_unwind(struct unwinder *unwinder, const struct unwind_input *input,
				     const struct unwind_process *process)
{
	const struct unwind_arch *arch = input->arch;
	const uint64_t needed = REGISTER_BIT(arch->pc) | REGISTER_BIT(arch->sp);
	struct walk walk;

	walk.unwinder = unwinder;
	walk.input = input;
	walk.process = process;
	walk.at = (struct cached_code){ 0 };
	walk.count = walk.misses = walk.sure_count = 0;
	walk.has_left_dump = false;
	load_registers(&walk.frame, input);
	if ((walk.frame.known & needed) != needed)
		return ending(&walk, STACK_NO_RULES, true);
	if (!input->stack_bytes)
		return ending(&walk, STACK_EMPTY, false);
	walk.stack = (struct stack_dump){ input->stack, walk.frame.values[arch->sp], input->stack_bytes };
	walk.trail = &unwinder->trails[((walk.stack.start >> CODE_CACHE_SHIFT) + (uint32_t)process->version) *
					       GOLDEN_RATIO >>
				       (64 - TRAIL_BITS)];
	prefetch_frames(walk.trail, &walk.stack);
	unwinder->frames[walk.count++] = walk.frame.values[arch->pc];
	/* Where no mapping is known, as after an mremap, it is taken for generated code. */
	find_code(&walk, walk.frame.values[arch->pc]);

	const struct unwind_result result = unwind_frames(&walk);
	walk.trail->count = (uint32_t)min_u64(walk.count, TRAIL_FRAMES);
	return result;
}
