#include "base/container/buf.h"
#include "fastrec/run/control_command.h"

#include <criterion/criterion.h>

/* Feeds the bytes as the channel would, and compares "KIND:argument " for each command. */
static void expect_commands(const void *bytes, size_t size, const char *expected)
{
	struct command_queue queue = { 0 };
	struct command command;
	struct buf seen = { 0 };

	for (size_t done = 0; done < size;) {
		const size_t part = min_u64(size - done, sizeof(queue.bytes) - queue.size);

		memcpy(queue.bytes + queue.size, (const char *)bytes + done, part);
		queue.size += part;
		done += part;
		while (command_take(&queue, done < size, &command))
			buf_printf(&seen, "%c:%.12s ", "?edlprnS"[command.kind], command.argument);
	}
	cr_expect_str_eq(buf_text(&seen), expected);
	buf_free(&seen);
}

#define EXPECT_COMMANDS(literal, expected) expect_commands(literal, sizeof(literal) - 1, expected)

Test(command, ends_at_a_newline_a_nul_or_the_end)
{
	EXPECT_COMMANDS("ping\nrotate\0snapshot\n\0stop", "p: r: n: S: ");
}

Test(command, blanks_and_crlf_are_no_part_of_it)
{
	EXPECT_COMMANDS("\r\n  enable  cpu-clock \r\ndisable\r\n\n \nevlist -v\r\n", "e:cpu-clock d: l:-v ");
}

Test(command, is_known_by_its_start)
{
	EXPECT_COMMANDS("pingpong\npin\nenabel x\n", "p:pong ?:pin ?:enabel x ");
}

Test(command, may_straddle_two_reads)
{
	char bytes[COMMAND_BYTES_LIMIT + 4];

	memset(bytes, '\n', sizeof(bytes));
	strncpy(bytes + COMMAND_BYTES_LIMIT - 3, "rotate", 7);
	expect_commands(bytes, sizeof(bytes), "r: ");
}

Test(command, the_tail_of_an_overlong_one_is_not_obeyed)
{
	char bytes[COMMAND_BYTES_LIMIT + 10];

	memset(bytes, 'x', sizeof(bytes));
	strncpy(bytes + COMMAND_BYTES_LIMIT, "stop\nping", 10);
	expect_commands(bytes, sizeof(bytes), "?:xxxxxxxxxxxx p: ");
}
