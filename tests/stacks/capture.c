/*
 * Interrupts itself at random, and writes its registers and stack once for each instruction that it is found at.
 *
 * Each function has one caller, so the right call chain follows from the innermost function. It uses no C library, to
 * be small enough to keep. `tests/stacks/save` builds it and saves its output for both architectures.
 */
#include "saved.h"

#include <stdbool.h>
#include <sys/syscall.h>

#ifndef ROUNDS
#define ROUNDS 40000000
#endif
#define SIGNAL_EVERY 64
#define FUNCTION __attribute__((noinline, used))

/* The kernel's own, which are the same for both architectures. */
#define SIGUSR1 10
#define SIGALRM 14
#define SA_SIGINFO_RESTORER 0x04000004
#define SA_ONSTACK 0x08000000
#define PROT_ALL 7
#define MAP_PRIVATE_FIXED_ANONYMOUS 0x32

void run(const uint8_t *top);
void restorer(void);
extern const uint8_t generated_start[], generated_end[];

#if defined(__x86_64__)

#define CONTEXT_WORDS 5 /* before the registers */
#define PC 8
#define SP 7
/* By perf's number: the place in a signal's context. */
static const uint8_t places[] = {
	13, 11, 14, 12, 9, 8, 10, 15, 16, 17, 17, 17, 17, 17, 17, 17, 0, 1, 2, 3, 4, 5, 6, 7
};

/* The restorer's rules are as a C library's: each register is at a distance from rsp, given in two bytes of LEB128. */
__asm__(".globl _start, restorer, generated_start, generated_end; .type _start, @function; _start: xor %ebp, %ebp; mov "
	"%rsp, %rdi; call run; hlt\n"
	".size _start, . - _start; .skip 128\n"
	".macro saved register, place\n"
	".cfi_escape 0x10, \\register, 3, 0x77, ((40 + 8 * \\place) & 0x7f) | 0x80, (40 + 8 * \\place) >> 7\n"
	".endm\n"
	".type restorer, @function; .cfi_startproc simple; .cfi_signal_frame; .cfi_escape 0x0f, 4, 0x77, 0xa0, 1, "
	"0x06\n"
	"saved 3, 11; saved 6, 10; saved 7, 15; saved 12, 4; saved 13, 5; saved 14, 6; saved 15, 7; saved 16, 16\n"
	"before_restorer: nop; restorer: mov $15, %eax; syscall; .cfi_endproc; .size restorer, . - restorer\n"
	"generated_start: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret; generated_end:\n");

static inline __attribute__((always_inline)) int64_t call(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d)
{
	register int64_t r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#else

#define CONTEXT_WORDS 23
#define PC 32
#define SP 31
static const uint8_t places[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
				  17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };

/* The restorer is as the vdso's, without rules. */
__asm__(".globl _start, restorer, generated_start, generated_end; .type _start, @function; _start: mov x29, 0; mov x0, "
	"sp; bl run; brk 0\n"
	".size _start, . - _start; .skip 128\n"
	".type restorer, @function; before_restorer: nop; restorer: mov x8, 139; svc 0; .size restorer, . - restorer\n"
	"generated_start: stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret; "
	"generated_end:\n");

static inline __attribute__((always_inline)) int64_t call(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d)
{
	register int64_t x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
			    x3 __asm__("x3") = d, x4 __asm__("x4") = -1, x5 __asm__("x5") = 0;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
	return x0;
}

#endif

static volatile uint64_t sink = 3;
static const uint8_t *stack_top;
static bool seen[1 << 16];
static uint8_t timer_stack[1 << 16];

FUNCTION static void on_timer(int number, const void *info, const uint64_t *context)
{
	static struct saved_sample sample;
	const uint64_t *registers = context + CONTEXT_WORDS;
	bool *was_seen = &seen[registers[places[PC]] % sizeof(seen)];

	(void)number;
	(void)info;
	if (*was_seen)
		return;
	*was_seen = true;
	for (uint64_t i = 0; i < sizeof(places); i++)
		sample.registers[i] = registers[places[i]];
	sample.stack_bytes = (uint64_t)stack_top - sample.registers[SP];
	call(SYS_write, 1, (int64_t)&sample, sizeof(sample), 0);
	call(SYS_write, 1, (int64_t)sample.registers[SP], (int64_t)sample.stack_bytes, 0);
}

FUNCTION static void leaf(volatile uint8_t *bytes)
{
	bytes[0] = (uint8_t)(sink / 3);
}

FUNCTION static void with_alloca(uint64_t size)
{
	leaf(__builtin_alloca(size));
	sink += 3;
}

/* On x86-64 its CFA is an expression. */
FUNCTION static void realigned(uint64_t size)
{
	volatile uint8_t aligned[64] __attribute__((aligned(64)));
	volatile uint8_t *more = __builtin_alloca(size);

	aligned[0] = more[0] = 1;
	with_alloca(size + aligned[0]);
	sink += more[0];
}

FUNCTION static void saves_registers(void)
{
	const uint64_t a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;

	realigned(16 + a % 16);
	sink = (a ^ sink) + (b ^ sink) + (c ^ sink) + (d ^ sink) + (e ^ sink) + (f ^ sink);
}

FUNCTION static void called_back(void)
{
	sink /= 3;
}

FUNCTION static void calls_generated(void)
{
	((void (*)(void (*)(void)))SAVED_GENERATED_ADDRESS)(called_back);
	sink += 1;
}

FUNCTION static void in_handler(void)
{
	sink /= 5;
}

FUNCTION static void handler(void)
{
	in_handler();
	sink += 2;
}

FUNCTION static void raises(int64_t pid)
{
	call(SYS_kill, pid, SIGUSR1, 0, 0);
}

static inline __attribute__((always_inline)) void handle(int64_t number, uint64_t function, uint64_t flags)
{
	const uint64_t action[] = { function, SA_SIGINFO_RESTORER | flags, (uint64_t)restorer, 0 };

	call(SYS_rt_sigaction, number, (int64_t)action, 0, 8);
}

FUNCTION void run(const uint8_t *top)
{
	const uint64_t alternate[] = { (uint64_t)timer_stack, 0, sizeof(timer_stack) }, timer[] = { 0, 97, 0, 97 };
	volatile uint8_t *code =
		(void *)call(SYS_mmap, SAVED_GENERATED_ADDRESS, 0x1000, PROT_ALL, MAP_PRIVATE_FIXED_ANONYMOUS);
	const int64_t pid = call(SYS_getpid, 0, 0, 0, 0);

	for (const uint8_t *from = generated_start; from < generated_end; from++)
		*code++ = *from;
	stack_top = top;
	call(SYS_sigaltstack, (int64_t)alternate, 0, 0, 0);
	handle(SIGUSR1, (uint64_t)handler, 0);
	handle(SIGALRM, (uint64_t)on_timer, SA_ONSTACK);
	call(SYS_setitimer, 0, (int64_t)timer, 0, 0);
	for (uint64_t i = 0; i < ROUNDS; i++) {
		saves_registers();
		calls_generated();
		if (i % SIGNAL_EVERY == 0)
			raises(pid);
	}
	call(SYS_exit, 0, 0, 0, 0);
}
