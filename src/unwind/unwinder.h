/*
 * unwinder.h - registers, stack bytes and rules in; addresses out. It does no I/O and knows no names.
 *
 * It takes a step only by a rule or a frame pointer, and only to an address that holds code. Where the frame pointer
 * is a guess, the frames beyond it count only if they lead to the root or to the end of the dump.
 * Threads: one at a time for each unwinder.
 * Memory:  caches of 1.5 MiB, and up to 4 KiB for each of their 4,096 rules that has expressions.
 */
#ifndef FASTREC_UNWIND_UNWINDER_H
#define FASTREC_UNWIND_UNWINDER_H

#include "io/format/stack_counts.h"
#include "unwind/rules.h"

#define UNWIND_MAX_FRAMES 1024

enum code_kind {
	CODE_NONE,
	CODE_GENERATED, /* no file holds it */
	CODE_BINARY,
};

struct unwind_code {
	enum code_kind kind;
	uint64_t start, end, file_offset;
	struct unwind_rules *rules; /* of a binary; NULL if they cannot be had */
	bool is_guess;		    /* the binary may have been unmapped, and other code generated in its place */
};

/* A process's mappings. */
struct unwind_process {
	struct unwind_code (*find)(void *context, uint64_t address);
	void *context;
	uint64_t version; /* not 0. Answers, with their rules, hold for as long as this is given with them */
	bool is_urgent;	  /* so a stack that needs over a hundred rules to be looked up is given up */
};

struct unwind_input {
	const struct unwind_arch *arch;
	uint64_t register_mask; /* sample_regs_user */
	const uint8_t *registers;
	const uint8_t *stack;
	uint64_t stack_bytes;
	bool stack_goes_on; /* the dump is as large as was asked for */
	size_t max_frames;  /* from 1 to UNWIND_MAX_FRAMES */
};

struct unwind_result {
	/*
	 * From the innermost.
	 * As in perf, a caller is given by its return address less one, which is within the call.
	 */
	const uint64_t *frames; /* valid until the next call */
	size_t count;
	enum stack_end end;
	bool needs_dump; /* another unwinder, or one with more files, might get further */
};

struct unwinder;

/* Returns 0 or -ENOMEM. */
int unwinder_create(struct unwinder **out);
void unwinder_destroy(struct unwinder *unwinder); /* NULL is fine. */

struct unwind_result unwinder_unwind(struct unwinder *unwinder, const struct unwind_input *input,
				     const struct unwind_process *process);

#endif
