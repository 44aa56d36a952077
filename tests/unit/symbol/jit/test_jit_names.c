#include "base/system/file.h"
#include "base/time/clock.h"
#include "symbol/jit/names.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUN ".fastrec/jit/0000000000000007/"

static char folder[] = "/tmp/fastrec-jit-XXXXXX";
static const struct data_info info = { .part_run_id = 7, .by_fastrec = true };
static struct jit_names *names;
static struct jit_answer answer;

static void set_up(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void tear_down(void)
{
	jit_names_destroy(names);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(jit_names, .init = set_up, .fini = tear_down);

static int write_item(void *store, const char *name, const void *bytes, size_t size)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", (const char *)store, name);
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}

	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	cr_assert(fd >= 0 && file_write_all(fd, bytes, size) == 0);
	return close(fd);
}

static void put(const char *name, const char *text)
{
	write_item("store", name, text, strlen(text));
}

static void open_names(const char *store, const char *symfs)
{
	jit_names_destroy(names);
	cr_assert(jit_names_create(&names, symfs) == 0 && jit_names_add_store(names, store) == 0);
	jit_names_remember_use(names);
	jit_names_begin(names, &(struct recording){ .info = &info, .name = "made up", .number = 1 });
}

/* The pids are above any that Linux gives. */
static const char *name_at(uint32_t pid, uint64_t address, uint64_t time_ns)
{
	const struct task_mapping mapping = { .path = "//anon" };

	cr_assert(jit_names_find(names, &(struct jit_query){ pid, &mapping, address, time_ns }, &answer));
	return answer.name ? answer.name : "none";
}

Test(jit_names, each_process_of_a_pid_has_its_own_names)
{
	put(RUN "5000000.index",
	    "begin 100 0\nmap 100 100\nexec 100 150\nend 100 200\nbegin 300 0\nmap 300 300\nmap 300 4");
	put(RUN "5000000-100.map", "#time 100 110\n10 1 first\n#time 160 170\n20 1 execed\n");
	put(RUN "5000000-300.map", "#time 300 310\n10 1 second\n20 1 cut");
	open_names("store", NULL);
	cr_expect_str_eq(name_at(5000000, 0x10, 99), "none");
	cr_expect_str_eq(name_at(5000000, 0x10, 100), "first");
	cr_expect_eq(answer.last_ns, 149);
	cr_expect_str_eq(name_at(5000000, 0x20, 120), "none");
	cr_expect_str_eq(name_at(5000000, 0x10, 150), "none");
	cr_expect_str_eq(name_at(5000000, 0x20, 150), "execed");
	cr_expect_str_eq(name_at(5000000, 0x20, 250), "none");
	cr_expect_str_eq(name_at(5000000, 0x10, 300), "second");
	cr_expect_str_eq(name_at(5000000, 0x20, 300), "none");
	cr_expect_str_eq(name_at(5000000, 0x10, 120), "first");
}

Test(jit_names, a_rewritten_map_replaces_the_whole_of_the_earlier_one)
{
	put(RUN "5000000.index", "begin 1 0\nmap 1 1\nmap 1 100\nmap 1 200\n");
	put(RUN "5000000-1.map", "#time 1 10\n10 1 old\n20 1 freed\n");
	put(RUN "5000000-100.map", "#time 100 110\n10 1 new\n30 1 added\n");
	open_names("store", NULL);
	cr_expect_str_eq(name_at(5000000, 0x10, 99), "old");
	cr_expect_str_eq(name_at(5000000, 0x30, 99), "added");
	cr_expect_str_eq(name_at(5000000, 0x10, 100), "new");
	cr_expect_str_eq(name_at(5000000, 0x20, 105), "freed");
	cr_expect_str_eq(name_at(5000000, 0x20, 110), "none");
}

Test(jit_names, parents_that_form_a_circle_give_no_name)
{
	put(RUN "5000000.index", "begin 1 0\nfork 1 1\nparent 1 5000000\n");
	open_names("store", NULL);
	cr_expect_str_eq(name_at(5000000, 0x10, 5), "none");
}

Test(jit_names, what_was_used_gives_the_same_names_elsewhere)
{
	put(RUN "5000000.index", "begin 1 0\nmap 1 1\n");
	put(RUN "5000000-1.map", "#time 1 10\n10 1 at_fork\n#time 60 70\n10 1 later\n");
	put(RUN "5000001.index", "begin 50 0\nfork 50 50\nparent 50 5000000\n");
	put("tmp/perf-5000002.map", "10 1 found");
	for (int pass = 0; pass < 2; pass++) {
		open_names(pass ? "pack" : "store", pass ? NULL : "store");
		cr_expect_str_eq(name_at(5000001, 0x10, 100), "at_fork");
		cr_expect_str_eq(name_at(5000002, 0x10, 100), "found");
		cr_assert_eq(jit_names_list_used(names, write_item, pass ? "again" : "pack"), 0);
	}
}
