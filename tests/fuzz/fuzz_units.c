/* Any text is either refused with a message, or gives a value that reads back the same in its plainest form. */
#include "base/text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(int rc, uint64_t value, const struct error *err)
{
	char plain[32];
	struct error unused;
	uint64_t again = 0;

	snprintf(plain, sizeof(plain), "%" PRIu64, value);
	if (rc < 0 ? err->code != rc || !*err->text : units_parse_count(plain, &again, &unused) < 0 || again != value)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct error err = { 0 };
	enum quantity kind;
	uint64_t value = 0;
	int rc;

	if (!text)
		return 0;
	rc = units_parse_size(text, 4096, &value, &err);
	check(rc, value, &err);
	rc = units_parse_time(text, 0, &value, &err);
	check(rc, value, &err);
	rc = units_parse_count(text, &value, &err);
	check(rc, value, &err);
	rc = units_parse_rate(text, &value, &err);
	check(rc, value, &err);
	rc = units_parse_size_or_time(text, &kind, &value, &err);
	check(rc, value, &err);
	free(text);
	return 0;
}
