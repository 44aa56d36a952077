#include "fastrec/run/control_command.h"

#include "base/util.h"

#include <ctype.h>

static const char *const words[] = {
	[COMMAND_ENABLE] = "enable", [COMMAND_DISABLE] = "disable", [COMMAND_EVLIST] = "evlist",
	[COMMAND_PING] = "ping",     [COMMAND_ROTATE] = "rotate",   [COMMAND_SNAPSHOT] = "snapshot",
	[COMMAND_STOP] = "stop",
};

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && isspace((unsigned char)*at))
		at++;
	return at;
}

/* Returns false for a blank line. */
static bool parse_line(const char *at, const char *end, struct command *command)
{
	at = skip_blanks(at, end);
	while (end > at && isspace((unsigned char)end[-1]))
		end--;
	if (at == end)
		return false;

	command->kind = COMMAND_UNKNOWN;
	for (size_t kind = COMMAND_UNKNOWN + 1; kind < ARRAY_SIZE(words); kind++) {
		const size_t length = strlen(words[kind]);

		if ((size_t)(end - at) >= length && memcmp(at, words[kind], length) == 0) {
			command->kind = (enum command_kind)kind;
			at = skip_blanks(at + length, end);
			break;
		}
	}
	memcpy(command->argument, at, (size_t)(end - at));
	command->argument[end - at] = '\0';
	return true;
}

bool command_take(struct command_queue *queue, bool more_follows, struct command *command)
{
	while (queue->size > 0) {
		size_t length = 0;

		while (length < queue->size && queue->bytes[length] != '\n' && queue->bytes[length] != '\0')
			length++;

		const bool unfinished = length == queue->size && more_follows;
		if (unfinished && queue->size < sizeof(queue->bytes))
			return false;

		const bool found = !queue->skipping && parse_line(queue->bytes, queue->bytes + length, command);
		const size_t taken = min_u64(length + 1, queue->size);
		queue->skipping = unfinished;
		queue->size -= taken;
		memmove(queue->bytes, queue->bytes + taken, queue->size);
		if (found)
			return true;
	}
	return false;
}
