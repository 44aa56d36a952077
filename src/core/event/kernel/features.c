#include "core/event/kernel/features.h"

#include "core/event/syntax/sample_flags.h"

#include <errno.h>
#include <unistd.h>

struct feature {
	const char *name;
	const char *since;
	enum note_level level; /* a warning if the user asked for it */
	struct perf_event_attr bits;
};

static const struct feature features[] = {
	{ "the privilege levels of branches", "6.1", NOTE_WARNING, { .branch_sample_type = BRANCH_SAVE_PRIVILEGE } },
	{ "counts of lost samples for each event", "6.0", NOTE_DETAIL, { .read_format = READ_FORMAT_LOST } },
	{ "the parts of a sample's weight", "5.12", NOTE_DETAIL, { .sample_type = PERF_SAMPLE_WEIGHT_STRUCT } },
	{ "build ids in mappings", "5.12", NOTE_WARNING, { .build_id = 1 } },
	{ "page sizes",
	  "5.11",
	  NOTE_WARNING,
	  { .sample_type = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE } },
	{ "the cgroups of samples", "5.7", NOTE_WARNING, { .sample_type = PERF_SAMPLE_CGROUP, .cgroup = 1 } },
	{ "the hardware's index of branches", "5.7", NOTE_DETAIL, { .branch_sample_type = BRANCH_HARDWARE_INDEX } },
};

/* Returns whether the attr had any of the bits. */
static bool clear_bits(struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
	uint8_t *bytes = (uint8_t *)attr;
	const uint8_t *mask = (const uint8_t *)bits;
	bool had_any = false;

	for (size_t i = 0; i < sizeof(*attr); i++) {
		had_any |= (bytes[i] & mask[i]) != 0;
		bytes[i] &= (uint8_t)~mask[i];
	}
	return had_any;
}

static bool is_used(const struct event_list *list, const struct feature *feature)
{
	for (size_t i = 0; i < list->count; i++) {
		struct perf_event_attr attr = list->events[i].attr;

		if (clear_bits(&attr, &feature->bits))
			return true;
	}
	return false;
}

/* The kernel checks for unknown bits before anything else, so a dummy that has only this feature tells. */
static bool is_unknown(const struct event_host *host, const struct perf_event_attr *bits)
{
	const struct event_site self = { .tid = 0, .cpu = UINT32_MAX, .group_fd = -1, .cgroup_fd = -1 };
	struct perf_event_attr attr = *bits;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = EVENT_ATTR_BYTES;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	if (attr.branch_sample_type) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type |= PERF_SAMPLE_BRANCH_ANY;
	}

	const int fd = host->open(host->context, &attr, &self);

	if (fd >= 0)
		close(fd);
	return fd == -EINVAL;
}

static void drop(struct event_list *list, const struct feature *feature)
{
	for (size_t i = 0; i < list->count; i++) {
		struct perf_event_attr *attr = &list->events[i].attr;

		if (clear_bits(attr, &feature->bits) && (feature->bits.sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
			attr->sample_type |= PERF_SAMPLE_WEIGHT;
	}
	notify(&list->details->notifier, feature->level, "recording without %s, which came with Linux %s",
	       feature->name, feature->since);
}

bool features_drop_unknown(struct event_list *list)
{
	bool dropped = false;

	if (list->details->kernel_probed)
		return false;
	list->details->kernel_probed = true;
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (is_used(list, &features[i]) && is_unknown(&list->details->host, &features[i].bits)) {
			drop(list, &features[i]);
			dropped = true;
		}
	}
	return dropped;
}

bool features_can_inherit_reading(const struct event_host *host)
{
	return !is_unknown(
		host, &(struct perf_event_attr){ .inherit = 1, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID });
}
