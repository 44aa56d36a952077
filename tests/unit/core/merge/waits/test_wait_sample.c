#include "base/container/buf.h"
#include "core/merge/waits/wait_sample.h"
#include "core/ring/ring.h"
#include "io/format/sample.h"

#include <criterion/criterion.h>

#define LAST_WORD 0x5151

static const struct perf_event_attr file_attr = { .sample_type = RING_SAMPLE_TYPE | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
								 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
								 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
								 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CGROUP,
						  .sample_regs_user = 3 };
static uint64_t words[RECORD_MAX_BYTES / 8];
static struct perf_event_header *const made = (void *)words;

static struct sample make(const struct perf_event_attr *attr, struct wait wait)
{
	struct sample sample;

	wait.kind = WAIT_DISK;
	wait.end_ns = 900;
	wait.period_ns = 800;
	wait_sample_make(made, attr, &wait);
	cr_assert(sample_parse(&file_attr, made, &sample) && made->size <= wait_sample_most_bytes(wait.stop));
	cr_assert(sample.id == 7 && sample.pid == 5 && sample.tid == 5 && sample.cpu == 3);
	cr_assert(sample.time_ns == 900 && sample.period == 800 && sample.ip == wait_frame_address(WAIT_DISK));
	cr_assert(load_u64(sample.callchain) == (uint64_t)PERF_CONTEXT_KERNEL &&
		  load_u64(sample.callchain + 8) == sample.ip);
	/* The data source and the cgroup end it. */
	cr_assert_eq(sample.stack + (sample.stack_size ? sample.stack_size + 8 : 0) + 16, (uint8_t *)made + made->size);
	return sample;
}

/* With a dump that makes it so large, and each of whose words is its offset. */
static struct buf make_stop(bool has_raw, uint64_t context, size_t size)
{
	const uint64_t start[] = { 0, 7, 1, UINT64_C(0x500000005), 100, 0, 0, 1, 2, context, 0xabc };
	struct buf stop = { 0 };

	buf_append(&stop, start, sizeof(start));
	memcpy(stop.data + 48, &(uint32_t){ 3 }, 4);
	if (has_raw)
		buf_append(&stop, (const uint32_t[]){ 12, 1, 2, 3 }, 16);
	buf_append(&stop, (const uint64_t[]){ PERF_SAMPLE_REGS_ABI_64, 11, 12 }, 24);

	const uint64_t dump_bytes = size - stop.size - 32;
	buf_append_u64(&stop, dump_bytes);
	for (uint64_t offset = 0; offset < dump_bytes; offset += 8)
		buf_append_u64(&stop, offset);
	buf_append(&stop, (const uint64_t[]){ dump_bytes, 0, LAST_WORD }, 24);
	memcpy(stop.data, &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, (uint16_t)size }, 8);
	return stop;
}

Test(wait_sample, it_keeps_the_stack_and_loses_the_raw_data_at_any_size)
{
	for (uint32_t variant = 0; variant < 8; variant++) {
		const bool has_raw = variant & 1, has_kernel_part = variant & 2;
		const size_t size = variant & 4 ? RECORD_MAX_BYTES : 400;
		struct buf stop =
			make_stop(has_raw, (uint64_t)(has_kernel_part ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER), size);
		struct perf_event_attr attr = file_attr;

		attr.sample_type |= has_raw ? PERF_SAMPLE_RAW : 0;

		const struct sample sample = make(&attr, (struct wait){ .stop = (const void *)stop.data });
		cr_expect_eq(sample.callchain_count, has_kernel_part ? 3 : 4);
		cr_expect_eq(load_u64(sample.callchain + 8 * (sample.callchain_count - 1)), 0xabc);
		cr_expect(load_u64(sample.registers) == 11 && words[made->size / 8 - 1] == LAST_WORD);
		cr_expect(sample.stack_used == sample.stack_size && sample.stack_size >= size - 160);
		cr_expect_eq(load_u64(sample.stack + sample.stack_size - 8), sample.stack_size - 8);
		buf_free(&stop);
	}
}

Test(wait_sample, without_the_kernels_it_has_every_field_and_perhaps_one_frame)
{
	struct wait wait = { .id = 7, .pid = 5, .tid = 5, .cpu = 3 };

	cr_expect_eq(make(&file_attr, wait).callchain_count, 2);
	wait.user_ip = 0xabc;

	const struct sample sample = make(&file_attr, wait);
	cr_expect(sample.callchain_count == 4 && load_u64(sample.callchain + 24) == 0xabc && !sample.registers);
}

Test(wait_sample, frames_are_named_again_around_the_first_that_has_kernel_frames)
{
	struct buf stop = make_stop(false, (uint64_t)PERF_CONTEXT_KERNEL, 400);
	struct frame_naming naming = { 0 };

	for (uint64_t number = 1; number <= 20; number++) {
		const struct wait wait = {
			.stop = number > 10 ? (const void *)stop.data : NULL, .id = 7, .pid = 5, .tid = 5, .cpu = 3
		};

		make(&file_attr, wait);
		cr_expect_eq(wait_frames_need_names(&naming, &file_attr, made),
			     number == floor_pow2(number) || number == 11 || number == 12);
	}
	buf_free(&stop);
}
