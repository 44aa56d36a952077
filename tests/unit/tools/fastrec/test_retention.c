#include "base/system/file.h"
#include "fastrec/run/retention.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FILE_BYTES 100
#define FILE_LIMIT 10

static char folder[] = "/tmp/fastrec-retention-XXXXXX";
static struct series *series;
static struct retention retention;
static uint32_t next_number;
static bool needed; /* the next files are */
static uint32_t warnings;

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0 && series_open(&series, "data") == 0);
}

static void remove_entry(void *unused, const char *name)
{
	(void)unused;
	unlink(name);
}

static void remove_folder(void)
{
	retention_free(&retention);
	series_release(series);
	file_list(AT_FDCWD, remove_entry, NULL);
	rmdir(folder);
}

TestSuite(retention, .init = enter_folder, .fini = remove_folder);

static void count_warning(void *context, enum note_level level, const char *text)
{
	(void)context;
	(void)text;
	warnings += level == NOTE_WARNING;
}

static void start(uint64_t max_files, uint64_t max_bytes)
{
	static const struct notifier notifier = { count_warning, NULL };

	retention_init(&retention, series,
		       (struct retention_settings){ .max_files = max_files, .max_bytes = max_bytes }, FILE_BYTES,
		       &notifier);
}

static uint64_t stamp_of(uint32_t number)
{
	return number + 1;
}

static const char *name_of(uint32_t number)
{
	static char name[SERIES_NAME_BYTES];

	return series_name(series, stamp_of(number), name);
}

static struct stat create(const char *path)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat status = { 0 };

	cr_assert(fd >= 0 && ftruncate(fd, FILE_BYTES) == 0 && fstat(fd, &status) == 0);
	close(fd);
	return status;
}

static void add_file(bool earlier)
{
	const struct stat status = create(name_of(next_number));
	const struct kept_file file = { .stamp = stamp_of(next_number++),
					.device = status.st_dev,
					.inode = status.st_ino,
					.bytes = FILE_BYTES,
					.needed = needed,
					.earlier = earlier };
	struct error err;

	cr_assert_eq(retention_add(&retention, &file, &err), 0);
}

static void finish_files(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		add_file(false);
		retention_enforce(&retention, true);
	}
}

static void finish_needed_files(size_t count)
{
	needed = true;
	finish_files(count);
	needed = false;
}

static void expect_files(const char *expected)
{
	char found[FILE_LIMIT + 1] = { 0 };
	size_t count = 0;

	for (uint32_t number = 0; number < FILE_LIMIT; number++)
		if (access(name_of(number), F_OK) == 0)
			found[count++] = (char)('0' + number);
	cr_expect_str_eq(found, expected);
}

Test(retention, without_limits_nothing_is_deleted_or_remembered)
{
	start(0, 0);
	finish_files(3);
	expect_files("012");
	cr_expect_eq(retention.files.size, 0);
}

Test(retention, a_needed_file_outlasts_the_count)
{
	start(2, 0);
	finish_needed_files(1);
	finish_files(4);
	expect_files("034");
	retention_release(&retention, stamp_of(0));
	expect_files("34");
	cr_expect(retention.deleted == 3 && warnings == 0);
}

Test(retention, another_file_under_the_same_name_is_spared)
{
	start(1, 0);
	finish_files(1);
	create("other");
	cr_assert_eq(rename("other", name_of(0)), 0);
	finish_files(2);
	expect_files("02");
}

Test(retention, the_cap_keeps_room_for_the_live_file)
{
	start(0, 475);
	finish_files(6);
	expect_files("345");
}

Test(retention, the_cap_takes_needed_files_last)
{
	start(0, 475);
	finish_needed_files(1);
	finish_files(1);
	finish_needed_files(2);
	expect_files("023");
	cr_expect_eq(warnings, 0);
	finish_needed_files(1);
	expect_files("234");
	cr_expect_eq(warnings, 1);
}

Test(retention, files_that_were_moved_away_leave_their_room)
{
	start(0, 475);
	finish_files(3);
	cr_assert_eq(unlink(name_of(2)), 0);
	finish_files(1);
	expect_files("013");
}

Test(retention, the_newest_file_is_kept_and_a_broken_cap_reported_once)
{
	start(0, 150);
	finish_files(3);
	expect_files("2");
	cr_expect_eq(warnings, 1);
}

Test(retention, an_earlier_file_without_a_note_is_neither_deleted_nor_counted)
{
	start(0, 475);
	finish_files(2);
	add_file(true);
	finish_files(1);
	expect_files("0123");
	finish_files(3);
	expect_files("2456");
}

Test(retention, a_long_run_behind_a_needed_file_keeps_few_entries)
{
	start(2, 0);
	finish_needed_files(1);
	finish_files(1000);
	cr_expect_leq(retention.files.size, 8 * sizeof(struct kept_file));
	retention_release(&retention, stamp_of(0));
	expect_files("");
	cr_expect(retention.deleted == 999 && retention.count == 2 && retention.bytes == 2 * FILE_BYTES);
}

Test(retention, one_deletion_checks_a_bounded_number_of_files_and_later_ones_the_rest)
{
	const uint32_t limit = 3 * RETENTION_CHECKED_FILES;

	start(limit, 0);
	finish_files(limit);
	cr_assert_eq(unlink(name_of(9)), 0);
	finish_files(1);
	cr_expect_eq(retention.deleted, 1);
	finish_files(3);
	cr_expect_eq(retention.deleted, 3);
}

Test(retention, the_store_gets_room_from_the_oldest_files_but_never_from_the_newest)
{
	start(0, 525);
	finish_files(4);
	cr_expect(retention_make_room(&retention, 150, true));
	cr_expect_eq(retention_oldest_stamp(&retention), stamp_of(2));
	finish_files(1);
	cr_expect_eq(retention_oldest_stamp(&retention), stamp_of(3));
	cr_expect(!retention_make_room(&retention, 151, true));
	cr_expect_eq(retention.store_bytes, 150);
	cr_expect_eq(retention_oldest_stamp(&retention), stamp_of(4));
	cr_expect_eq(retention_newest_stamp(&retention), stamp_of(4));
}

Test(retention, the_store_gets_no_room_from_files_that_wait_for_their_hooks)
{
	start(0, 525);
	finish_needed_files(4);
	cr_expect(!retention_make_room(&retention, 1, true));
	cr_expect_eq(retention.deleted, 0);
	cr_expect(retention_make_room(&retention, 125, false));
}
