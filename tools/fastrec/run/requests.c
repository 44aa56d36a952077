/* What the user asks for while recording: control commands, the windows of -D, and USR2. */
#include "fastrec/run/state.h"

#include <errno.h>

/* name is NULL for every event. */
static void set_enabled(struct run *run, const char *name, bool enabled)
{
	const char *state = enabled ? "enabled" : "disabled";
	struct error err;

	if (run->phase != PHASE_RECORDING)
		return;

	const int rc = recorder_set_enabled(run->recorder, name, enabled, &err);
	if (rc == -ENOENT && name)
		notify(run->notifier, NOTE_WARNING, "no event is called '%s'; the evlist command shows their names",
		       name);
	else if (rc < 0)
		run_fail(run, &err);
	else if (name)
		console_say(run->console, "Event %s %s", name, state);
	else
		console_say(run->console, "Events %s", state);
}

static void list_events(const struct run *run, const char *flag)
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
		event_list_describe(run->options->recorder.events, (enum event_listing)i, &text);
		console_answer(run->console, buf_text(&text));
		buf_free(&text);
		return;
	}
	notify(run->notifier, NOTE_WARNING, "evlist does not take '%s'; give it -v, -g, -F or nothing", flag);
}

static void rotate(const struct run *run)
{
	if (!run->options->recorder.rotation.enabled)
		notify(run->notifier, NOTE_WARNING, "a stream cannot be rotated; give -o a file");
	else if (run->phase == PHASE_RECORDING)
		recorder_rotate(run->recorder);
}

void run_obey(struct run *run, const struct command *command)
{
	switch (command->kind) {
	case COMMAND_UNKNOWN:
		notify(run->notifier, NOTE_WARNING,
		       "unknown control command '%.80s'; send enable, disable, rotate, evlist, ping or stop",
		       command->argument);
		return;
	case COMMAND_ENABLE:
	case COMMAND_DISABLE:
		set_enabled(run, *command->argument ? command->argument : NULL, command->kind == COMMAND_ENABLE);
		break;
	case COMMAND_EVLIST:
		list_events(run, command->argument);
		break;
	case COMMAND_ROTATE:
		rotate(run);
		break;
	case COMMAND_SNAPSHOT:
		notify(run->notifier, NOTE_WARNING,
		       "snapshot concerns hardware traces, which are not recorded; send rotate to get a file");
		break;
	case COMMAND_STOP:
		run_stop(run);
		break;
	case COMMAND_PING:
		break;
	}
	control_acknowledge(&run->control, run->notifier);
}

void run_follow_delay(struct run *run, uint64_t now_ns)
{
	for (enum delay_action action; (action = delay_take(&run->delay, now_ns)) != DELAY_NOTHING;) {
		set_enabled(run, NULL, action == DELAY_ENABLE);
		if (action == DELAY_FINISH)
			run_stop(run);
	}
}

void run_rotate_on_signal(struct run *run)
{
	if (run->options->rotates_on_signal)
		rotate(run);
	else
		notify(run->notifier, NOTE_WARNING,
		       "USR2 is ignored; it rotates with --switch-output and a file as output");
}
