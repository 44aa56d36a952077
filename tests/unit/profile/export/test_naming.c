/*
 * The names that other tools get for events and services.
 */
#include "profile/export/pprof.h"
#include "profile/export/services.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(export_naming, a_service_is_the_innermost_unit_or_else_the_process)
{
	static const struct {
		const char *cgroup, *process, *expected;
	} cases[] = {
		{ "/system.slice/nginx.service", "worker", "nginx" },
		{ "/system.slice/system-getty.slice/getty@tty1.service/payload", "agetty", "getty" },
		{ "/user.slice/user@1000.service/app.slice/editor.scope", "vi", "vi" },
		{ "/system.slice/docker-0123.scope", "java", "java" },
		{ "/.service", "a\n", "a\\n" },
		{ NULL, "kworker/0:1", "kworker" },
		{ NULL, ":12", "thread" },
		{ "/", "", "unknown" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct profile_thread thread = { .command = "thread",
						       .process = cases[i].process,
						       .cgroup = cases[i].cgroup };
		struct buf name = { 0 };

		service_name(&thread, &name);
		cr_assert_str_eq(buf_text(&name), cases[i].expected);
		buf_free(&name);
	}
}

Test(export_naming, no_two_events_have_one_name)
{
	static const char *const cases[][2] = {
		{ "cycles:ppp", "cycles" }, { "cycles_2", "cycles_2" }, { "cycles:P", "cycles_3" },
		{ "cycles:u", "cycles_u" }, { "9p:req", "_9p_req" },	{ "", "_" },
	};
	struct profile_event events[ARRAY_SIZE(cases)];
	const struct profile profile = { .events = events, .event_count = ARRAY_SIZE(cases) };
	uint32_t count;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		events[i] = (struct profile_event){ .name = cases[i][0], .samples = 1 };

	struct sample_type *types = sample_types_of(&profile, &count);
	cr_assert_eq(count, ARRAY_SIZE(cases));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_assert_str_eq(types[i].name, cases[i][1]);
	free(types);
}

Test(export_naming, a_cut_leaves_whole_characters)
{
	static const size_t expected[] = { 0, 1, 1, 1, 4, 4 };

	for (size_t limit = 0; limit < ARRAY_SIZE(expected); limit++)
		cr_assert_eq(utf8_length_within("a\xe2\x82\xac", 4, limit), expected[limit]);
}
