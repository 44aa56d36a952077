#include "base/arch.h"

#include <sys/auxv.h>

#define BIT(number) (UINT64_C(1) << (number))

#if defined(__x86_64__)

#define UNWINDING_REGISTERS (BIT(7) | BIT(8))
#define LINK_REGISTER 0
#define VECTOR_REGISTERS 0
#define SIMD_REGISTERS (UINT64_MAX << 32)
#define HAS_WEIGHT_PARTS true
#define INSTRUCTION_BREAKPOINT_BYTES 8

static const struct named_bits registers[] = {
	{ "AX", BIT(0) },   { "BX", BIT(1) },	{ "CX", BIT(2) },   { "DX", BIT(3) },	{ "SI", BIT(4) },
	{ "DI", BIT(5) },   { "BP", BIT(6) },	{ "SP", BIT(7) },   { "IP", BIT(8) },	{ "FLAGS", BIT(9) },
	{ "CS", BIT(10) },  { "SS", BIT(11) },	{ "R8", BIT(16) },  { "R9", BIT(17) },	{ "R10", BIT(18) },
	{ "R11", BIT(19) }, { "R12", BIT(20) }, { "R13", BIT(21) }, { "R14", BIT(22) }, { "R15", BIT(23) },
	{ NULL, 0 },
};

/* Each is two words of a sample, and so two bits of the mask. */
#define XMM(number) (UINT64_C(3) << (32 + 2 * (number)))

static const struct named_bits simd_registers[] = {
	{ "XMM0", XMM(0) },   { "XMM1", XMM(1) },   { "XMM2", XMM(2) },	  { "XMM3", XMM(3) },	{ "XMM4", XMM(4) },
	{ "XMM5", XMM(5) },   { "XMM6", XMM(6) },   { "XMM7", XMM(7) },	  { "XMM8", XMM(8) },	{ "XMM9", XMM(9) },
	{ "XMM10", XMM(10) }, { "XMM11", XMM(11) }, { "XMM12", XMM(12) }, { "XMM13", XMM(13) }, { "XMM14", XMM(14) },
	{ "XMM15", XMM(15) }, { NULL, 0 },
};

#elif defined(__aarch64__)

#define UNWINDING_REGISTERS (BIT(31) | BIT(32))
#define LINK_REGISTER BIT(30)
#define VECTOR_REGISTERS BIT(46)
#define SIMD_REGISTERS 0
#define HAS_WEIGHT_PARTS false
#define INSTRUCTION_BREAKPOINT_BYTES 4

static const struct named_bits registers[] = {
	{ "x0", BIT(0) },   { "x1", BIT(1) },	{ "x2", BIT(2) },   { "x3", BIT(3) },		{ "x4", BIT(4) },
	{ "x5", BIT(5) },   { "x6", BIT(6) },	{ "x7", BIT(7) },   { "x8", BIT(8) },		{ "x9", BIT(9) },
	{ "x10", BIT(10) }, { "x11", BIT(11) }, { "x12", BIT(12) }, { "x13", BIT(13) },		{ "x14", BIT(14) },
	{ "x15", BIT(15) }, { "x16", BIT(16) }, { "x17", BIT(17) }, { "x18", BIT(18) },		{ "x19", BIT(19) },
	{ "x20", BIT(20) }, { "x21", BIT(21) }, { "x22", BIT(22) }, { "x23", BIT(23) },		{ "x24", BIT(24) },
	{ "x25", BIT(25) }, { "x26", BIT(26) }, { "x27", BIT(27) }, { "x28", BIT(28) },		{ "x29", BIT(29) },
	{ "lr", BIT(30) },  { "sp", BIT(31) },	{ "pc", BIT(32) },  { "vg", VECTOR_REGISTERS }, { NULL, 0 },
};

static const struct named_bits simd_registers[] = { { NULL, 0 } };

#else

#define UNWINDING_REGISTERS 0
#define LINK_REGISTER 0
#define VECTOR_REGISTERS 0
#define SIMD_REGISTERS 0
#define HAS_WEIGHT_PARTS false
#define INSTRUCTION_BREAKPOINT_BYTES sizeof(long)

static const struct named_bits registers[] = { { NULL, 0 } };
static const struct named_bits simd_registers[] = { { NULL, 0 } };

#endif

const struct named_bits *arch_registers(void)
{
	return registers;
}

uint64_t arch_all_registers(void)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		mask |= registers[i].bits;
	return mask & ~(uint64_t)VECTOR_REGISTERS;
}

const struct named_bits *arch_simd_registers(void)
{
	return simd_registers;
}

uint64_t arch_all_simd_registers(void)
{
	return SIMD_REGISTERS;
}

uint64_t arch_vector_registers(void)
{
#if defined(__aarch64__)
	return getauxval(AT_HWCAP) & HWCAP_SVE ? VECTOR_REGISTERS : 0;
#else
	return 0;
#endif
}

uint64_t arch_unwinding_registers(void)
{
	return UNWINDING_REGISTERS;
}

uint64_t arch_link_register(void)
{
	return LINK_REGISTER;
}

bool arch_has_weight_parts(void)
{
	return HAS_WEIGHT_PARTS;
}

uint64_t arch_instruction_breakpoint_bytes(void)
{
	return INSTRUCTION_BREAKPOINT_BYTES;
}

bool arch_has_wide_vectors(void)
{
#if defined(__x86_64__)
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
	return false;
#endif
}

bool arch_read_cycles(uint64_t *cycles)
{
#if defined(__x86_64__)
	__builtin_ia32_lfence();
	*cycles = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	return true;
#elif defined(__aarch64__)
	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(*cycles) : : "memory");
	return true;
#else
	*cycles = 0;
	return false;
#endif
}
