/*
 * control_command.h - the words of the --control protocol.
 */
#ifndef FASTREC_TOOL_CONTROL_COMMAND_H
#define FASTREC_TOOL_CONTROL_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

#define COMMAND_BYTES_LIMIT 4096

enum command_kind {
	COMMAND_UNKNOWN,
	COMMAND_ENABLE,
	COMMAND_DISABLE,
	COMMAND_EVLIST,
	COMMAND_PING,
	COMMAND_ROTATE,
	COMMAND_SNAPSHOT,
	COMMAND_STOP,
};

struct command {
	enum command_kind kind;
	/* What follows the word, or all of an unknown command, without outer blanks. */
	char argument[COMMAND_BYTES_LIMIT + 1];
};

/* Bytes on their way to becoming commands. Zeroed memory is an empty one. */
struct command_queue {
	char bytes[COMMAND_BYTES_LIMIT];
	size_t size;
	bool skipping; /* the rest of a command that was too long */
};

/*
 * Takes out the first command that is not blank. One ends at a newline or a NUL, or, unless more_follows, with the
 * bytes. It is known by how it starts, as in perf. After a call that returns false, the queue has room.
 */
bool command_take(struct command_queue *queue, bool more_follows, struct command *command);

#endif
