# src/sort/merge.c order
# The merge looks into the lanes first, and only then loads their watermarks.
s/entry && entry->time_ns < merge->horizon_ns/entry/
s/(base_ns, SPAN_NS\);)/\1 uint64_t least = UINT64_MAX; \
	for (size_t i = 0; i < merge->lane_count; i++) least = min_u64(least, lane_watermark(merge->lanes[i])); \
	if (least != UINT64_MAX) merge->limit_ns = max_u64(merge->limit_ns, least);/
