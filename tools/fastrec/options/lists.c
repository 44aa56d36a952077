/* The flags whose values are lists. */
#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastrec/options/setters.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t\r\n"

/* Takes one item of a list, without the blanks around it. It may change the text. */
typedef int item_taker(const struct option_use *use, char *item, struct error *err);

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

/* Empty items are passed over, but a list of nothing else is an error: it usually comes from an unset variable. */
static int take_items(const struct option_use *use, const char *separators, item_taker *take, struct error *err)
{
	char *copy = strdup(use->value);
	bool empty = true;
	int rc = 0;

	if (!copy)
		return error_no_memory(err);
	for (char *rest = copy; rest && rc == 0;) {
		char *item = trim(strsep(&rest, separators));

		if (*item) {
			empty = false;
			rc = take(use, item, err);
		}
	}
	free(copy);
	if (empty)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "the list is empty; give one, or leave the flag out");
	return rc;
}

/* Plain decimal digits up to INT32_MAX, or -1. */
static int32_t parse_id(const char *text)
{
	if (!*text || text[strspn(text, "0123456789")] != '\0')
		return -1;

	const uint64_t id = strtoull(text, NULL, 10);
	return id <= INT32_MAX ? (int32_t)id : -1;
}

static int take_task(const struct option_use *use, char *item, struct error *err)
{
	struct buf *tasks = use->field;
	const int32_t id = parse_id(item);

	if (id <= 0)
		return error_set_kind(err, ERROR_NO_TASK, -ESRCH,
				      "'%s' is not the number of a task; look it up with pgrep or ps", item);
	for (size_t at = 0; at < tasks->size; at += sizeof(uint32_t))
		if (load_u32(tasks->data + at) == (uint32_t)id)
			return 0;
	buf_append_u32(tasks, (uint32_t)id);
	return tasks->failed ? error_no_memory(err) : 0;
}

int add_tasks(const struct option_use *use, struct error *err)
{
	return take_items(use, "," BLANKS, take_task, err);
}

static int add_window(struct options *options, struct window window, struct error *err)
{
	buf_append(&options->windows, &window, sizeof(window));
	return options->windows.failed ? error_no_memory(err) : 0;
}

static bool ends_in_digit(const char *text)
{
	const size_t length = strlen(text);

	return length > 0 && text[length - 1] >= '0' && text[length - 1] <= '9';
}

static int take_range(const struct option_use *use, char *item, struct error *err)
{
	const struct buf *windows = &use->options->windows;
	char *end = item;
	const char *start = trim(strsep(&end, "-"));
	struct window window;

	if (!end || !*start)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s' is not a delay, -1 or a list of ranges; write 500 or 200-400,600-700",
				      use->value);
	end = trim(end);
	if (units_parse_time(start, NS_PER_MS, &window.start_ns, err) < 0 ||
	    units_parse_time(end, NS_PER_MS, &window.end_ns, err) < 0)
		return err->code;
	if (window.start_ns > 0 && ends_in_digit(start) && !ends_in_digit(end) && !strstr(end, "ms"))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s-%s' could start at %sms, or at %s in the unit of its end; give both a unit",
				      start, end, start, start);

	const struct window *last = windows->size ? (const struct window *)(windows->data + windows->size) - 1 : NULL;
	if (window.end_ns <= window.start_ns || (last && window.start_ns < last->end_ns))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the ranges in '%s' do not rise; write them in order, as in 200-400,600-700",
				      use->value);
	return add_window(use->options, window, err);
}

int set_delay(const struct option_use *use, struct error *err)
{
	struct options *options = use->options;
	struct window window = { .end_ns = TIME_NEVER };

	unset_delay(options);
	options->wait_for_enable = strcmp(use->value, "-1") == 0;
	if (options->wait_for_enable)
		return 0;
	if (strchr(use->value, '-'))
		return take_items(use, ",", take_range, err);

	const int rc = units_parse_time(use->value, NS_PER_MS, &window.start_ns, err);
	return rc < 0 ? rc : add_window(options, window, err);
}

static int take_trigger(const struct option_use *use, char *item, struct error *err)
{
	struct rotation_settings *rotation = &use->options->recorder.rotation;
	enum quantity kind;
	uint64_t amount;

	if (strcasecmp(item, "signal") == 0)
		return 0;
	if (units_parse_size_or_time(item, &kind, &amount, err) < 0)
		return err->code;

	uint64_t *setting = kind == QUANTITY_SIZE ? &rotation->file_bytes : &rotation->period_ns;
	if (amount == 0 || (kind == QUANTITY_TIME && amount < NS_PER_MS))
		return error_set(err, -ERANGE, "'%s' would rotate without pause; give more", item);
	if (*setting && *setting != amount)
		return error_set(err, -EINVAL, "'%s' is a second %s; give one size and one time at most", item,
				 kind == QUANTITY_SIZE ? "size" : "time");
	*setting = amount;
	return 0;
}

int set_switch_output(const struct option_use *use, struct error *err)
{
	const int rc = use->value ? take_items(use, ",", take_trigger, err) : 0;

	use->options->switch_output = true;
	if (rc < 0 && rc != -ENOMEM)
		err->kind = ERROR_BAD_VALUE;
	return rc;
}

static int take_synth(const struct option_use *use, char *item, struct error *err)
{
	struct recorder_config *recorder = &use->options->recorder;
	const bool all = strcasecmp(item, "all") == 0;
	const bool maps = all || strcasecmp(item, "mmap") == 0;
	const bool tasks = maps || strcasecmp(item, "task") == 0;
	const bool cgroups = all || strcasecmp(item, "cgroup") == 0;

	if (!tasks && !cgroups && strcasecmp(item, "no") != 0 && strcasecmp(item, "none") != 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%s' is not a kind of record; choose all, task, mmap, cgroup or no", item);
	recorder->scan_tasks |= tasks;
	recorder->scan_maps |= maps;
	recorder->scan_cgroups |= cgroups;
	return 0;
}

int set_synth(const struct option_use *use, struct error *err)
{
	struct recorder_config *recorder = &use->options->recorder;

	recorder->scan_tasks = recorder->scan_maps = recorder->scan_cgroups = false;
	return take_items(use, ",", take_synth, err);
}

/* Turns the paths of an fd: address into numbers. */
static bool take_descriptors(struct control_address *address)
{
	address->command_fd = parse_id(address->command_path);
	address->ack_fd = address->ack_path ? parse_id(address->ack_path) : -1;

	const bool valid = address->command_fd >= 0 && (!address->ack_path || address->ack_fd >= 0);
	free(address->command_path);
	address->command_path = NULL;
	address->ack_path = NULL;
	return valid;
}

int set_control(const struct option_use *use, struct error *err)
{
	struct control_address *address = &use->options->control;
	const bool by_number = strncmp(use->value, "fd:", 3) == 0;
	bool valid = by_number || strncmp(use->value, "fifo:", 5) == 0;

	free(address->command_path);
	*address = (struct control_address){ .given = true, .command_fd = -1, .ack_fd = -1 };
	if (valid) {
		char *rest = strdup(strchr(use->value, ':') + 1);

		if (!rest)
			return error_no_memory(err);
		address->command_path = strsep(&rest, ",");
		address->ack_path = rest && *trim(rest) ? trim(rest) : NULL;
		valid = by_number ? take_descriptors(address) : *address->command_path != '\0';
	}
	if (!valid)
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"'%s' is not a channel; write fifo:CTL[,ACK] with paths, or fd:CTL[,ACK] with numbers",
			use->value);
	return 0;
}
