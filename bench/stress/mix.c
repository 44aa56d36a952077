#include "stress/mix.h"

#include "core/ring/ring.h"
#include "stress/dice.h"

#include <time.h>

#define KERNEL_HEAP UINT64_C(0xffff888104000000)
#define USER_TEXT UINT64_C(0x000055d0c4200000)
#define USER_HEAP UINT64_C(0x000055d0c6a00000)
#define USER_STACK UINT64_C(0x00007ffd1c3e0000)

#define HEAD_WORDS 6 /* header, id, ip, pid and tid, time, cpu */
#define LOOP_SITES 96
#define STACK_BYTES 8192
#define LEFTOVER 0xa5
#define MIN_DEPTH 3

/* What a mix decides about a sample. The words after the head are in place. */
struct draft {
	size_t event;
	uint64_t ip;
	uint16_t mode;
	size_t body_words;
};

enum tracepoint {
	SYS_ENTER,
	SYS_EXIT,
	KMALLOC,
	KFREE,
	SCHED_WAKEUP,
	SCHED_SWITCH,
};

static const char *const tracepoint_names[MIX_MAX_EVENTS] = { "sys_enter", "sys_exit",	   "kmalloc",
							      "kfree",	   "sched_wakeup", "sched_switch" };

const char *mix_name(const struct mix *mix)
{
	static const char *const names[] = { "syscall", "mixed", "callchain", "stack", "sized" };

	return names[mix->kind];
}

uint64_t mix_typical_bytes(const struct mix *mix)
{
	if (mix->kind == MIX_SIZED)
		return (mix->least_bytes + mix->most_bytes) / 2;
	return mix->kind == MIX_STACK ? STACK_BYTES : 96;
}

size_t mix_event_count(const struct mix *mix)
{
	return mix->kind == MIX_MIXED ? MIX_MAX_EVENTS : 1;
}

const char *mix_event_name(const struct mix *mix, size_t event)
{
	return mix->kind == MIX_MIXED ? tracepoint_names[event] : mix_name(mix);
}

struct perf_event_attr mix_attr(const struct mix *mix)
{
	const uint64_t body = mix->kind == MIX_CALLCHAIN ? PERF_SAMPLE_CALLCHAIN
			      : mix->kind == MIX_STACK	 ? PERF_SAMPLE_STACK_USER
							 : PERF_SAMPLE_RAW;

	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = PERF_ATTR_SIZE_VER5,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = 1,
					 .sample_type = RING_SAMPLE_TYPE | PERF_SAMPLE_CPU | body,
					 .read_format = PERF_FORMAT_ID,
					 .sample_id_all = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC,
					 .sample_stack_user = mix->kind == MIX_STACK ? STACK_BYTES : 0 };
}

struct mix_cursor mix_start(uint32_t ring)
{
	return (struct mix_cursor){ .dice = scramble(ring + 1), .ring = ring, .task = ring % MIX_TASKS };
}

/* One of 2^bits values, the low ones much more often: a few objects and branches are hot. */
static uint64_t favourite(uint64_t *dice, unsigned int bits)
{
	const uint64_t roll = dice_roll(dice);

	return roll & roll >> 32 & ((UINT64_C(1) << bits) - 1);
}

/* An argument or a local: mostly zero or small, else a pointer. */
static uint64_t plausible_word(uint64_t key)
{
	const uint64_t bits = scramble(key);

	switch (bits % 8) {
	case 0:
		return USER_HEAP + (bits >> 8 & 0xffff0);
	case 1:
		return USER_STACK + (bits >> 8 & 0xff8);
	case 2:
	case 3:
		return bits >> 8 & 0x3f;
	default:
		return 0;
	}
}

/* Raw data as a tracepoint has it: its size, the common fields, then its own, which end up 4 bytes off alignment. */
static struct draft put_tracepoint(const struct mix_cursor *cursor, uint64_t *body, enum tracepoint event,
				   const uint64_t *fields, size_t count)
{
	const uint32_t start[] = { (uint32_t)(8 * count + 12), 300U + event, MIX_FIRST_PID + cursor->task };

	body[count + 1] = 0;
	memcpy(body, start, sizeof(start));
	memcpy((uint8_t *)body + sizeof(start), fields, 8 * count);
	return (struct draft){ event, MIX_KERNEL_TEXT + (scramble(event + 1U) & 0xffffff), PERF_RECORD_MISC_KERNEL,
			       count + 2 };
}

/* Numbered lseek calls, as in the storm. */
static struct draft make_syscall(struct mix_cursor *cursor, uint64_t *body)
{
	const uint64_t fields[] = { 8, 1000000 + cursor->ring, cursor->number, 0 };

	return put_tracepoint(cursor, body, SYS_ENTER, fields, ARRAY_SIZE(fields));
}

static uint64_t task_name(uint32_t task)
{
	const char name[8] = { 't', 'a', 's', 'k', (char)('a' + task) };

	return load_u64(name);
}

static struct draft make_scheduling(struct mix_cursor *cursor, uint64_t *body)
{
	const uint32_t before = cursor->task, other = (uint32_t)favourite(&cursor->dice, 4);
	const uint64_t priority = UINT64_C(120) << 32;
	const uint64_t fields[] = {
		task_name(before), 0, priority | (MIX_FIRST_PID + before), dice_below(&cursor->dice, 2),
		task_name(other),  0, priority | (MIX_FIRST_PID + other)
	};

	if (dice_below(&cursor->dice, 2))
		return put_tracepoint(cursor, body, SCHED_WAKEUP, fields + 4, 3);

	const struct draft draft = put_tracepoint(cursor, body, SCHED_SWITCH, fields, ARRAY_SIZE(fields));
	cursor->task = other;
	return draft;
}

/* A task goes round a loop of system calls, each with an allocation inside; now and then it jumps, or is switched. */
static struct draft make_mixed(struct mix_cursor *cursor, uint64_t *body)
{
	const uint32_t chance = dice_below(&cursor->dice, 32);

	if (chance == 0)
		return make_scheduling(cursor, body);
	cursor->site = chance == 1 ? 4 * dice_below(&cursor->dice, LOOP_SITES / 4) : (cursor->site + 1) % LOOP_SITES;

	const uint64_t key = scramble(cursor->site / 4 + 1), call = key % 300;
	const uint64_t caller = MIX_KERNEL_TEXT + (key >> 16 & 0xffffff), bytes = UINT64_C(32) << key % 7;
	const uint64_t choice = favourite(&cursor->dice, 6), object = KERNEL_HEAP + (key >> 44 << 8) + choice * bytes;
	uint64_t arguments[7] = { call };

	switch (cursor->site % 4) {
	case 0:
		for (size_t i = 1; i < ARRAY_SIZE(arguments); i++)
			arguments[i] = plausible_word(key + i);
		arguments[2] = USER_HEAP + 16 * choice;
		return put_tracepoint(cursor, body, SYS_ENTER, arguments, ARRAY_SIZE(arguments));
	case 1:
		return put_tracepoint(cursor, body, KMALLOC,
				      (const uint64_t[]){ caller, object, bytes - 8, bytes, 0xcc0, UINT32_MAX }, 6);
	case 2:
		return put_tracepoint(cursor, body, KFREE, (const uint64_t[]){ caller + 0x140, object }, 2);
	default:
		return put_tracepoint(cursor, body, SYS_EXIT, (const uint64_t[]){ call, key & 256 ? choice : 0 }, 2);
	}
}

/* Returns from a few functions and calls a few, each of which has four callees. Returns the address reached. */
static uint64_t wander(struct mix_cursor *cursor)
{
	const uint32_t depth = MIN_DEPTH + dice_below(&cursor->dice, MIX_MAX_DEPTH - MIN_DEPTH + 1);
	const uint64_t returns = favourite(&cursor->dice, 3);

	for (uint64_t i = min_u64(sub_or_zero(cursor->depth, returns), depth); i < depth; i++) {
		const uint64_t caller = i ? cursor->functions[i - 1] : 0;
		const uint64_t function = scramble(caller + favourite(&cursor->dice, 2)) % 512;

		cursor->functions[i] = USER_TEXT + (scramble(function) & 0xfffff);
	}
	cursor->depth = depth;
	return cursor->functions[depth - 1] + favourite(&cursor->dice, 7);
}

static struct draft make_callchain(struct mix_cursor *cursor, uint64_t *body)
{
	const uint64_t ip = wander(cursor);

	body[0] = 1 + cursor->depth;
	body[1] = (uint64_t)PERF_CONTEXT_USER;
	body[2] = ip;
	for (uint32_t i = 1; i < cursor->depth; i++)
		body[2 + i] = cursor->functions[cursor->depth - 1 - i];
	return (struct draft){ 0, ip, PERF_RECORD_MISC_USER, 2 + cursor->depth };
}

/* A frame's size and most of its locals follow from its function. The inner frames have one that keeps changing. */
static struct draft make_stack(struct mix_cursor *cursor, uint64_t *body, bool in_ring)
{
	const uint64_t ip = wander(cursor);
	uint64_t *stack = body + 1;
	size_t used = 0;

	for (uint32_t level = cursor->depth; level-- > 0;) {
		const uint64_t function = cursor->functions[level];

		for (uint64_t i = 0; i < 4 + function % 64; i++)
			stack[used++] = plausible_word(function + i);
		if (level + 3 >= cursor->depth)
			stack[used - 1] = dice_roll(&cursor->dice);
		stack[used++] = function;
	}

	const size_t words = in_ring ? STACK_BYTES / 8 : used;
	memset(stack + used, LEFTOVER, 8 * (words - used));
	body[0] = 8 * words;
	stack[words] = 8 * used;
	return (struct draft){ 0, ip, PERF_RECORD_MISC_USER, 2 + words };
}

/* Raw data of any length: one of a few layouts, in which every eighth word changes. */
static struct draft make_sized(const struct mix *mix, struct mix_cursor *cursor, uint64_t *body)
{
	const size_t choices = (mix->most_bytes - mix->least_bytes) / 8 + 1;
	const size_t count = mix->least_bytes / 8 + dice_below(&cursor->dice, choices) - HEAD_WORDS;
	const uint64_t layout = favourite(&cursor->dice, 4) << 16;
	const uint32_t start[] = { (uint32_t)(8 * count - 4), (uint32_t)cursor->number };

	memcpy(body, start, sizeof(start));
	for (size_t i = 1; i < count; i++)
		body[i] = i % 8 == 1 ? USER_HEAP + 16 * favourite(&cursor->dice, 12) : plausible_word(layout + i);
	return (struct draft){ 0, MIX_KERNEL_TEXT + layout, PERF_RECORD_MISC_KERNEL, count };
}

static struct draft make_body(const struct mix *mix, struct mix_cursor *cursor, uint64_t *body, bool in_ring)
{
	switch (mix->kind) {
	case MIX_SYSCALL:
		return make_syscall(cursor, body);
	case MIX_MIXED:
		return make_mixed(cursor, body);
	case MIX_CALLCHAIN:
		return make_callchain(cursor, body);
	case MIX_STACK:
		return make_stack(cursor, body, in_ring);
	default:
		return make_sized(mix, cursor, body);
	}
}

size_t mix_next(const struct mix *mix, struct mix_cursor *cursor, uint64_t *words, bool in_ring)
{
	const uint32_t pid = MIX_FIRST_PID + cursor->task;
	const struct draft draft = make_body(mix, cursor, words + HEAD_WORDS, in_ring);
	const size_t size = 8 * (HEAD_WORDS + draft.body_words);
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, draft.mode, (uint16_t)size };
	const uint32_t cpu[] = { cursor->ring, 0 };

	words[0] = load_u64(&header);
	words[1] = mix_id(cursor->ring, draft.event);
	words[2] = draft.ip;
	words[3] = (uint64_t)pid << 32 | pid;
	words[4] = 0;
	words[5] = load_u64(cpu);
	cursor->number++;
	return size;
}
