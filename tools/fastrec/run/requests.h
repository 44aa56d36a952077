/*
 * requests.h - obeys what the user asks for while recording: control commands, the windows of -D, and USR2.
 */
#ifndef FASTREC_TOOL_REQUESTS_H
#define FASTREC_TOOL_REQUESTS_H

#include "fastrec/report/console.h"
#include "fastrec/run/control.h"
#include "fastrec/run/delay.h"

struct requests {
	const struct options *options;
	struct console *console;
	struct control control;
	struct delay delay;
	struct recorder *recorder; /* NULL unless it is recording */
};

/* Opens the control channel. Call requests_close() regardless. */
int requests_open(struct requests *requests, const struct options *options, struct console *console, struct error *err);
void requests_close(struct requests *requests);

/* Between these two, requests act on the recorder. After the second, commands are only answered. */
void requests_start(struct requests *requests, struct recorder *recorder, uint64_t now_ns);
void requests_stop(struct requests *requests);

/* What to poll for requests_take_commands(), or -1; and when to call requests_follow_delay(), or TIME_NEVER. */
int requests_fd(const struct requests *requests);
uint64_t requests_deadline_ns(const struct requests *requests);

/* Both return 0, 1 if the recording is to stop, or a negative errno if it has failed. */
int requests_take_commands(struct requests *requests, struct error *err);
int requests_follow_delay(struct requests *requests, uint64_t now_ns, struct error *err);

void requests_rotate_on_signal(const struct requests *requests);

#endif
