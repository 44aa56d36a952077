#include "base/threads/cpu_set.h"

#include <criterion/criterion.h>

Test(cpu_set, lists_are_read_as_people_type_them)
{
	static const char *const cases[][2] = {
		{ "0, 2-3", "0,2-3" },
		{ " 5 - 7 ,1\r\n", "1,5-7" },
		{ "63,64,8191,", "63-64,8191" },
		{ "\n", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpu_set set;
		struct error err;
		struct buf text = { 0 };

		cr_assert_eq(cpu_set_parse(&set, cases[i][0], &err), 0, "%s", err.text);
		cpu_set_format(&set, &text);
		cr_assert_str_eq(buf_text(&text), cases[i][1]);
		buf_free(&text);
	}
}

Test(cpu_set, what_is_no_list_of_cpus_is_refused)
{
	static const char *const cases[] = { "a", "3-1", "1-", "-1", "1,,2", "1 2", "8192", "99999999999999999999" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpu_set set;
		struct error err;

		cr_assert_lt(cpu_set_parse(&set, cases[i], &err), 0, "%s", cases[i]);
		cr_assert(err.kind == ERROR_NO_CPU && strstr(err.text, cases[i]));
	}
}
