/*
 * problem.h - why JIT code has no names.
 */
#ifndef FASTREC_SYMBOL_JIT_PROBLEM_H
#define FASTREC_SYMBOL_JIT_PROBLEM_H

#include <stdbool.h>

/* Stores hold these numbers, so only add to the end. */
enum jit_problem {
	JIT_FINE,
	JIT_NO_MAP,
	JIT_UNREADABLE,
	JIT_NOT_PLAIN,
	JIT_OTHER_USER,
	JIT_TOO_OLD,
	JIT_TOO_NEW,
	JIT_TOO_LARGE,
	JIT_DAMAGED,
	JIT_OTHER_HOST,
	JIT_OTHER_BOOT,
	JIT_UNKNOWN_USER,
	JIT_NOT_STORED,
	JIT_TOO_MANY_NAMES,
	JIT_NO_ROOM,
	JIT_NOT_PACKED,
	JIT_PROBLEM_COUNT,
};

/* NULL for JIT_FINE. */
const char *jit_problem_text(enum jit_problem problem);

static inline bool jit_problem_is_limit(enum jit_problem problem)
{
	return problem == JIT_TOO_LARGE || problem == JIT_TOO_MANY_NAMES || problem == JIT_NO_ROOM;
}

#endif
