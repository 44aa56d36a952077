#include "task/proc/modules.h"
#include "task/proc/text.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

Test(proc_text, stat_survives_a_name_that_looks_like_fields)
{
	struct proc_stat stat;

	cr_assert(proc_parse_stat("7 (a) Z 1\n(b) S 42 7 7 0 -1 4194560 1 2 3 4 5 6 7 8 -100 -20 3 0 9\n", &stat));
	cr_expect_str_eq(stat.name, "a) Z 1\n(b");
	cr_expect(stat.parent_pid == 42 && stat.thread_count == 3 && !stat.is_dead && !stat.is_kernel_thread);
	cr_assert(proc_parse_stat("8 (kworker/0:1-events_long) Z 2 0 0 0 -1 69238880 0 0 0 0 0 0 0 0 20 0 1 0", &stat));
	cr_expect_str_eq(stat.name, "kworker/0:1-eve");
	cr_expect(stat.is_dead && stat.is_kernel_thread);
	cr_expect_not(proc_parse_stat("7 (a) S 42 7 7", &stat));
	cr_expect_not(proc_parse_stat(") (", &stat));
}

Test(proc_text, a_threads_state_its_cpu_and_where_it_waits)
{
	struct proc_stat stat;
	uint64_t ip;

	cr_assert(proc_parse_stat(
		"7 (a) D 1 7 7 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 9 1 2 3 4 5 6 0 0 0 0 0 0 0 0 0 17 35 0 0", &stat));
	cr_expect(stat.state == 'D' && stat.is_exiting && stat.cpu == 35);
	cr_expect(proc_parse_syscall("0 0x3 0x7f00 0x1 0x0 0x0 0x0 0x7ffc10 0x7f12ab\n", &ip) && ip == 0x7f12ab);
	cr_expect(proc_parse_syscall("-1 0x7ffc10 0x401000\n", &ip) && ip == 0x401000);
	cr_expect_not(proc_parse_syscall("running\n", &ip));
}

Test(proc_text, status_keys_start_a_line)
{
	const char *text = "Name:\tTgid: 1\nTgid:\t77\nNSpid:\t77\t1\nNSpgid:\t5\n";
	uint32_t first = 0;

	cr_expect(proc_parse_status(text, "Tgid", &first) == 1 && first == 77);
	cr_expect(proc_parse_status(text, "NSpid", &first) == 2 && first == 77);
	cr_expect_eq(proc_parse_status(text, "NS", &first), 0);
}

Test(proc_text, maps_give_paths_as_records_do)
{
	char text[] = "7f00-7fa0 r-xp 00026000 103:0a 332835      /my lib\\012s/a.so (deleted)\n"
		      "1000-2000 rwxs 00000000 00:00 0 \n"
		      "1000-2000 r-xp 00000000 00:00 0   [anon:jit]\n"
		      "2000-1000 r-xp 00000000 00:00 0\n"
		      "1000-10000000000000000 r-xp 00000000 00:00 0";
	char *cursor = text;
	struct proc_map map;

	cr_assert(proc_parse_map(proc_next_line(&cursor), &map));
	cr_expect(map.start == 0x7f00 && map.end == 0x7fa0 && map.file_offset == 0x26000);
	cr_expect(map.major == 0x103 && map.minor == 10 && map.inode == 332835);
	cr_expect(map.protection == (PROT_READ | PROT_EXEC) && map.flags == MAP_PRIVATE);
	cr_expect_str_eq(map.path, "/my lib\ns/a.so (deleted)");
	cr_assert(proc_parse_map(proc_next_line(&cursor), &map));
	cr_expect(map.flags == MAP_SHARED && strcmp(map.path, "//anon") == 0);
	cr_assert(proc_parse_map(proc_next_line(&cursor), &map));
	cr_expect_str_eq(map.path, "//anon");
	cr_expect_not(proc_parse_map(proc_next_line(&cursor), &map));
	cr_expect_not(proc_parse_map(proc_next_line(&cursor), &map));
	cr_expect_null(proc_next_line(&cursor));
}

Test(proc_text, modules_are_sorted_and_do_not_overlap)
{
	char text[] = "xfs 8192 1 - Live 0xffffffffc0003000 (E)\n"
		      "hidden 4096 0 - Live 0x0000000000000000\n"
		      "crc 65536 2 xfs,btrfs, Loading 0xffffffffc0001000\n";
	struct buf list = { 0 };

	cr_assert_eq(modules_parse(text, &list), 0);
	cr_assert_eq(list.size, 2 * sizeof(struct proc_module));

	const struct proc_module *modules = (const void *)list.data;
	cr_expect(strcmp(modules[0].name, "crc") == 0 && modules[0].size == 0x2000);
	cr_expect(modules[1].address == 0xffffffffc0003000 && modules[1].size == 8192);
	buf_free(&list);
}

Test(proc_text, module_names_come_from_paths)
{
	const char *paths[] = { "[snd_hda]", "/lib/modules/6.1.0/snd-hda.ko.xz", "kernel/snd-hda.ko: kernel/snd.ko" };
	char name[MODULE_NAME_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		cr_expect(module_name_of(paths[i], name) && strcmp(name, "snd_hda") == 0, "%s", paths[i]);
	cr_expect_not(module_name_of("/lib/..", name));
}

Test(proc_text, kernel_code_and_symbols)
{
	const char *name;
	uint64_t address;

	cr_expect_eq(proc_parse_kernel_code_size("00-ff : RAM\n  01000000-023fbb1f : Kernel code\n"), 0x13fbb20);
	cr_expect_eq(proc_parse_kernel_code_size("  00000000-00000000 : Kernel code\n"), 0);
	cr_assert(proc_parse_symbol("ffffffff81000000 T _text", &address, &name));
	cr_expect(address == 0xffffffff81000000 && strcmp(name, "_text") == 0);
	cr_expect_not(proc_parse_symbol("ffffffff81000000", &address, &name));
}
