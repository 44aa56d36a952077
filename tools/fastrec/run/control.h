/*
 * control.h - the --control channel: commands in, acknowledgements out. No call blocks.
 */
#ifndef FASTREC_TOOL_CONTROL_H
#define FASTREC_TOOL_CONTROL_H

#include "fastrec/options/options.h"
#include "fastrec/run/control_command.h"

struct control {
	int command_fd; /* or -1 */
	int ack_fd;	/* or -1 */
	bool owns_fds;
	bool ended; /* no more commands can come */
	struct command_queue queue;
	bool more_follows;
	bool ack_failed; /* and the user knows */
};

/* Opens the fifos, or takes over the descriptors so that no child inherits them. Call control_close() regardless. */
int control_open(struct control *control, const struct control_address *address, struct error *err);
void control_close(struct control *control);

/* Call it when command_fd polls as ready, then control_take() until that returns false. */
void control_read(struct control *control);
bool control_take(struct control *control, struct command *command);

void control_acknowledge(struct control *control, const struct notifier *notifier);

#endif
