/*
 * The pipeline is compiled with -fsanitize=thread, which turns each memory access into a call, and is linked with
 * these functions in place of the sanitizer's. A thread can so be preempted before and after every atomic access, and
 * now and then at a plain one. Only one task runs at a time, so what is simulated is sequential consistency.
 */
#include "sim/world/scheduler.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define PLAIN_ACCESSES_PER_POINT 251

static uint32_t plain_accesses;

#define PLAIN_HOOK(name)                                              \
	void __tsan_##name(void)                                      \
	{                                                             \
		if (++plain_accesses % PLAIN_ACCESSES_PER_POINT == 0) \
			PREEMPTION_POINT();                           \
	}

#define PLAIN_HOOKS(size)                \
	PLAIN_HOOK(read##size)           \
	PLAIN_HOOK(write##size)          \
	PLAIN_HOOK(unaligned_read##size) \
	PLAIN_HOOK(unaligned_write##size)

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
PLAIN_HOOKS(_range)
PLAIN_HOOK(func_entry)
PLAIN_HOOK(func_exit)
PLAIN_HOOK(atomic_thread_fence)
PLAIN_HOOK(atomic_signal_fence)

void __tsan_init(void)
{
}

/* The point after an access counts as a site of its own. */
#define POINT_AFTER() preemption_point((const char *)__builtin_return_address(0) + 1)

#define UPDATE_HOOK(bits, name, new_value)                                                      \
	uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *word, uint##bits##_t value) \
	{                                                                                       \
		PREEMPTION_POINT();                                                             \
		const uint##bits##_t old = *word;                                               \
		*word = (uint##bits##_t)(new_value);                                            \
		POINT_AFTER();                                                                  \
		return old;                                                                     \
	}

#define ATOMIC_HOOKS(bits)                                                    \
	uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t *word) \
	{                                                                     \
		PREEMPTION_POINT();                                           \
		const uint##bits##_t value = *word;                           \
		POINT_AFTER();                                                \
		return value;                                                 \
	}                                                                     \
	UPDATE_HOOK(bits, store, value)                                       \
	UPDATE_HOOK(bits, exchange, value)                                    \
	UPDATE_HOOK(bits, fetch_add, old + value)                             \
	UPDATE_HOOK(bits, fetch_sub, old - value)                             \
	UPDATE_HOOK(bits, fetch_or, old | value)

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

bool __tsan_atomic64_compare_exchange_strong(uint64_t *word, uint64_t *expected, uint64_t value)
{
	PREEMPTION_POINT();
	const bool equal = *word == *expected;
	*(equal ? word : expected) = equal ? value : *word;
	POINT_AFTER();
	return equal;
}

/* As clang calls it. */
uint64_t __tsan_atomic64_compare_exchange_val(uint64_t *word, uint64_t expected, uint64_t value)
{
	__tsan_atomic64_compare_exchange_strong(word, &expected, value);
	return expected;
}

/* Newer compilers call these too. */

void *__tsan_memcpy(void *to, const void *from, size_t size)
{
	return memcpy(to, from, size);
}

void *__tsan_memmove(void *to, const void *from, size_t size)
{
	return memmove(to, from, size);
}

void *__tsan_memset(void *to, int byte, size_t size)
{
	return memset(to, byte, size);
}
