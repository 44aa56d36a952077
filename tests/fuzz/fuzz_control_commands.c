/* However the bytes are cut into reads, the same commands come out, and the queue always makes room. */
#include "base/container/buf.h"
#include "fastrec/run/control_command.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_commands(const uint8_t *data, size_t size, size_t read_bytes, struct buf *seen)
{
	struct command_queue queue = { 0 };
	struct command command;

	for (size_t done = 0; done < size;) {
		const size_t part = min_u64(min_u64(size - done, read_bytes), sizeof(queue.bytes) - queue.size);

		if (part == 0)
			abort();
		memcpy(queue.bytes + queue.size, data + done, part);
		queue.size += part;
		done += part;
		while (command_take(&queue, done < size, &command))
			buf_printf(seen, "%d %s\n", (int)command.kind, command.argument);
	}
	if (queue.size > 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf whole = { 0 }, pieces = { 0 };

	read_commands(data, size, COMMAND_BYTES_LIMIT, &whole);
	read_commands(data, size, 61, &pieces);
	if (strcmp(buf_text(&whole), buf_text(&pieces)) != 0)
		abort();
	buf_free(&whole);
	buf_free(&pieces);
	return 0;
}
