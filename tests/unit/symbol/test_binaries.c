#include "base/system/file.h"
#include "symbol/live/binaries.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define UNKNOWN (-1)
#define STAND_IN (-2)
#define STAMPED (-3)

static const struct record_clock record_clock = { .id = CLOCK_MONOTONIC };
static struct binaries *binaries;
static char folder[] = "/tmp/fastrec-ids-XXXXXX";
static char path[PATH_MAX], spare[PATH_MAX];
static struct mapped_binary *held[8];
static size_t held_count;
static const _Atomic bool hurry = true;
static struct buf heard;
static struct mapped_place heard_place;
static _Atomic uint32_t files_ended;

static void on_sampled(void *context, const struct sampled_binary *binary, uint32_t sequence)
{
	(void)context;
	heard_place = binary->place;
	buf_printf(&heard, "%u:%u%s ", sequence, binary->id.file.build_id[0],
		   binary->fd >= 0 && binary_id_confirm(&binary->id, binary->fd) == 0 ? "" : " without its file");
}

static void on_file_end(void *context, uint32_t sequence)
{
	(void)context;
	files_ended = sequence + 1;
}

static void set_up(void)
{
	const struct binaries_config config = { .clock = &record_clock,
						.listener = { .on_sampled = on_sampled, .on_file_end = on_file_end } };
	struct error err;

	cr_assert_not_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/binary", folder);
	snprintf(spare, sizeof(spare), "%s/spare", folder);
	cr_assert_eq(binaries_create(&binaries, &config, &err), 0);
}

static void tear_down(void)
{
	while (held_count)
		binaries_release(binaries, held[--held_count]);
	binaries_destroy(binaries);
	buf_free(&heard);
	unlink(path);
	unlink(spare);
	rmdir(folder);
}

TestSuite(binaries, .init = set_up, .fini = tear_down, .timeout = 60);

static union mapped_file_id identity_of(const char *file)
{
	struct stat status;

	cr_assert_eq(stat(file, &status), 0);
	return (union mapped_file_id){ .major = major(status.st_dev),
				       .minor = minor(status.st_dev),
				       .inode = status.st_ino };
}

/* Writes the smallest ELF file that has a build id, each byte of which is `fill`; or none, for 0. */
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
		.note = { .n_namesz = 4, .n_descsz = BUILD_ID_MAX_BYTES, .n_type = fill ? NT_GNU_BUILD_ID : 0 },
		.owner = "GNU",
	};
	int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	memset(image.id, fill, sizeof(image.id));
	cr_assert_eq(file_write_all(fd, &image, sizeof(image)), 0);
	file_close(&fd);
	return identity_of(file);
}

/* Returns once a file that is written gets a later time than all so far, and gives a time in between. */
static uint64_t pause_between_writes(void)
{
	const uint64_t time_ns = record_clock_now(&record_clock), wall_ns = clock_now_ns(CLOCK_REALTIME);

	while (clock_now_ns(CLOCK_REALTIME_COARSE) < wall_ns + 100 * NS_PER_MS)
		usleep(10000);
	return time_ns;
}

static int take_hold(void *context, const struct perf_event_header *record)
{
	held[held_count++] = binaries_hold(binaries, record, *(const uint64_t *)context);
	return 0;
}

/* By a process that has gone. */
static struct mapped_binary *map_at(uint64_t time_ns, uint16_t misc, union mapped_file_id file, const char *name)
{
	const struct record_sink sink = { .take = take_hold, .context = &time_ns };
	const struct record_mmap2 record = { .header = { .type = PERF_RECORD_MMAP2, .misc = misc },
					     .pid = INT32_MAX,
					     .tid = INT32_MAX,
					     .length = 4096,
					     .file = file };

	cr_assert_eq(record_emit(&sink, &record.header, sizeof(record), name), 0);
	cr_assert_not_null(held[held_count - 1]);
	return held[held_count - 1];
}

static struct mapped_binary *map(union mapped_file_id file, const char *name)
{
	return map_at(record_clock_now(&record_clock), PERF_RECORD_MISC_USER, file, name);
}

static void end_file(void)
{
	const uint32_t sequence = files_ended;

	binaries_end_file(binaries, sequence);
	while (files_ended == sequence)
		usleep(1000);
}

/* The first byte of its build id, or what it has instead, once all that was asked for is done. */
static int id_of(struct mapped_binary *binary)
{
	struct binary_id id;
	struct build_id key;

	end_file();
	if (!binaries_identify(binaries, binary, &hurry, &id))
		return UNKNOWN;
	if (!id.has_build_id)
		return binary_id_key(&id, &key) ? STAMPED : UNKNOWN;
	build_id_from_record(&id.file, &key);
	return build_id_is_stand_in(&key) ? STAND_IN : key.bytes[0];
}

Test(binaries, two_builds_at_one_path_stay_apart)
{
	struct mapped_binary *old = map(write_binary(path, 1), path);

	cr_expect_eq(id_of(old), 1);

	const union mapped_file_id upgraded = write_binary(spare, 2);
	cr_assert_eq(rename(spare, path), 0);
	cr_expect_eq(id_of(map(upgraded, path)), 2);
	cr_expect_eq(id_of(old), 1);
}

Test(binaries, one_without_a_build_id_gets_a_stand_in_at_a_path_that_has_had_an_id)
{
	cr_expect_eq(id_of(map(write_binary(path, 1), path)), 1);
	cr_expect_eq(id_of(map(write_binary(spare, 0), spare)), STAMPED);
	cr_assert_eq(unlink(path), 0);
	cr_expect_eq(id_of(map(write_binary(path, 0), path)), STAND_IN);
}

Test(binaries, another_file_at_the_path_is_not_taken_for_the_mapped_one)
{
	const union mapped_file_id mapped = write_binary(spare, 2);

	cr_expect_eq(id_of(map(mapped, path)), UNKNOWN);
	write_binary(path, 1);
	cr_expect_eq(id_of(map(mapped, path)), STAND_IN);
}

Test(binaries, a_link_at_the_path_is_not_followed)
{
	const union mapped_file_id mapped = write_binary(spare, 2);

	cr_assert_eq(symlink(spare, path), 0);
	cr_expect_eq(id_of(map(mapped, path)), UNKNOWN);
}

Test(binaries, each_version_of_a_file_that_is_overwritten_in_place_keeps_its_mappings)
{
	const union mapped_file_id file = write_binary(path, 1);
	const uint64_t first_ns = record_clock_now(&record_clock);

	cr_expect_eq(id_of(map(file, path)), 1);
	pause_between_writes();
	write_binary(path, 2);
	cr_expect_eq(id_of(map(file, path)), 2);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), 1);
}

Test(binaries, a_file_overwritten_before_it_is_read_lends_its_id_to_no_earlier_mapping)
{
	const union mapped_file_id file = write_binary(path, 1);
	const uint64_t first_ns = pause_between_writes();

	write_binary(path, 2);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), STAND_IN);
	cr_expect_eq(id_of(map(file, path)), 2);
}

/* As `cp -p` does. */
static union mapped_file_id write_dated_binary(uint8_t fill, time_t seconds)
{
	const struct timespec times[] = { { .tv_sec = seconds }, { .tv_sec = seconds } };
	const union mapped_file_id file = write_binary(path, fill);

	cr_assert_eq(utimensat(AT_FDCWD, path, times, 0), 0);
	return file;
}

Test(binaries, a_version_with_an_old_time_takes_no_mapping_from_before_it_was_written)
{
	const union mapped_file_id file = write_dated_binary(1, 1000);
	const uint64_t first_ns = pause_between_writes();

	cr_expect_eq(id_of(map(file, path)), 1);

	const uint64_t unseen_ns = pause_between_writes();
	write_dated_binary(2, 2000);
	cr_expect_eq(id_of(map(file, path)), 2);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), 1);
	cr_expect_eq(id_of(map_at(unseen_ns, PERF_RECORD_MISC_USER, file, path)), STAND_IN);
	cr_expect_eq(id_of(map(file, path)), 2);
}

Test(binaries, a_file_first_read_after_it_was_overwritten_and_dated_back_lends_its_id_to_no_earlier_mapping)
{
	const union mapped_file_id file = write_dated_binary(1, 2000);
	const uint64_t first_ns = pause_between_writes();

	write_dated_binary(2, 1000);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), STAND_IN);
	cr_expect_eq(id_of(map(file, path)), 2);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), STAND_IN);
}

Test(binaries, a_file_that_is_still_mapped_is_read_in_spite_of_a_new_mode)
{
	const size_t size = (size_t)sysconf(_SC_PAGESIZE);
	const union mapped_file_id file = write_binary(path, 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	uint64_t time_ns = pause_between_writes();
	const struct record_sink sink = { .take = take_hold, .context = &time_ns };
	const struct record_mmap2 record = { .header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
					     .pid = (uint32_t)getpid(),
					     .tid = (uint32_t)getpid(),
					     .start = (uintptr_t)page,
					     .length = size,
					     .file = file };

	cr_assert_neq(page, MAP_FAILED);
	cr_assert_eq(chmod(path, 0700), 0);
	cr_assert_eq(record_emit(&sink, &record.header, sizeof(record), path), 0);
	cr_expect_eq(id_of(held[0]), 1);
	munmap(page, size);
	file_close(&fd);
}

Test(binaries, an_overwrite_that_keeps_size_and_time_is_noticed)
{
	const union mapped_file_id file = write_dated_binary(1, 1000);

	cr_expect_eq(id_of(map(file, path)), 1);

	const uint64_t first_ns = pause_between_writes();
	write_dated_binary(2, 1000);
	cr_expect_eq(id_of(map(file, path)), 2);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), 1);
}

Test(binaries, a_file_keeps_its_id_through_a_new_mode_and_its_deletion)
{
	const union mapped_file_id file = write_binary(path, 1);

	cr_expect_eq(id_of(map(file, path)), 1);

	const uint64_t first_ns = pause_between_writes();
	cr_assert_eq(chmod(path, 0700), 0);
	cr_expect_eq(id_of(map_at(first_ns, PERF_RECORD_MISC_USER, file, path)), 1);
	cr_expect_eq(id_of(map(file, path)), 1);
	pause_between_writes();
	cr_assert_eq(unlink(path), 0);
	cr_expect_eq(id_of(map(file, path)), 1);
}

Test(binaries, one_without_a_build_id_is_told_from_a_rebuild_of_the_same_size)
{
	struct mapped_binary *binary = map(write_binary(path, 0), path);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct binary_id id;

	cr_assert_eq(id_of(binary), STAMPED);
	cr_assert(binaries_identify(binaries, binary, &hurry, &id));

	const struct binary_id stand_in = binary_id_stand_in(&id);
	cr_expect(binary_id_confirm(&id, fd) == 0 && binary_id_confirm(&stand_in, fd) == 0);
	pause_between_writes();
	write_binary(path, 0);
	cr_expect(binary_id_confirm(&id, fd) < 0 && binary_id_confirm(&stand_in, fd) < 0);
	cr_expect_eq(binary_id_confirm_copy(&id, fd), 0);
	cr_assert_eq(truncate(path, 1000), 0);
	cr_expect_lt(binary_id_confirm_copy(&id, fd), 0);
	file_close(&fd);
}

Test(binaries, only_code_in_regular_files_is_opened)
{
	const union mapped_file_id file = write_binary(path, 1);
	struct mapped_binary *data =
		map_at(record_clock_now(&record_clock), PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, file, path);

	cr_assert_eq(mkfifo(spare, 0600), 0);
	cr_expect_eq(id_of(map(identity_of(spare), spare)), UNKNOWN);
	cr_expect_eq(id_of(data), UNKNOWN);
	cr_expect_eq(id_of(map(file, path)), 1);
	cr_expect_eq(id_of(data), 1);
}

Test(binaries, a_sample_leads_to_a_deleted_file_once_for_each_output_file)
{
	const struct task_mapping mapping = { .attachment = map(write_binary(path, 7), path), .executable = true };

	cr_assert_eq(id_of(mapping.attachment), 7);
	cr_assert_eq(id_of(map(write_binary(spare, 8), spare)), 8);
	cr_assert_eq(unlink(path), 0);
	binaries_note_sample(binaries, &mapping, INT32_MAX, 3);
	binaries_note_sample(binaries, &mapping, INT32_MAX, 3);
	binaries_note_sample(binaries, &mapping, INT32_MAX, 4);
	end_file();
	cr_expect_str_eq(buf_text(&heard), "3:7 4:7 ");
}

static int note_early(void *context, const struct perf_event_header *record)
{
	(void)context;
	binaries_note(binaries, record, record_clock_now(&record_clock), true);
	return 0;
}

/* The store looks for a container's debug file under their roots, once the process itself has gone. */
Test(binaries, a_sample_leads_to_the_ancestors_also_if_the_mapping_was_heard_of_before_the_fork)
{
	const uint32_t child = INT32_MAX, parent = INT32_MAX - 1;
	const struct record_sink early = { .take = note_early };
	const struct record_task fork = {
		.header.type = PERF_RECORD_FORK, .pid = child, .parent_pid = parent, .tid = child, .parent_tid = parent
	};
	const struct record_mmap2 record = { .header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
					     .pid = child,
					     .tid = child,
					     .length = 4096,
					     .file = write_binary(path, 7) };

	cr_assert_eq(record_emit(&early, &record.header, sizeof(record), path), 0);
	end_file();
	cr_assert_eq(record_emit(&early, &fork.header, sizeof(fork), NULL), 0);

	const struct task_mapping mapping = { .attachment = map(record.file, path), .executable = true };
	binaries_note_sample(binaries, &mapping, child, 0);
	end_file();
	cr_expect_str_eq(buf_text(&heard), "0:7 ");
	cr_expect_eq(heard_place.tid, child);
	cr_expect_eq(heard_place.ancestors[0], parent);
}

Test(binaries, the_kernel_has_the_running_ones_id)
{
	struct build_id id;

	if (build_id_from_kernel("[kernel.kallsyms]", &id) < 0)
		cr_skip_test("needs /sys/kernel/notes");
	cr_expect_eq(id_of(map_at(0, PERF_RECORD_MISC_KERNEL, (union mapped_file_id){ 0 }, "[kernel.kallsyms]_text")),
		     id.bytes[0]);
}

Test(binaries, the_kernels_id_is_known_at_once_even_in_a_hurry)
{
	struct build_id running;
	struct binary_id id;

	if (build_id_from_kernel("[kernel.kallsyms]", &running) < 0)
		cr_skip_test("needs /sys/kernel/notes");
	/* Each later mapping is read afresh. */
	for (int i = 0; i < 100; i++) {
		struct mapped_binary *kernel = map_at(record_clock_now(&record_clock), PERF_RECORD_MISC_KERNEL,
						      (union mapped_file_id){ 0 }, "[kernel.kallsyms]_text");

		cr_assert(binaries_identify(binaries, kernel, &hurry, &id));
		cr_assert_arr_eq(id.file.build_id, running.bytes, running.size);
		binaries_release(binaries, held[--held_count]);
		end_file();
	}
}

Test(binaries, notes_of_other_owners_and_cut_ones_are_passed_over)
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
