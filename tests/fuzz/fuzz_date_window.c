/* Any two lines are either refused with a message, or give a window whose start reads back the same once printed. */
#include "fastread/select/date_window.h"

#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <stdlib.h>

#define NOW_NS (UINT64_C(1792890000) * NS_PER_S) /* the clocks go back */
#define HOUR_NS (3600 * NS_PER_S)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool place(struct date_window *window, const char *since, const char *until)
{
	const struct time_window part = { NOW_NS - 20 * HOUR_NS, NOW_NS + 6 * HOUR_NS };
	struct error err = { 0 };

	if (date_window_parse(window, since, until, NOW_NS, &err) == 0 &&
	    date_window_place(window, &(struct covered){ &part, 1, false }, &err) == 0)
		return true;
	if (err.kind != ERROR_USAGE || !*err.text)
		abort();
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *since = strndup((const char *)data, size), *until = since ? strchr(since, '\n') : NULL;
	struct date_window window, again;
	struct buf printed = { 0 };

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	if (until)
		*until++ = 0;
	if (since && place(&window, since, until)) {
		const uint64_t since_ns = window.dates.since_ns;

		date_format_iso(&printed, since_ns, 9);
		if (since_ns >= window.dates.until_ns ||
		    (since_ns < 5 * NOW_NS &&
		     (!place(&again, buf_text(&printed), NULL) || again.dates.since_ns != since_ns)))
			abort();
	}
	buf_free(&printed);
	free(since);
	return 0;
}
