#include "fastread/trace/syscalls.h"

#include "base/time/clock.h"
#include "fastread/trace/syscall_names.h"

#include <criterion/criterion.h>
#include <inttypes.h>

static struct buf out;
static struct syscalls syscalls;
static struct syscall_names names;

/* Each call is a line: its name, its state, whether its entry is missing, and how long it is known to have lasted. */
static bool take(void *context, const struct call *call)
{
	static const char *const states[] = { [CALL_RETURNED] = "returned",
					      [CALL_ENTERED] = "entered",
					      [CALL_RUNNING] = "running",
					      [CALL_UNFINISHED] = "unfinished" };

	buf_printf(context, "%s %s%s %" PRIu64 "\n", call->name, states[call->state], call->entry ? "" : " alone",
		   call->known_ns);
	return true;
}

static void set_up(void)
{
	syscalls_init(&syscalls, &(struct syscalls_config){ .take = take, .context = &out });
}

static void tear_down(void)
{
	syscalls_free(&syscalls);
	syscall_names_free(&names);
	buf_free(&out);
}

TestSuite(syscalls, .init = set_up, .fini = tear_down);

static const struct data_record record = { .sample = { .raw = (const uint8_t *)"args", .raw_size = 4 } };

static struct syscall_edge edge(const char *name, uint64_t time_ns)
{
	return (struct syscall_edge){ .name = name ? dictionary_text(&names.texts, name) : NULL,
				      .actor.tid = 8,
				      .time_ns = time_ns,
				      .has_exit = true };
}

static void enter(const char *name, uint64_t time_ns)
{
	const struct syscall_edge entry = edge(name, time_ns);

	syscalls_enter(&syscalls, &entry, &record);
}

static void leave(const char *name, uint64_t time_ns)
{
	const struct syscall_edge exit = edge(name, time_ns);

	syscalls_exit(&syscalls, &exit, &record, 0);
}

static void expect_output(const char *text)
{
	cr_expect_str_eq(buf_text(&out), text);
	buf_truncate(&out, 0);
}

Test(syscalls, entry_and_exit_make_one_call)
{
	enter("read", 1000);
	expect_output("");
	leave("read", 1250);
	expect_output("read returned 250\n");
	syscalls_end_all(&syscalls, CALL_UNFINISHED, 2000);
	expect_output("");
}

Test(syscalls, an_exit_without_a_number_ends_the_open_call)
{
	enter("rt_sigreturn", 1);
	leave(NULL, 2);
	expect_output("rt_sigreturn returned 1\n");
}

Test(syscalls, halves_of_different_calls_are_not_joined)
{
	enter("read", 1);
	leave("write", 5);
	expect_output("read unfinished 0\nwrite returned alone 0\n");
}

Test(syscalls, a_thread_that_ends_is_handed_on_and_forgotten)
{
	enter("pause", 1);
	syscalls_end_thread(&syscalls, 8, 10);
	expect_output("pause unfinished 9\n");
	cr_expect_eq(syscalls.threads.count, 0);
}

Test(syscalls, a_call_that_blocks_is_announced_once_within_a_tenth_of_a_second)
{
	enter("poll", 1);

	const int wait_ms = syscalls_announce(&syscalls, 0, NS_PER_S);
	cr_expect(wait_ms > 0 && wait_ms <= 100);
	expect_output("");
	cr_expect_eq(syscalls_announce(&syscalls, 0, NS_PER_S + (uint64_t)wait_ms * NS_PER_MS), -1);
	expect_output("poll running 0\n");
	cr_expect_eq(syscalls_announce(&syscalls, 0, 9 * NS_PER_S), -1);
	leave("poll", 4);
	expect_output("poll returned 3\n");
}

Test(syscalls, a_result_is_an_error_a_number_or_an_address)
{
	syscall_add_result(&out, -9);
	expect_output("-9 EBADF");
	syscall_add_result(&out, 3);
	expect_output("3");
	syscall_add_result(&out, 0x7f0000000000);
	expect_output("0x7f0000000000");
}

Test(syscalls, names_follow_the_recorded_architecture)
{
	static const char *const machines[] = { "x86_64", "i686", "aarch64", "armv7l", "riscv64", "abacus" };

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		buf_printf(&out, "%s ", syscall_name(&names, syscall_architecture(machines[i]), 63, NULL));
	expect_output("uname dup2 read dup2 read syscall_63 ");
}

Test(syscalls, a_payload_loses_no_byte)
{
	line_add_payload(&out, (const uint8_t *)"hello\n\0\0", 8);
	expect_output("\"hello\\n\"");
	line_add_payload(&out, (const uint8_t *)"A\0\0\xff", 4);
	expect_output("41 00 00 ff");
	line_add_payload(&out, (const uint8_t *)"abc\0\1", 5);
	expect_output("\"abc\" 61 62 63 00 01");
}
