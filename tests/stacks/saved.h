/*
 * saved.h - what capture.c writes. ARCH.zst holds its binary's size as 8 bytes, the binary, and then the samples.
 */
#ifndef FASTREC_TESTS_STACKS_SAVED_H
#define FASTREC_TESTS_STACKS_SAVED_H

#include <stdint.h>

#define SAVED_GENERATED_ADDRESS 0x7000f000
#define SAVED_REGISTERS 33

/* The stack follows. */
struct saved_sample {
	uint64_t registers[SAVED_REGISTERS]; /* by perf's numbers */
	uint64_t stack_bytes;
};

#endif
