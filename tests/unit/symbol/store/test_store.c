#include "base/system/file.h"
#include "base/threads/thread.h"
#include "base/time/clock.h"
#include "symbol/store/needs.h"
#include "symbol/store/store.h"
#include "task/store_layout.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RUN_ID UINT64_C(0xab)
#define SHARE_BYTES (2 * NEED_OVERHEAD_BYTES + 10)

static char folder[] = "/tmp/fastrec-store-XXXXXX";
static struct store *store;
static struct symbol_listener listener;
static _Atomic uint32_t warnings;

static void count_warning(void *context, enum note_level level, const char *text)
{
	(void)context;
	(void)text;
	warnings += level == NOTE_WARNING;
}

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

static void remove_folder(void)
{
	store_destroy(store);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(store, .init = enter_folder, .fini = remove_folder, .timeout = 60);

static void start(const struct store_bounds *bounds)
{
	struct error err;

	store_destroy(store);
	cr_assert_eq(store_create(&store, "store", &(struct notifier){ count_warning, NULL }, &err), 0);
	listener = store_listener(store);
	listener.on_run(listener.context, RUN_ID);
	cr_assert_eq(store_start(store, bounds, &err), 0);
}

static struct store_status await_idle(void)
{
	struct store_status status;

	while ((status = store_poll(store)).is_busy)
		waker_wait(store_fd(store), -1, TIME_NEVER);
	return status;
}

/* Its stamp is one more than its number. */
static void finish_file(uint32_t sequence)
{
	listener.on_file_end(listener.context, sequence);
	store_add_file(store, sequence, sequence + 1);
	cr_assert_eq(await_idle().files, sequence + 1);
}

static uint64_t delete_files_before(uint32_t sequence)
{
	store_set_oldest_file(store, sequence + 1);
	return await_idle().bytes;
}

/* NULL if it should not exist. */
static void expect_item(const char *name, const char *content)
{
	struct buf path = { 0 }, text = { 0 };

	store_jit_path(&path, "store", RUN_ID, name);
	cr_expect_eq(file_read(buf_text(&path), &text), content ? 0 : -ENOENT, "%s", buf_text(&path));
	cr_expect_str_eq(buf_text(&text), content ? content : "");
	buf_free(&path);
	buf_free(&text);
}

static uint64_t append(const char *name, const char *text)
{
	uint64_t offset = UINT64_MAX;

	cr_assert_eq(store_append(store, name, text, strlen(text), &offset), 0);
	return offset;
}

Test(store, paths_are_perfs)
{
	struct buf path = { 0 };

	store_binary_path(&path, "d", &(struct build_id){ { 0x0a, 0xbc, 0xde }, 3 }, STORE_ELF);
	store_jit_path(&path, " d", RUN_ID, NULL);
	cr_expect_str_eq(buf_text(&path), "d/.build-id/0a/bcde/elf d/.fastrec/jit/00000000000000ab");
	buf_free(&path);
}

Test(store, an_item_grows_and_a_name_cannot_leave_its_folder)
{
	start(NULL);
	cr_expect_eq(append("map", "one"), 0);
	cr_expect_eq(append("map", "two"), 3);
	expect_item("map", "onetwo");
	cr_expect_eq(store_need(store, "map", 5), 0);
	cr_expect_eq(store_need(store, "other", 5), -ENOENT);
	cr_expect_eq(store_append(store, "../map", "x", 1, NULL), -EINVAL);
	cr_expect_eq(store_append(store, "a/b", "x", 1, NULL), -EINVAL);
	store_stop(store);
	cr_expect_eq(store_append(store, "map", "x", 1, NULL), -ECANCELED);
	cr_expect_eq(warnings, 0);
}

Test(store, an_item_goes_with_the_last_file_that_needs_it)
{
	start(&(struct store_bounds){ .series_id = 1 });
	append("short", "1");
	append("long", "22");
	finish_file(0);
	cr_assert_eq(store_need(store, "long", 1), 0);
	finish_file(1);
	finish_file(2);
	cr_expect_eq(delete_files_before(0), 2 * NEED_OVERHEAD_BYTES + 3);
	cr_expect_eq(delete_files_before(1), NEED_OVERHEAD_BYTES + 2);
	expect_item("short", NULL);
	expect_item("long", "22");
	cr_expect_eq(delete_files_before(2), 0);
	expect_item(NULL, NULL);
	cr_expect_eq(store_need(store, "long", 3), -ENOENT);
	cr_expect_eq(append("long", "3"), 0);
}

Test(store, a_later_run_counts_and_deletes_the_items_of_its_own_series)
{
	start(&(struct store_bounds){ .series_id = 1 });
	append("old", "1");
	finish_file(0);
	append("new", "22");
	finish_file(1);
	start(&(struct store_bounds){ .series_id = 2, .all_runs = true });
	cr_expect_eq(delete_files_before(9), 0);
	start(&(struct store_bounds){ .series_id = 1, .all_runs = true, .newest_stamp = 2 });
	cr_expect_eq(delete_files_before(0), 2 * NEED_OVERHEAD_BYTES + 3);
	cr_expect_eq(delete_files_before(1), NEED_OVERHEAD_BYTES + 2);
	expect_item("old", NULL);
	expect_item("new", "22");
}

static void *append_five_bytes(void *code)
{
	*(int *)code = store_append(store, "map", "12345", 5, NULL);
	return NULL;
}

static int append_with_answer(uint64_t wanted_bytes, const char *content_before, bool has_room)
{
	struct store_status status;
	pthread_t thread;
	int code = 1;

	cr_assert_eq(pthread_create(&thread, NULL, append_five_bytes, &code), 0);
	while (!(status = store_poll(store)).wanted_bytes)
		waker_wait(store_fd(store), -1, TIME_NEVER);
	cr_expect_eq(status.wanted_bytes, wanted_bytes);
	expect_item("map", content_before);
	store_answer(store, has_room);
	pthread_join(thread, NULL);
	return code;
}

Test(store, nothing_is_written_before_there_is_room_or_beyond_the_share)
{
	static const char too_much[SHARE_BYTES];

	start(&(struct store_bounds){ .series_id = 1, .share_bytes = SHARE_BYTES });
	cr_expect_eq(append_with_answer(NEED_OVERHEAD_BYTES + 5, NULL, false), -ENOBUFS);
	cr_expect_eq(append_with_answer(NEED_OVERHEAD_BYTES + 5, NULL, true), 0);
	cr_expect_eq(append_with_answer(5, "12345", true), 0);
	cr_expect_eq(store_append(store, "map", too_much, NEED_OVERHEAD_BYTES + 1, NULL), -ENOBUFS);
	expect_item("map", "1234512345");
	cr_expect_eq(await_idle().bytes, NEED_OVERHEAD_BYTES + 10);
	cr_expect_eq(warnings, 1);
}

Test(store, a_binary_is_copied_from_a_descriptor_that_was_only_lent)
{
	struct sampled_binary binary = { .kind = BINARY_FILE, .path = "/gone" };
	struct buf path = { 0 };
	struct build_id key;

	binary.fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	cr_assert(binary_id_read(binary.fd, &binary.id.file, &binary.id) == 0 && binary_id_key(&binary.id, &key));
	start(NULL);
	listener.on_sampled(listener.context, &binary, 0);
	file_close(&binary.fd);
	finish_file(0);
	store_binary_path(&path, "store", &key, STORE_ELF);
	binary.fd = open(buf_text(&path), O_RDONLY | O_CLOEXEC);
	cr_expect_eq(binary_id_confirm_copy(&binary.id, binary.fd), 0);
	file_close(&binary.fd);
	buf_free(&path);
}
