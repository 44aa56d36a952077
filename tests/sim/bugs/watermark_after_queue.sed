# src/sort/merge.c order
# The merge looks into the lanes first, and only then loads their watermarks.
s/oldest_ns = merge->horizon_ns;/oldest_ns = UINT64_MAX;/
s/entry && entry->time_ns < merge->horizon_ns/entry/
s/^\tmerge->active_count = kept;/& uint64_t least = UINT64_MAX; \
	for (size_t i = 0; i < merge->lane_count; i++) least = min_u64(least, lane_watermark(merge->lanes[i])); \
	if (least != UINT64_MAX) merge->horizon_ns = max_u64(merge->horizon_ns, least); \
	if (oldest_ns >= merge->horizon_ns) merge->active_count = 0;/
