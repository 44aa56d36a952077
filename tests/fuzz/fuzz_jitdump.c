/* Any bytes give the same text whole as when half of them come first, and that text is a perf map. */
#include "symbol/jit/jitdump.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct dump_clock clock = { { 0, 1000 }, 2, .earliest_ns = 10, .latest_ns = 2000, .mapped_ns = 20 };
	struct jitdump whole = { 0 }, split = { 0 };
	struct buf text = { 0 }, again = { 0 };
	struct perf_map map = { 0 };

	jitdump_parse(&whole, &clock, data, size, &text);
	jitdump_parse(&split, &clock, data, size / 2, &again);
	if (split.offset < size)
		jitdump_parse(&split, &clock, data + split.offset, size - split.offset, &again);
	perf_map_feed(&map, buf_text(&text), text.size);
	if (strlen(buf_text(&text)) != text.size || strcmp(buf_text(&text), buf_text(&again)) != 0 || map.line.size)
		abort();
	perf_map_free(&map);
	buf_free(&text);
	buf_free(&again);
	return 0;
}
