#include "base/system/file.h"
#include "base/time/clock.h"
#include "task/build_ids.h"
#include "task/elf_id.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define ENTRY_ID_OFFSET 12
#define ENTRY_PATH_OFFSET 36
#define ABSENT (-1)

static struct build_ids *ids;
static char folder[] = "/tmp/fastrec-ids-XXXXXX";
static char path[PATH_MAX], spare[PATH_MAX];

static size_t warnings;

static void count_warning(void *context, enum note_level level, const char *text)
{
	(void)context;
	warnings += level == NOTE_WARNING && strstr(text, "65536 binaries");
}

static const struct notifier notifier = { count_warning, NULL };

static void set_up(void)
{
	struct error err = { 0 };

	cr_assert_not_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/binary", folder);
	snprintf(spare, sizeof(spare), "%s/spare", folder);
	cr_assert_eq(build_ids_create(&ids, 0, &notifier, &err), 0);
}

static void tear_down(void)
{
	build_ids_destroy(ids);
	unlink(path);
	unlink(spare);
	rmdir(folder);
}

TestSuite(build_ids, .init = set_up, .fini = tear_down, .timeout = 60);

static union mapped_file_id identity_of(const char *file)
{
	struct stat status;

	cr_assert_eq(stat(file, &status), 0);
	return (union mapped_file_id){ .major = major(status.st_dev),
				       .minor = minor(status.st_dev),
				       .inode = status.st_ino };
}

/* Writes the smallest ELF file that has a build id, each byte of which is `fill`. */
static union mapped_file_id write_binary(const char *file, uint8_t fill)
{
	struct image {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		Elf64_Nhdr note;
		char owner[4];
		uint8_t id[BUILD_ID_MAX_BYTES];
	} image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_version = EV_CURRENT,
			    .e_phoff = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_NOTE,
			     .p_offset = offsetof(struct image, note),
			     .p_filesz = 36,
			     .p_align = 4 },
		.note = { .n_namesz = 4, .n_descsz = BUILD_ID_MAX_BYTES, .n_type = NT_GNU_BUILD_ID },
		.owner = "GNU",
	};
	int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	memset(image.id, fill, sizeof(image.id));
	cr_assert_eq(file_write_all(fd, &image, sizeof(image)), 0);
	file_close(&fd);
	return identity_of(file);
}

static int take_note(void *context, const struct perf_event_header *record)
{
	return build_ids_note(ids, record, *(const uint32_t *)context);
}

static void note(uint32_t sequence, uint16_t misc, union mapped_file_id file, const char *name)
{
	const struct record_sink sink = { .take = take_note, .context = &sequence };
	const struct record_mmap2 map = {
		.header = { .type = PERF_RECORD_MMAP2, .misc = misc }, .tid = INT32_MAX, .length = 4096, .file = file
	};

	cr_assert_eq(record_emit(&sink, &map.header, sizeof(map), name), 0);
}

/* The first byte of the id that a file gives for the name. */
static int id_in(uint32_t sequence, const char *name)
{
	struct buf body = { 0 };
	struct perf_event_header header;
	int first = ABSENT;

	build_ids_write(ids, sequence, TIME_NEVER, &body);
	for (size_t at = 0; at < body.size; at += header.size) {
		memcpy(&header, body.data + at, sizeof(header));
		if (strcmp(buf_text(&body) + at + ENTRY_PATH_OFFSET, name) != 0)
			continue;
		cr_expect_eq(first, ABSENT, "%s is there twice", name);
		first = body.data[at + ENTRY_ID_OFFSET];
	}
	buf_free(&body);
	return first;
}

Test(build_ids, each_file_gets_only_the_binaries_that_it_mentions)
{
	note(0, PERF_RECORD_MISC_USER, write_binary(path, 1), path);
	note(1, PERF_RECORD_MISC_USER, write_binary(spare, 2), spare);
	cr_expect_eq(id_in(0, path), 1);
	cr_expect_eq(id_in(0, spare), ABSENT);
	cr_expect_eq(id_in(1, path), ABSENT);
	cr_expect_eq(id_in(1, spare), 2);
}

Test(build_ids, another_file_at_the_path_is_not_taken_for_the_mapped_one)
{
	write_binary(path, 1);
	note(0, PERF_RECORD_MISC_USER, write_binary(spare, 2), path);
	cr_expect_eq(id_in(0, path), ABSENT);
}

Test(build_ids, a_path_with_two_ids_is_left_out_until_it_has_one)
{
	const union mapped_file_id same = { .build_id_size = BUILD_ID_MAX_BYTES, .build_id = { [0 ... 19] = 1 } };

	note(0, PERF_RECORD_MISC_USER, write_binary(path, 1), path);
	note(0, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, same, path);
	cr_expect_eq(id_in(0, path), 1);

	const union mapped_file_id upgraded = write_binary(spare, 2);
	cr_assert_eq(rename(spare, path), 0);
	note(0, PERF_RECORD_MISC_USER, upgraded, path);
	cr_expect_eq(id_in(0, path), ABSENT);
	note(1, PERF_RECORD_MISC_USER, upgraded, path);
	cr_expect_eq(id_in(1, path), 2);
}

Test(build_ids, a_file_overwritten_in_place_is_read_again)
{
	const union mapped_file_id file = write_binary(path, 1);

	note(0, PERF_RECORD_MISC_USER, file, path);
	cr_expect_eq(id_in(0, path), 1);
	write_binary(path, 2);
	while (id_in(0, path) == 1) {
		usleep(50000);
		note(0, PERF_RECORD_MISC_USER, file, path);
	}
	cr_expect_eq(id_in(0, path), ABSENT);
	note(1, PERF_RECORD_MISC_USER, file, path);
	cr_expect_eq(id_in(1, path), 2);
}

Test(build_ids, only_code_in_regular_files_counts)
{
	const union mapped_file_id given = { .build_id_size = 4, .build_id = { 9 } };

	cr_assert_eq(mkfifo(spare, 0600), 0);
	note(0, PERF_RECORD_MISC_USER, identity_of(spare), spare);
	note(0, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, write_binary(path, 1), path);
	note(0, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, given, "[vdso]");
	note(0, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, given, "/after/the/fifo");
	cr_expect_eq(id_in(0, spare), ABSENT);
	cr_expect_eq(id_in(0, path), ABSENT);
	cr_expect_eq(id_in(0, "[vdso]"), ABSENT);
	cr_expect_eq(id_in(0, "/after/the/fifo"), 9);
}

Test(build_ids, the_kernels_goes_under_its_plain_name)
{
	struct build_id id;

	if (build_id_from_kernel("[kernel.kallsyms]", &id) < 0)
		cr_skip_test("needs /sys/kernel/notes");
	note(0, PERF_RECORD_MISC_KERNEL, (union mapped_file_id){ 0 }, "[kernel.kallsyms]_text");
	cr_expect_eq(id_in(0, "[kernel.kallsyms]"), id.bytes[0]);
}

Test(build_ids, the_kernels_comes_first)
{
	const union mapped_file_id file = { .build_id_size = BUILD_ID_MAX_BYTES, .build_id = { 1 } };
	const uint16_t misc = PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct buf body = { 0 };

	for (int i = 0; i < 200; i++) {
		char name[32];

		snprintf(name, sizeof(name), "[module%d]", i);
		note(0, misc, file, i == 100 ? "[kernel.kallsyms]_text" : name);
	}
	build_ids_write(ids, 0, TIME_NEVER, &body);
	cr_expect_str_eq(buf_text(&body) + ENTRY_PATH_OFFSET, "[kernel.kallsyms]");
	cr_expect_eq(id_in(0, "[kernel.kallsyms]"), 1);
	cr_expect_eq(id_in(0, "[module7]"), 1);
	buf_free(&body);
}

Test(build_ids, notes_of_other_owners_and_cut_ones_are_passed_over)
{
	const struct {
		Elf64_Nhdr header;
		char owner[4];
		uint8_t body[4];
	} notes[] = { { { 4, 3, NT_GNU_BUILD_ID }, "Xen", { 1 } }, { { 4, 4, NT_GNU_BUILD_ID }, "GNU", { 2 } } };
	struct build_id id;

	cr_expect(build_id_from_notes(notes, sizeof(notes), &id) && id.size == 4 && id.bytes[0] == 2);
	cr_expect_not(build_id_from_notes(notes, sizeof(notes) - 1, &id));
}

Test(build_ids, binaries_beyond_the_limit_get_one_warning_unless_their_records_hold_the_id)
{
	for (uint64_t i = 1; i <= 65536 + 2; i++)
		note(0, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, (union mapped_file_id){ .inode = i },
		     path);
	cr_expect_eq(warnings, 0);
	for (uint64_t i = 1; i <= 2; i++)
		note(0, PERF_RECORD_MISC_USER, (union mapped_file_id){ .inode = i }, spare);
	cr_expect_eq(warnings, 1);
}
