#include "support/made_up_cfi.h"
#include "unwind/cfi.h"

#include <criterion/criterion.h>
#include <dwarf.h>

#define RSP 7
#define RIP 16
#define STACK_START 0x7000

static struct cfi cfi;

static bool open_with(const uint8_t *instructions, size_t size)
{
	struct buf section = { 0 };

	cfi_close(&cfi);
	made_up_cfi(&section, instructions, size);

	const bool is_open = cfi_open(&cfi, &unwind_x86_64,
				      (struct cfi_source){ .section = { section.data, section.size, 0 } }, NULL);
	buf_free(&section);
	return is_open;
}

static void tear_down(void)
{
	cfi_close(&cfi);
}

TestSuite(cfi, .fini = tear_down);

/* On a stack whose words are 100, 101 and so on. 0 if no step can be taken. */
static uint64_t caller_at(uint64_t pc)
{
	static const uint64_t words[] = { 100, 101, 102, 103 };
	const struct stack_dump stack = { (const void *)words, STACK_START, sizeof(words) };
	struct frame frame = { .values = { [RSP] = STACK_START, [RIP] = pc },
			       .known = REGISTER_BIT(RSP) | REGISTER_BIT(RIP),
			       .pc_is_exact = true };
	struct rule rule = cfi_find(&cfi, &unwind_x86_64, pc, &(uint64_t){ 0 });
	const bool is_taken =
		rule.kind >= RULE_SIMPLE && rule_apply(&rule, &unwind_x86_64, &stack, &frame) == STEP_TAKEN;

	rule_free(&rule);
	return is_taken ? frame.values[RIP] : 0;
}

Test(cfi, a_plt_entry_has_pushed_a_word_from_its_eleventh_byte_on)
{
	static const uint8_t plt[] = { DW_CFA_def_cfa_expression,
				       11,
				       DW_OP_breg7,
				       8,
				       DW_OP_breg16,
				       0,
				       DW_OP_lit15,
				       DW_OP_and,
				       DW_OP_lit11,
				       DW_OP_ge,
				       DW_OP_lit3,
				       DW_OP_shl,
				       DW_OP_plus };

	cr_assert(open_with(plt, sizeof(plt)));
	cr_expect_eq(caller_at(MADE_UP_FUNCTION + 0x16), 100);
	cr_expect_eq(caller_at(MADE_UP_FUNCTION + 0x1b), 101);
	cr_expect_eq(caller_at(MADE_UP_FUNCTION + MADE_UP_FUNCTION_BYTES), 0);
}

Test(cfi, an_expression_that_loops_or_reads_elsewhere_gives_no_frame)
{
	static const uint8_t loops[] = { DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 8, DW_OP_skip, 0xfd, 0xff };
	static const uint8_t strays[] = { DW_CFA_def_cfa_expression, 2, DW_OP_lit8, DW_OP_deref };

	cr_assert(open_with(loops, sizeof(loops)));
	cr_expect_eq(caller_at(MADE_UP_FUNCTION), 0);
	cr_assert(open_with(strays, sizeof(strays)));
	cr_expect_eq(caller_at(MADE_UP_FUNCTION), 0);
}

Test(cfi, what_would_cost_libdw_gigabytes_is_refused)
{
	static const uint8_t far_register[] = { DW_CFA_offset_extended, 0xff, 0xff, 0xff, 0x3f, 1 };
	static uint8_t many[256 * KIB];

	cr_expect_not(open_with(far_register, sizeof(far_register)));
	cr_expect(open_with(many, 1000));
	cr_expect_not(open_with(many, sizeof(many)));
	memset(many, DW_CFA_remember_state, 1000);
	cr_expect(open_with(many, 4));
	cr_expect_not(open_with(many, 1000));
}
