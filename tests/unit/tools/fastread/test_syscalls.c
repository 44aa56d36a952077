#include "fastread/trace/syscalls.h"

#include "base/time/clock.h"
#include "fastread/trace/syscall_names.h"

#include <criterion/criterion.h>

#define WHO " [002]               t       7/8       "

static struct buf out;
static struct syscalls syscalls = { .out = &out };

static void tear_down(void)
{
	syscalls_free(&syscalls);
	buf_free(&out);
}

TestSuite(syscalls, .fini = tear_down);

static struct syscall_edge edge(const char *name, uint64_t time_ns)
{
	syscalls.now_ns = time_ns;
	return (struct syscall_edge){ SYSCALL_RAW, { "t", 7, 8, 2, true }, time_ns, name };
}

static void enter(const char *name, uint64_t time_ns)
{
	const struct syscall_edge entry = edge(name, time_ns);

	buf_printf(syscalls_enter(&syscalls, &entry), "1, 2");
}

static void leave(const char *name, uint64_t time_ns, int64_t result)
{
	const struct syscall_edge exit = edge(name, time_ns);

	syscalls_exit(&syscalls, &exit, result);
}

static void expect_output(const char *text)
{
	cr_expect_str_eq(buf_text(&out), text);
	buf_truncate(&out, 0);
}

Test(syscalls, entry_and_exit_make_one_line)
{
	enter("read", 1000);
	expect_output("");
	leave("read", 1250, -9);
	expect_output("0.000001250" WHO "read(1, 2) = -9 EBADF <0.000000250>");
	syscalls_end_all(&syscalls);
	expect_output("");
}

Test(syscalls, an_exit_without_a_number_ends_the_open_call)
{
	enter("rt_sigreturn", 1);
	leave(NULL, 2, 0x7f0000000000);
	expect_output("0.000000002" WHO "rt_sigreturn(1, 2) = 0x7f0000000000 <0.000000001>");
}

Test(syscalls, halves_of_different_calls_are_not_joined)
{
	enter("read", 1);
	leave("write", 5, 3);
	expect_output("0.000000005" WHO "read(1, 2) = ? <since 0.000000001>\n0.000000005" WHO "write(...) = 3");
}

Test(syscalls, a_thread_that_ends_is_printed_and_forgotten)
{
	enter("pause", 1);
	syscalls_end_thread(&syscalls, 8);
	expect_output("0.000000001" WHO "pause(1, 2) = ? <since 0.000000001>\n");
	cr_expect_eq(syscalls.calls.count, 0);
}

Test(syscalls, a_call_that_blocks_is_announced_once_within_a_tenth_of_a_second)
{
	enter("poll", 1);

	const int wait_ms = syscalls_announce(&syscalls, NS_PER_S);
	cr_expect(wait_ms > 0 && wait_ms <= 100);
	expect_output("");
	cr_expect_eq(syscalls_announce(&syscalls, NS_PER_S + (uint64_t)wait_ms * NS_PER_MS), -1);
	expect_output("0.000000001" WHO "poll(1, 2) ... <since 0.000000001>\n");
	cr_expect_eq(syscalls_announce(&syscalls, 9 * NS_PER_S), -1);
	leave("poll", 4, 0);
	expect_output("0.000000004" WHO "poll(1, 2) = 0 <0.000000003>");
}

Test(syscalls, names_follow_the_recorded_architecture)
{
	static const char *const machines[] = { "x86_64", "i686", "aarch64", "armv7l", "riscv64", "abacus" };

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		syscall_add_name(&out, syscall_architecture(machines[i]), 63);
		buf_printf(&out, " ");
	}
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
