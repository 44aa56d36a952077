#include "core/event/kernel/fallback.h"

#include "core/event/kernel/attr.h"
#include "core/event/kernel/features.h"
#include "core/event/source/pmu.h"
#include "core/event/syntax/modifiers.h"

#include <errno.h>

static bool stay_in_user_space(const struct event_list *list, const struct event *event, struct perf_event_attr *attr)
{
	if (!attr->exclude_kernel && !attr->exclude_user &&
	    event_host_sysctl(&list->details->host, "perf_event_paranoid", 2) > 1) {
		attr->exclude_kernel = 1;
		attr->exclude_hv = !event->details->is_default;
		return true;
	}

	/* Newer kernels want the privilege for a kernel call chain even if the event never fires in the kernel. */
	if (event->role != EVENT_TRACKING && attr->exclude_kernel && (attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
	    !attr->exclude_callchain_kernel && !list->details->options.kernel_callchains) {
		attr->exclude_callchain_kernel = 1;
		return true;
	}
	return false;
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Drops the registers that were not asked for by name. Older kernels and processors lack them, and so do timers. */
static bool drop_vector_registers(const struct event_list *list, struct perf_event_attr *attr, int code)
{
	const struct event_options *options = &list->details->options;
	const uint64_t user = attr->sample_regs_user & list->details->host.vector_registers & ~options->user_regs;
	const uint64_t interrupt = attr->sample_regs_intr & attr_optional_simd_registers(options);

	if (code != -EINVAL && code != -EOPNOTSUPP)
		return false;
	attr->sample_regs_user &= ~user;
	attr->sample_regs_intr &= ~interrupt;
	return user || interrupt;
}

/* None of these steps undoes another, so the caller's loop of retries ends. */
static bool ask_less_of_pmu(const struct event *event, struct perf_event_attr *attr, int code)
{
	const bool is_absent = code == -ENOENT || code == -ENXIO || code == -ENODEV;
	const bool is_default = event->details->is_default;

	/* An older kernel takes no PMU in a generic event's config, and chooses it by the CPU. */
	if (is_generic(attr) && attr->config >> GENERIC_PMU_SHIFT && (is_absent || code == -EINVAL)) {
		attr->config &= UINT32_MAX;
		return true;
	}

	/* Some PMUs cannot tell a guest from its host, and others can only count the host. */
	if (!event->details->has_chosen_host && attr->exclude_guest == event->attr.exclude_guest &&
	    event_is_counted_by_hardware(attr) && code == (attr->exclude_guest ? -EINVAL : -EOPNOTSUPP)) {
		attr->exclude_guest = !attr->exclude_guest;
		return true;
	}
	if (attr->type == PERF_TYPE_HARDWARE && (attr->config & UINT32_MAX) == PERF_COUNT_HW_CPU_CYCLES &&
	    (is_absent || (is_default && code == -EOPNOTSUPP))) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		/* A timer ignores exclude_guest. Without it, the default event is cpu-clock:ppp on every machine. */
		attr->exclude_guest = event->attr.exclude_guest && !is_default;
		return true;
	}
	return false;
}

bool fallback_lower_precision(const struct event *event, struct perf_event_attr *attr)
{
	if (!event->details->most_precise || attr->precise_ip == 0)
		return false;
	attr->precise_ip--;
	return true;
}

/* `cs` needs less privilege than a tracepoint's fields, and takes any clock. With :u it would never fire. */
static bool count_switches_instead(struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_TRACEPOINT)
		return false;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
	return true;
}

bool fallback_next(const struct event_list *list, const struct event *event, struct perf_event_attr *attr, int code)
{
	if (code == -ESRCH || code == -EMFILE || code == -ENFILE || code == -ENOMEM)
		return false;
	if (event->is_off_cpu)
		return count_switches_instead(attr);
	if ((code == -EACCES || code == -EPERM) && stay_in_user_space(list, event, attr))
		return true;
	if (code == -EINVAL && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ) &&
	    !features_can_inherit_reading(&list->details->host)) {
		attr->inherit = 0;
		return true;
	}
	if (fallback_lower_precision(event, attr))
		return true;
	if (!drop_vector_registers(list, attr, code) && !ask_less_of_pmu(event, attr, code))
		return false;
	attr->precise_ip = event->attr.precise_ip;
	return true;
}

static int rename_to_match(struct event *event, const struct perf_event_attr *attr, struct error *err)
{
	char modifiers[16];

	if (event->details->has_given_name || event->is_off_cpu)
		return 0;
	if (attr->type != event->attr.type) {
		modifiers_format(attr, modifiers);
		return event_set_text(&event->name, err, "cpu-clock%s", modifiers);
	}
	if (attr->exclude_kernel == event->attr.exclude_kernel)
		return 0;

	const char *last = event->details->tracepoint ? NULL : strrchr(event->name, ':');
	const bool has_modifiers = strchr(event->name, '/') || (last && modifiers_recognised(last + 1));

	return event_set_text(&event->name, err, "%s%su", event->name, has_modifiers ? "" : ":");
}

int fallback_adopt(const struct event_list *list, struct event *event, const struct perf_event_attr *attr,
		   struct error *err)
{
	const struct notifier *notifier = &list->details->notifier;

	if (event->is_off_cpu && attr->type != PERF_TYPE_TRACEPOINT)
		notify(notifier, NOTE_DETAIL,
		       "sleep and disk wait are both shown as [blocked]; telling them apart needs sched:sched_switch");
	else if (attr->type != event->attr.type)
		notify(notifier, NOTE_DETAIL, "no hardware counter can sample '%s'; using cpu-clock", event->name);
	if (attr->precise_ip != event->attr.precise_ip)
		notify(notifier, NOTE_DETAIL, "'%s' has precision %d of 3", event->name, (int)attr->precise_ip);
	if (attr->inherit != event->attr.inherit)
		notify(notifier, NOTE_WARNING,
		       "'%s' does not follow new threads and children; :S needs Linux 6.12 for that", event->name);
	if (attr->exclude_kernel != event->attr.exclude_kernel && event->role != EVENT_TRACKING)
		notify(notifier, event->details->tracepoint ? NOTE_WARNING : NOTE_DETAIL,
		       "'%s' is recorded in user space only; the kernel needs CAP_PERFMON or "
		       "kernel.perf_event_paranoid=1",
		       event->name);

	const int rc = rename_to_match(event, attr, err);

	if (rc == 0)
		event->attr = *attr;
	return rc;
}
