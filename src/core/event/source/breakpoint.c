/*
 * breakpoint.c - hardware breakpoints: mem:ADDRESS[/LENGTH][:ACCESS].
 */
#include "base/arch.h"
#include "core/event/source/source.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>

static uint32_t access_bit(char letter)
{
	switch (letter) {
	case 'r':
		return HW_BREAKPOINT_R;
	case 'w':
		return HW_BREAKPOINT_W;
	case 'x':
		return HW_BREAKPOINT_X;
	default:
		return 0;
	}
}

/* Returns 0 unless text is empty or a colon and distinct letters. */
static uint32_t parse_access(const char *text)
{
	uint32_t access = 0;

	if (*text != ':')
		return *text == '\0' ? HW_BREAKPOINT_RW : 0;
	while (*++text) {
		const uint32_t bit = access_bit(*text);

		if (bit == 0 || (access & bit))
			return 0;
		access |= bit;
	}
	return access;
}

int source_breakpoint(struct lookup *lookup, struct error *err)
{
	uint64_t address = 0;
	uint64_t length = 0;

	if (strncmp(lookup->name, "mem:", 4) != 0)
		return LOOKUP_UNKNOWN;

	const char *rest = spec_scan_number(lookup->name + 4, &address);
	const bool has_length = rest && *rest == '/';

	if (has_length)
		rest = spec_scan_number(rest + 1, &length);

	const uint32_t access = rest ? parse_access(rest) : 0;

	if (access == 0 || (has_length && length == 0))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%.200s' is not a breakpoint; write mem:ADDRESS[/LENGTH][:ACCESS], "
				      "as in mem:0x601040/8:w, with an access of r, w, rw or x",
				      lookup->spec->text);
	if (!has_length)
		length = access == HW_BREAKPOINT_X ? arch_instruction_breakpoint_bytes() : HW_BREAKPOINT_LEN_4;

	struct event *event = event_list_append(lookup->list, lookup->spec->text, PERF_TYPE_BREAKPOINT, 0, err);

	if (!event)
		return err->code;
	event->name[strcspn(event->name, "/")] = '\0'; /* as perf does */
	event->attr.bp_addr = address;
	event->attr.bp_len = length;
	event->attr.bp_type = access;
	return LOOKUP_FOUND;
}
