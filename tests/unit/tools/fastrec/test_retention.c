#include "fastrec/run/retention.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_BYTES 100
#define FILE_LIMIT 10

static char folder[] = "/tmp/fastrec-retention-XXXXXX";
static struct retention retention;
static uint32_t next_sequence;
static uint32_t needed; /* one bit for each sequence number */
static uint32_t warnings;

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void)
{
	retention_free(&retention);
	for (char name[2] = "0"; name[0] < '0' + FILE_LIMIT; name[0]++)
		unlink(name);
	rmdir(folder);
}

TestSuite(retention, .init = enter_folder, .fini = remove_folder);

static bool is_needed(const void *context, uint32_t sequence)
{
	(void)context;
	return needed >> sequence & 1;
}

static void count_warning(void *context, enum note_level level, const char *text)
{
	(void)context;
	(void)text;
	warnings += level == NOTE_WARNING;
}

static void start(uint64_t max_files, uint64_t max_bytes)
{
	static const struct notifier notifier = { count_warning, NULL };

	retention_init(&retention, (struct retention_settings){ max_files, max_bytes }, FILE_BYTES,
		       (struct file_user){ is_needed, NULL }, &notifier);
}

static struct stat create(const char *path)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat status = { 0 };

	cr_assert(fd >= 0 && ftruncate(fd, FILE_BYTES) == 0 && fstat(fd, &status) == 0);
	close(fd);
	return status;
}

static void finish_files(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct file_report file = { .path = { (char)('0' + next_sequence) }, .bytes = FILE_BYTES };
		const struct stat status = create(file.path);
		struct error err;

		file.device = status.st_dev;
		file.inode = status.st_ino;
		file.note.sequence = next_sequence++;
		cr_assert_eq(retention_add(&retention, &file, &err), 0);
		retention_enforce(&retention, true);
	}
}

static void expect_files(const char *expected)
{
	char found[FILE_LIMIT + 1] = { 0 };
	size_t count = 0;

	for (char name[2] = "0"; name[0] < '0' + FILE_LIMIT; name[0]++)
		if (access(name, F_OK) == 0)
			found[count++] = name[0];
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
	needed = 1;
	finish_files(5);
	expect_files("034");
	needed = 0;
	retention_enforce(&retention, true);
	expect_files("34");
	cr_expect(retention.deleted == 3 && warnings == 0);
}

Test(retention, another_file_under_the_same_name_is_spared)
{
	start(1, 0);
	finish_files(1);
	create("9");
	cr_assert_eq(rename("9", "0"), 0);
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
	needed = 1;
	finish_files(4);
	expect_files("023");
	cr_expect_eq(warnings, 0);
	needed = ~0U;
	finish_files(1);
	expect_files("234");
	cr_expect_eq(warnings, 1);
}

Test(retention, files_that_were_moved_away_leave_their_room)
{
	start(0, 475);
	finish_files(3);
	cr_assert_eq(unlink("2"), 0);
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
