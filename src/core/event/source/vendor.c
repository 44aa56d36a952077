/*
 * vendor.c - the names in processor manuals, through libpfm4. It is started only for a name that nothing else knows.
 */
#include "core/event/source/pmu.h"
#include "core/event/source/source.h"

#ifdef HAVE_LIBPFM

#include <perfmon/pfmlib_perf_event.h>

bool vendor_encode(const char *name, struct perf_event_attr *attr)
{
	struct perf_event_attr found = { .size = sizeof(found) };
	pfm_perf_encode_arg_t request = { .attr = &found, .size = sizeof(request) };

	if (pfm_initialize() != PFM_SUCCESS ||
	    pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT, &request) !=
		    PFM_SUCCESS ||
	    found.type == PERF_TYPE_TRACEPOINT)
		return false;
	attr->type = found.type;
	attr->config = found.config;
	attr->config1 = found.config1;
	attr->exclude_user = found.exclude_user;
	attr->exclude_kernel = found.exclude_kernel;
	return true;
}

static void print_event(int index, struct buf *out)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	buf_printf(out, "%s\n", event.name);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS && mask.type == PFM_ATTR_UMASK)
			buf_printf(out, "%s.%s\n", event.name, mask.name);
	}
}

void vendor_names(struct buf *out)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
			print_event(index, out);
	}
}

#else

bool vendor_encode(const char *name, struct perf_event_attr *attr)
{
	(void)name;
	(void)attr;
	return false;
}

void vendor_names(struct buf *out)
{
	(void)out;
}

#endif

int source_vendor(struct lookup *lookup, struct error *err)
{
	struct event_list *list = lookup->list;
	struct perf_event_attr code = { .size = EVENT_ATTR_BYTES };

	if (!vendor_encode(lookup->name, &code))
		return LOOKUP_UNKNOWN;

	struct event *event = event_list_append(list, lookup->spec->text, code.type, code.config, err);

	if (!event || pmu_load_cores(list, err) < 0)
		return err->code;
	event->attr = code;

	/* A vendor's code means something on one kind of core only. */
	for (size_t i = 0; i < list->details->core_count; i++)
		if (pmu_core(list, i)->type == code.type && event_set_cpus(event, &pmu_core(list, i)->cpus, err) < 0)
			return err->code;
	return LOOKUP_FOUND;
}
