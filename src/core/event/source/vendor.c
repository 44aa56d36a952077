/*
 * vendor.c - the names in processor manuals, through libpfm4. It is loaded only for a name that nothing else knows:
 * linking it would make every run spend milliseconds on relocating its tables.
 */
#include "core/event/placement.h"
#include "core/event/source/pmu.h"
#include "core/event/source/source.h"

#include <strings.h>

/* Whether it has libpfm4's mg or mh, for guest and host. */
static bool chooses_host(const char *name)
{
	for (const char *colon = strchr(name, ':'); colon; colon = strchr(colon + 1, ':'))
		if ((!strncasecmp(colon, ":mg", 3) || !strncasecmp(colon, ":mh", 3)) && strchr(":=", colon[3]))
			return true;
	return false;
}

#ifdef HAVE_LIBPFM

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>

struct pfm {
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_event_next) *get_event_next;
};

#define FIND(name) (pfm->name = (__typeof__(pfm->name))dlsym(library, "pfm_" #name))

/* The library stays loaded and initialised, so only the first call is slow. */
static bool load(struct pfm *pfm)
{
	void *library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return false;

	const bool complete = FIND(initialize) && FIND(get_os_event_encoding) && FIND(get_pmu_info) &&
			      FIND(get_event_info) && FIND(get_event_attr_info) && FIND(get_event_next);

	dlclose(library);
	return complete && pfm->initialize() == PFM_SUCCESS;
}

bool vendor_names_available(void)
{
	struct pfm pfm;

	return load(&pfm);
}

/* If full_name is not NULL, it may be set to the event's name with every unit mask and setting, to be freed. */
static bool encode(const struct pfm *pfm, const char *name, struct perf_event_attr *found, char **full_name)
{
	pfm_perf_encode_arg_t request = { .attr = found, .fstr = full_name, .size = sizeof(request) };

	*found = (struct perf_event_attr){ .size = sizeof(*found) };
	return pfm->get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT, &request) ==
		       PFM_SUCCESS &&
	       found->type != PERF_TYPE_TRACEPOINT;
}

/* word starts with its colon. */
static bool has_unit_mask(const struct pfm *pfm, const char *name, const char *word)
{
	struct perf_event_attr found;
	char *full_name = NULL;
	char between_colons[16];

	snprintf(between_colons, sizeof(between_colons), "%s:", word);

	const bool has = encode(pfm, name, &found, &full_name) && strstr(full_name, between_colons);

	free(full_name);
	return has;
}

/*
 * Whether what was taken for modifiers, and cut off `whole` to leave `bare`, is part of the name: a further unit mask,
 * as in L2_LINES_IN:S, or libpfm4's e for edges in a name that is spelled with colons.
 */
static bool owns_last_word(const char *whole, const char *bare)
{
	const char *word = whole + strlen(bare);
	struct perf_event_attr found;
	struct pfm pfm;

	if (*word == '\0' || !load(&pfm))
		return false;
	if (strcmp(word, ":e") == 0 && strchr(bare, ':'))
		return encode(&pfm, whole, &found, NULL);
	return has_unit_mask(&pfm, whole, word) && !has_unit_mask(&pfm, bare, word);
}

bool vendor_encode(const char *name, struct perf_event_attr *attr)
{
	struct perf_event_attr found;
	struct pfm pfm;

	if (!load(&pfm) || !encode(&pfm, name, &found, NULL))
		return false;
	attr->type = found.type;
	attr->config = found.config;
	attr->config1 = found.config1;
	attr->exclude_user = found.exclude_user;
	attr->exclude_kernel = found.exclude_kernel;
	if (chooses_host(name)) {
		attr->exclude_host = found.exclude_host;
		attr->exclude_guest = found.exclude_guest;
	}
	return true;
}

/* Some events mean nothing without a unit mask, and some masks nothing without another. */
static void print_if_complete(const struct pfm *pfm, const char *event, const char *mask, struct buf *out)
{
	struct perf_event_attr found;
	char name[256];

	snprintf(name, sizeof(name), "%s%s%s", event, mask ? "." : "", mask ? mask : "");
	if (encode(pfm, name, &found, NULL))
		buf_printf(out, "%s\n", name);
}

static void print_event(const struct pfm *pfm, int index, struct buf *out)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	print_if_complete(pfm, event.name, NULL, out);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			print_if_complete(pfm, event.name, mask.name, out);
	}
}

void vendor_names(struct buf *out)
{
	struct pfm pfm;

	if (!load(&pfm))
		return;
	for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm.get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int index = pmu.first_event; index != -1; index = pfm.get_event_next(index))
			print_event(&pfm, index, out);
	}
}

#else

static bool owns_last_word(const char *whole, const char *bare)
{
	(void)whole;
	(void)bare;
	return false;
}

bool vendor_names_available(void)
{
	return false;
}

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

	if (owns_last_word(lookup->spec->name, lookup->name) || !vendor_encode(lookup->name, &code))
		return LOOKUP_UNKNOWN;

	struct event *event = event_list_append(list, lookup->spec->text, code.type, code.config, err);

	if (!event || pmu_load_cores(list, err) < 0)
		return err->code;
	event->attr = code;
	event->details->has_chosen_host = chooses_host(lookup->name);

	/* A vendor's code means something on one kind of core only. */
	for (size_t i = 0; i < list->details->core_count; i++)
		if (pmu_core(list, i)->type == code.type && placement_follow_pmu(event, pmu_core(list, i), err) < 0)
			return err->code;
	return LOOKUP_FOUND;
}
