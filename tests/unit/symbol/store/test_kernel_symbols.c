#include "symbol/store/kernel_symbols.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>

#define KERNEL_LINES "0000000000000000 A fixed_percpu_data\nffffffff81000000 T _text\n"
#define NF_LINES "ffffffffc0002010 t nf_hook\t[nf]\nffffffffc0002090 T nf_init\t[nf]\n"
#define ALL_LINES KERNEL_LINES "ffffffffc0001000 t nat\t[nf_nat]\n" NF_LINES "ffffffffc0003000 t bpf_prog_1\t[bpf]\n"

static void expect_lines(const char *kallsyms, const char *module, int code, const char *lines)
{
	char *text = strdup(kallsyms);
	struct buf out = { 0 };

	cr_expect_eq(kernel_symbols_pick(text, module, 0xffffffffc0002000, &out), code);
	if (lines)
		cr_expect_str_eq(buf_text(&out), lines);
	buf_free(&out);
	free(text);
}

Test(kernel_symbols, the_kernel_gets_its_own_lines_only)
{
	expect_lines(ALL_LINES, "", 0, KERNEL_LINES);
}

Test(kernel_symbols, a_module_gets_its_address_and_its_lines)
{
	expect_lines(ALL_LINES, "nf", 0, "ffffffffc0002000 a __module_base\t[nf]\n" NF_LINES);
	expect_lines(ALL_LINES, "n", -ENODATA, NULL);
}

Test(kernel_symbols, hidden_addresses_are_refused)
{
	const char *hidden = "0000000000000000 T _text\n0000000000000000 t nf_hook\t[nf]\n";

	expect_lines(hidden, "", -EACCES, NULL);
	expect_lines(hidden, "nf", -EACCES, NULL);
}

Test(kernel_symbols, a_module_that_is_not_loaded_has_none)
{
	struct buf out = { 0 };

	cr_expect_eq(kernel_symbols_read("[no_such_module]", &(struct build_id){ { 1, 2 }, 2 }, &out), -ENODATA);
}
