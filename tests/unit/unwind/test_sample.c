#include "unwind/sample.h"

#include <criterion/criterion.h>

static const struct perf_event_attr attr = {
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER |
		       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_SRC,
	.sample_regs_user = 0x180,
	.sample_stack_user = 16,
};

#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define USER ((uint64_t)PERF_CONTEXT_USER)
#define RAW UINT64_C(0xabcdabcd00000004)
#define HEADER(words) (PERF_RECORD_SAMPLE | UINT64_C(8) * (words) << 48)
#define WITH_DUMP(abi)                                                                    \
	{                                                                                 \
		HEADER(14), 77, 2, KERNEL, 77, RAW, abi, 0x7000, 0x1000, 16, 1, 2, 16, 99 \
	}

Test(sample, frames_follow_the_kernels_and_all_other_fields_stay)
{
	static const uint64_t frames[] = { 11, 12, 13 };
	static const uint64_t expected[] = { HEADER(13), 77, 6, KERNEL, 77, USER, 11, 12, 13, RAW, 0, 0, 99 };
	uint64_t words[] = WITH_DUMP(PERF_SAMPLE_REGS_ABI_64);
	struct sample sample;

	cr_assert(sample_parse(&attr, (void *)words, &sample) && sample_has_dump(&attr, &sample));
	sample_replace_dump((void *)words, &attr, &sample, frames, ARRAY_SIZE(frames));
	cr_expect_arr_eq(words, expected, sizeof(expected));
	cr_expect(sample_parse(&attr, (void *)words, &sample) && !sample_has_dump(&attr, &sample));
}

Test(sample, without_frames_the_chain_gets_no_marker)
{
	static const uint64_t expected[] = { HEADER(9), 77, 2, KERNEL, 77, RAW, 0, 0, 99 };
	uint64_t words[] = WITH_DUMP(PERF_SAMPLE_REGS_ABI_64);
	struct sample sample;

	cr_assert(sample_parse(&attr, (void *)words, &sample));
	sample_replace_dump((void *)words, &attr, &sample, NULL, 0);
	cr_expect_arr_eq(words, expected, sizeof(expected));
}

Test(sample, that_of_a_32_bit_process_keeps_its_dump)
{
	const uint64_t words[] = WITH_DUMP(PERF_SAMPLE_REGS_ABI_32);
	struct sample sample;

	cr_assert(sample_parse(&attr, (const void *)words, &sample));

	const struct unwind_result result = sample_unwind(NULL, &unwind_x86_64, &attr, &sample, NULL);
	cr_expect(result.end == STACK_32_BIT && result.needs_dump);
}
