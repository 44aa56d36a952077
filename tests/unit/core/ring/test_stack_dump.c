#include "core/ring/stack_dump.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <unistd.h>

#define STACK_BYTES 4096
#define USED_BYTES 2048
#define FILL 0xab
#define TRAILER UINT64_C(0x1122334455667788)

struct record {
	struct perf_event_header header;
	uint64_t stack_size;
	uint8_t stack[STACK_BYTES];
	uint64_t stack_used, trailer;
};

static struct record from, to;
static struct sample sample;
static struct dump_tops tops;

static void fill(void)
{
	from = (struct record){ { PERF_RECORD_SAMPLE, 0, sizeof(from) }, STACK_BYTES, { 0 }, USED_BYTES, TRAILER };
	memset(from.stack, FILL, STACK_BYTES);
	sample = (struct sample){
		.pid = 7, .tid = 7, .stack = from.stack, .stack_size = STACK_BYTES, .stack_used = USED_BYTES
	};
}

TestSuite(stack_dump, .init = fill);

static void put_auxiliary_vector(size_t offset)
{
	store_u64(from.stack + offset, AT_PAGESZ);
	store_u64(from.stack + offset + 8, (uint64_t)getpagesize());
	store_u64(from.stack + offset + 16, AT_CLKTCK);
}

static void expect_cut(const struct record *record, size_t used, size_t kept)
{
	cr_assert_eq(record->stack_size, kept);
	cr_assert_eq(record->header.size, sizeof(*record) - STACK_BYTES + kept);
	cr_assert_eq(load_u64((const uint8_t *)record + offsetof(struct record, stack) + kept), used);
	cr_assert_eq(load_u64((const uint8_t *)record + record->header.size - 8), TRAILER);
	for (size_t i = 0; i < kept; i++)
		cr_assert_eq(record->stack[i], i < used ? FILL : 0);
}

Test(stack_dump, what_the_kernel_did_not_fill_goes_or_is_cleared)
{
	sample.stack_used = USED_BYTES - 3;
	stack_dump_copy(NULL, &from.header, &sample, &to.header);
	expect_cut(&to, USED_BYTES - 3, USED_BYTES);
	stack_dump_copy(NULL, &from.header, &sample, &from.header);
	expect_cut(&from, USED_BYTES - 3, USED_BYTES);
}

Test(stack_dump, an_unfilled_dump_keeps_its_layout)
{
	sample.stack_used = 0;
	stack_dump_copy(&tops, &from.header, &sample, &to.header);
	expect_cut(&to, 0, 8);
}

Test(stack_dump, for_unwinding_a_main_stack_ends_at_the_auxiliary_vector)
{
	put_auxiliary_vector(512);
	for (int pass = 0; pass < 2; pass++) {
		stack_dump_copy(&tops, &from.header, &sample, &to.header);
		expect_cut(&to, 512, 512);
	}
	stack_dump_copy(NULL, &from.header, &sample, &to.header);
	cr_assert_eq(to.stack_size, USED_BYTES);
}

Test(stack_dump, the_hint_of_another_process_is_not_trusted)
{
	put_auxiliary_vector(512);
	stack_dump_copy(&tops, &from.header, &sample, &to.header);
	fill();
	sample.pid = sample.tid = 7 + DUMP_TOP_SLOTS;
	put_auxiliary_vector(1024);
	stack_dump_copy(&tops, &from.header, &sample, &to.header);
	expect_cut(&to, 1024, 1024);
}

Test(stack_dump, a_copy_of_the_vector_cuts_no_other_thread_and_no_full_dump)
{
	put_auxiliary_vector(512);
	sample.tid++;
	stack_dump_copy(&tops, &from.header, &sample, &to.header);
	cr_assert_eq(to.stack_size, USED_BYTES);
	sample.tid--;
	sample.stack_used = STACK_BYTES;
	stack_dump_copy(&tops, &from.header, &sample, &to.header);
	cr_assert_eq(to.stack_size, STACK_BYTES);
}
