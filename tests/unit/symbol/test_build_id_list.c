#include "symbol/live/build_id_list.h"

#include <criterion/criterion.h>

#define ENTRY_ID_OFFSET 12
#define ENTRY_PATH_OFFSET 36

static struct build_id_list *list;
static struct buf text;

static void set_up(void)
{
	cr_assert_eq(build_id_list_create(&list, false), 0);
}

static void tear_down(void)
{
	build_id_list_destroy(list);
	buf_free(&text);
}

TestSuite(build_id_list, .init = set_up, .fini = tear_down);

static void add(uint32_t sequence, const char *path, uint8_t id)
{
	build_id_list_add(list, sequence, path, path[0] == '[', &(struct build_id){ { id }, id ? 20 : 0 });
}

static const char *listing(uint32_t sequence, bool finished)
{
	struct buf body = { 0 };
	struct perf_event_header header;

	buf_truncate(&text, 0);
	build_id_list_write(list, sequence, finished, &body);
	for (size_t at = 0; at < body.size; at += header.size) {
		memcpy(&header, body.data + at, sizeof(header));
		cr_expect_eq(header.size % 8, 0);
		buf_printf(&text, "%s=%u ", buf_text(&body) + at + ENTRY_PATH_OFFSET, body.data[at + ENTRY_ID_OFFSET]);
	}
	buf_free(&body);
	return buf_text(&text);
}

Test(build_id_list, each_file_gets_only_the_binaries_that_it_mentions)
{
	add(1, "/b", 2);
	add(0, "/a", 1);
	add(0, "/a", 1);
	cr_expect_str_eq(listing(0, true), "/a=1 ");
	cr_expect_str_eq(listing(1, true), "/b=2 ");
}

Test(build_id_list, a_path_with_two_binaries_is_left_out_of_that_file)
{
	add(0, "/a", 1);
	add(0, "/a", 2);
	add(0, "/a", 1);
	add(0, "/b", 0);
	add(0, "/b", 3);
	add(1, "/a", 2);
	cr_expect_str_eq(listing(0, true), "");
	cr_expect_str_eq(listing(1, true), "/a=2 ");
}

Test(build_id_list, the_kernel_comes_first_under_its_plain_name_and_is_in_an_unfinished_file)
{
	add(0, "/a", 1);
	add(0, "[kernel.kallsyms]_text", 2);
	add(0, "[module]", 3);
	cr_expect_str_eq(listing(0, false), "[kernel.kallsyms]=2 [module]=3 ");
	cr_expect_str_eq(listing(0, true), "[kernel.kallsyms]=2 [module]=3 /a=1 ");
}
