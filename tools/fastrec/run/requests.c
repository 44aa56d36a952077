#include "fastrec/run/requests.h"

#include "fastrec/report/stderr_queue.h"

#include <errno.h>

static const struct notifier *notifier_of(const struct requests *requests)
{
	return &requests->options->recorder.notifier;
}

int requests_open(struct requests *requests, const struct options *options, struct console *console, struct error *err)
{
	*requests = (struct requests){ .options = options, .console = console };
	return control_open(&requests->control, &options->control, err);
}

void requests_close(struct requests *requests)
{
	control_close(&requests->control);
}

void requests_start(struct requests *requests, struct recorder *recorder, uint64_t now_ns)
{
	requests->recorder = recorder;
	delay_start(&requests->delay, &requests->options->windows, now_ns);
}

void requests_stop(struct requests *requests)
{
	requests->recorder = NULL;
	requests->delay = (struct delay){ 0 };
}

int requests_fd(const struct requests *requests)
{
	return requests->control.ended ? -1 : requests->control.command_fd;
}

uint64_t requests_deadline_ns(const struct requests *requests)
{
	return delay_deadline_ns(&requests->delay);
}

/* name is NULL for every event. */
static int set_enabled(const struct requests *requests, const char *name, bool enabled, struct error *err)
{
	const char *state = enabled ? "enabled" : "disabled";

	if (!requests->recorder)
		return 0;

	const int rc = recorder_set_enabled(requests->recorder, name, enabled, err);
	if (rc == -ENOENT && name)
		notify(notifier_of(requests), NOTE_WARNING,
		       "no event is called '%s'; the evlist command shows their names", name);
	else if (rc < 0)
		return rc;
	else if (name)
		console_say(requests->console, "Event %s %s", name, state);
	else
		console_say(requests->console, "Events %s", state);
	return 0;
}

static void list_events(const struct requests *requests, const char *flag)
{
	static const char *const flags[] = {
		[EVENT_LISTING_NAMES] = "",
		[EVENT_LISTING_VERBOSE] = "-v",
		[EVENT_LISTING_GROUPS] = "-g",
		[EVENT_LISTING_FREQUENCY] = "-F",
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct buf text = { 0 };

		if (strcmp(flag, flags[i]) != 0)
			continue;
		event_list_describe(requests->options->recorder.events, (enum event_listing)i, &text);
		console_answer(buf_text(&text));
		buf_free(&text);
		return;
	}
	notify(notifier_of(requests), NOTE_WARNING, "evlist does not take '%s'; give it -v, -g, -F or nothing", flag);
}

static void rotate(const struct requests *requests)
{
	if (!requests->options->recorder.rotation.enabled)
		notify(notifier_of(requests), NOTE_WARNING, "a stream cannot be rotated; give -o a file");
	else if (requests->recorder)
		recorder_rotate(requests->recorder);
}

/* Returns as requests_take_commands() does. */
static int obey(const struct requests *requests, const struct command *command, struct error *err)
{
	switch (command->kind) {
	case COMMAND_UNKNOWN:
		notify(notifier_of(requests), NOTE_WARNING,
		       "unknown control command '%.80s'; send enable, disable, rotate, evlist, ping or stop",
		       command->argument);
		break;
	case COMMAND_ENABLE:
	case COMMAND_DISABLE:
		return set_enabled(requests, *command->argument ? command->argument : NULL,
				   command->kind == COMMAND_ENABLE, err);
	case COMMAND_EVLIST:
		list_events(requests, command->argument);
		break;
	case COMMAND_ROTATE:
		rotate(requests);
		break;
	case COMMAND_SNAPSHOT:
		notify(notifier_of(requests), NOTE_WARNING,
		       "snapshot concerns hardware traces, which are not recorded; send rotate to get a file");
		break;
	case COMMAND_STOP:
		return 1;
	case COMMAND_PING:
		break;
	}
	return 0;
}

int requests_take_commands(struct requests *requests, struct error *err)
{
	struct command command;
	int result = 0;

	control_read(&requests->control);
	while (control_take(&requests->control, &command)) {
		const int rc = obey(requests, &command, err);

		/* Sampling ends before the reply, as a client may count on that. */
		if (rc != 0 && requests->recorder) {
			recorder_stop(requests->recorder);
			requests_stop(requests);
			result = rc;
		}
		if (command.kind != COMMAND_UNKNOWN) {
			stderr_queue_settle(); /* a client reads evlist's answer once it has the reply */
			control_acknowledge(&requests->control, notifier_of(requests));
		}
	}
	return result;
}

int requests_follow_delay(struct requests *requests, uint64_t now_ns, struct error *err)
{
	for (enum delay_action action; (action = delay_take(&requests->delay, now_ns)) != DELAY_NOTHING;) {
		if (set_enabled(requests, NULL, action == DELAY_ENABLE, err) < 0)
			return err->code;
		if (action == DELAY_FINISH)
			return 1;
	}
	return 0;
}

void requests_rotate_on_signal(const struct requests *requests)
{
	if (requests->options->rotates_on_signal)
		rotate(requests);
	else
		notify(notifier_of(requests), NOTE_WARNING,
		       "USR2 is ignored; it rotates with --switch-output and a file as output");
}
