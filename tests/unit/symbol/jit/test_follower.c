#include "symbol/jit/follower.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

static struct follower follower;
static struct dump_clock dump_clock;
static struct buf text, dump;
static bool swaps;
static int fd;

static void set_up(void)
{
	fd = memfd_create("map", 0);
	dump_clock = (struct dump_clock){ .shift_count = 1, .latest_ns = 1000 };
}

static void tear_down(void)
{
	close(fd);
	buf_free(&text);
	buf_free(&dump);
}

TestSuite(follower, .init = set_up, .fini = tear_down);

/* Returns whether the file was taken to be rewritten, and leaves what was read in `text`. */
static bool follow(const void *bytes, size_t size, bool takes_rest)
{
	struct map_status status;

	cr_assert(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size && map_file_status(fd, &status));
	buf_truncate(&text, 0);

	const bool is_rewritten = follower_look(&follower, fd, &status);
	for (bool has_more = true; has_more;)
		follower_read(&follower, fd, &dump_clock, takes_rest, &text, &has_more);
	return is_rewritten;
}

static void expect(const char *map, bool takes_rest, bool is_rewritten, const char *added)
{
	cr_expect_eq(follow(map, strlen(map), takes_rest), is_rewritten, "%s", map);
	cr_expect_str_eq(buf_text(&text), added);
}

Test(follower, it_gives_each_line_once_when_it_is_whole)
{
	expect("1 1 a\r\n2 1 ha", false, false, "1 1 a\n");
	expect("1 1 a\r\n2 1 half\nsecret\n#time 1 2\n3 1 en", false, false, "2 1 half\n");
	expect("1 1 a\r\n2 1 half\nsecret\n#time 1 2\n3 1 en", true, false, "3 1 en\n");
	expect("1 1 a\r\n2 1 half\nsecret\n#time 1 2\n3 1 en", true, false, "");
	expect("1 1 a\r\n2 1 half\nsecret\n#time 1 2\n3 1 end\n", true, false, "3 1 end\n");
}

Test(follower, it_starts_again_when_the_map_is_rewritten)
{
	expect("1 1 a\n", false, false, "1 1 a\n");
	expect("1 1 b\n", false, true, "1 1 b\n");
	expect("1 1 c\n2 1 d\n", false, true, "1 1 c\n2 1 d\n");
	expect("1 1 c\n", false, true, "1 1 c\n");
}

static void put_u32(uint32_t value)
{
	buf_append_u32(&dump, swaps ? __builtin_bswap32(value) : value);
}

static void put_u64(uint64_t value)
{
	buf_append_u64(&dump, swaps ? __builtin_bswap64(value) : value);
}

static void put_record(uint32_t type, uint32_t size, uint64_t time_ns, const uint64_t *fields, size_t count)
{
	put_u32(type);
	put_u32(size);
	put_u64(time_ns);
	for (size_t i = 0; i < count; i++)
		put_u64(fields[i]);
}

static void make_dump(uint64_t start_ns, uint64_t flags)
{
	const uint32_t header[] = { 0x4A695444, 1, 40, 0, 0, 7 };

	follower = (struct follower){ .is_dump = true };
	buf_truncate(&dump, 0);
	for (size_t i = 0; i < ARRAY_SIZE(header); i++)
		put_u32(header[i]);
	put_u64(start_ns);
	put_u64(flags);
	put_record(2, 24, start_ns + 5, (const uint64_t[]){ 0 }, 1);
	put_record(0, 56 + 4 + 8, start_ns + 10, (const uint64_t[]){ 0, 0x50, 0x50, 8, 1 }, 5);
	buf_append(&dump, "a\nb\0codecode", 4 + 8);
	put_record(1, 64, start_ns + 20, (const uint64_t[]){ 0, 0x60, 0x50, 0x60, 8, 1 }, 6);
}

#define TIMED "#time 110 110\n50 8 a b\n#time 120 120\n#move 50 60 8\n"

Test(follower, a_dump_may_be_cut_anywhere_in_either_byte_order)
{
	for (int order = 0; order < 2; order++) {
		struct buf all = { 0 };

		swaps = order;
		make_dump(100, 0);
		for (size_t size = 1; size <= dump.size; size++) {
			cr_assert(!follow(dump.data, size, true));
			buf_append(&all, buf_text(&text), text.size);
		}
		cr_expect_str_eq(buf_text(&all), TIMED);
		buf_free(&all);
	}
}

Test(follower, a_dump_by_an_unknown_clock_is_timed_from_its_mapping_or_not_at_all)
{
	make_dump(5000, 0);
	follow(dump.data, dump.size, true);
	cr_expect_str_eq(buf_text(&text), "50 8 a b\n#move 50 60 8\n");

	dump_clock.mapped_ns = 100;
	make_dump(5000, 0);
	follow(dump.data, dump.size, true);
	cr_expect_str_eq(buf_text(&text), TIMED);

	make_dump(100, 1); /* it counts cycles */
	follow(dump.data, dump.size, true);
	cr_expect_str_eq(buf_text(&text), "50 8 a b\n#move 50 60 8\n");
}

Test(follower, a_damaged_dump_gives_what_comes_before)
{
	make_dump(100, 0);
	put_record(0, 3, 130, NULL, 0);
	follow(dump.data, dump.size, true);
	cr_expect(follower.dump.is_damaged);
	cr_expect_str_eq(buf_text(&text), TIMED);
}
