/*
 * The resolver on this very program.
 */
#include "symbol/resolver.h"

#include "base/system/file.h"
#include "task/scan.h"

#include <criterion/criterion.h>
#include <unistd.h>

static struct data_info info;
static const struct recording recording = { .info = &info, .name = "this process", .number = 1 };
static struct resolver *resolver;

static int learn(void *context, const struct perf_event_header *record)
{
	(void)context;
	resolver_learn(resolver, &recording, &(struct data_record){ .header = record });
	return 0;
}

static void set_up(void)
{
	const struct scan_options options = { .tasks = true, .maps = true };
	struct error err;

	cr_assert_eq(resolver_create(&resolver, &(struct resolver_config){ 0 }, &err), 0);
	cr_assert_eq(scan_process((uint32_t)getpid(), &options, &(struct record_sink){ .take = learn }), 0);
}

static void tear_down(void)
{
	resolver_destroy(resolver);
}

TestSuite(resolver, .init = set_up, .fini = tear_down);

static struct location locate(uintptr_t address)
{
	return resolver_locate(resolver, PERF_RECORD_MISC_USER, (uint32_t)getpid(), address);
}

Test(resolver, a_location_has_a_build_id_and_a_mapping)
{
	const uintptr_t address = (uintptr_t)locate;
	const struct location location = locate(address);
	struct task_mapping mapping;
	uint8_t code[16];

	cr_expect_str_eq(location.symbol, "locate");
	cr_assert(resolver_mapping(resolver, (uint32_t)getpid(), address, &mapping));

	int fd = open_regular(location.dso->path);
	struct build_id id;
	cr_assert(build_id_from_fd(fd, &id) == 0 && dso_build_id(location.dso));
	cr_expect(build_id_equal(&id, dso_build_id(location.dso)));
	cr_assert_eq(pread(fd, code, sizeof(code), (off_t)(address - mapping.start + mapping.file_offset)),
		     sizeof(code));
	cr_expect_arr_eq(code, (const void *)address, sizeof(code));
	cr_expect_not(resolver_mapping(resolver, (uint32_t)getpid(), 0, &mapping));
	file_close(&fd);
}

static int check_file(void *context, const struct binary_file *file)
{
	struct build_id id;

	cr_expect(build_id_equal(file->key, &file->dso->id));
	cr_expect_str_eq(file->item, "elf");
	cr_expect(build_id_from_fd(file->fd, &id) == 0 && build_id_equal(&id, &file->dso->id));
	++*(size_t *)context;
	return 0;
}

Test(resolver, only_the_files_that_gave_names_are_listed)
{
	size_t count = 0;

	cr_expect(resolver_list_files(resolver, true, check_file, &count) == 0 && count == 0);
	locate((uintptr_t)locate);
	locate((uintptr_t)check_file);
	cr_expect(resolver_list_files(resolver, false, check_file, &count) == 0 && count == 1);
}
