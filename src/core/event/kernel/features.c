#include "core/event/kernel/features.h"

#include "core/event/kernel/flags.h"
#include "core/event/syntax/sample_flags.h"

#include <errno.h>

struct feature {
	const char *name;
	const char *since;
	enum note_level level; /* a warning if the user asked for it */
	struct perf_event_attr bits;
	uint64_t flags; /* those that have no name in bits */
};

static const struct feature features[] = {
	{ "deferred call chains", "6.19", NOTE_DETAIL, .flags = ATTR_DEFER_CALLCHAIN | ATTR_DEFER_OUTPUT },
	{ "the counters of branches", "6.8", NOTE_WARNING, .bits = { .branch_sample_type = BRANCH_COUNTERS } },
	{ "the privilege levels of branches", "6.1", NOTE_WARNING,
	  .bits = { .branch_sample_type = BRANCH_SAVE_PRIVILEGE } },
	{ "counts of lost samples for each event", "6.0", NOTE_DETAIL, .bits = { .read_format = READ_FORMAT_LOST } },
	{ "the parts of a sample's weight", "5.12", NOTE_DETAIL, .bits = { .sample_type = PERF_SAMPLE_WEIGHT_STRUCT } },
	{ "build ids in mappings", "5.12", NOTE_WARNING, .bits = { .build_id = 1 } },
	{ "page sizes", "5.11", NOTE_WARNING,
	  .bits = { .sample_type = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE } },
	{ "the cgroups of samples", "5.7", NOTE_WARNING, .bits = { .sample_type = PERF_SAMPLE_CGROUP, .cgroup = 1 } },
	{ "the hardware's index of branches", "5.7", NOTE_DETAIL,
	  .bits = { .branch_sample_type = BRANCH_HARDWARE_INDEX } },
};

static struct perf_event_attr bits_of(const struct feature *feature)
{
	struct perf_event_attr bits = feature->bits;

	attr_add_flags(&bits, feature->flags);
	return bits;
}

/* Returns whether the attr had any of the bits. */
static bool clear_bits(struct perf_event_attr *attr, const struct feature *feature)
{
	const struct perf_event_attr bits = bits_of(feature);
	uint8_t *bytes = (uint8_t *)attr;
	const uint8_t *mask = (const uint8_t *)&bits;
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

		if (clear_bits(&attr, feature))
			return true;
	}
	return false;
}

/* The kernel checks for unknown bits before anything else, so a dummy that has only this feature tells. */
static bool is_unknown(const struct event_host *host, const struct perf_event_attr *bits)
{
	struct perf_event_attr attr = *bits;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = EVENT_ATTR_BYTES;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	if (attr.branch_sample_type) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type |= PERF_SAMPLE_BRANCH_ANY;
	}
	return event_host_try(host, &attr, &event_site_self) == -EINVAL;
}

static void drop(struct event_list *list, const struct feature *feature)
{
	for (size_t i = 0; i < list->count; i++) {
		struct perf_event_attr *attr = &list->events[i].attr;

		if (clear_bits(attr, feature) && (feature->bits.sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
			attr->sample_type |= PERF_SAMPLE_WEIGHT;
		/* `-j counter` or `-j priv` alone would be left without a kind of branch, which is refused. */
		if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
		    !(attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
			attr->branch_sample_type |= PERF_SAMPLE_BRANCH_ANY;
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
		const struct perf_event_attr bits = bits_of(&features[i]);

		if (is_used(list, &features[i]) && is_unknown(&list->details->host, &bits)) {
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
