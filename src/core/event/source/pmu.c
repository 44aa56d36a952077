#include "core/event/source/pmu.h"

#include "base/system/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DEVICES "bus/event_source/devices"

static int explain_read_failure(int code, const char *path, struct error *err)
{
	if (code == -ENOENT || code == -ENOTDIR || code == -EISDIR || code == -ENAMETOOLONG)
		return -ENOENT;
	if (code == -ENOMEM)
		return error_no_memory(err);
	return error_set(err, code, "cannot read %s: %s", path, strerror(-code));
}

int pmu_read(const struct pmu *pmu, const char *folder, const char *file, struct buf *out, struct error *err)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/" DEVICES "/%s/%s/%s", pmu->host->sysfs, pmu->name, folder, file) >=
	    PATH_MAX)
		return -ENOENT;
	buf_truncate(out, 0);

	const int rc = file_read(path, out);

	if (rc < 0)
		return explain_read_failure(rc, path, err);
	buf_truncate(out, strcspn(buf_text(out), "\n"));
	return 0;
}

bool pmu_has_alias(const struct pmu *pmu, const char *name)
{
	struct buf definition = { 0 };
	struct error ignored;
	const int rc = pmu_read(pmu, "events", name, &definition, &ignored);

	buf_free(&definition);
	return rc == 0;
}

/* A kind of core lists its CPUs in "cpus"; a PMU that CPUs share names those that read it in "cpumask". */
static int load_cpus(struct pmu *pmu, struct buf *text, struct error *err)
{
	int rc = pmu_read(pmu, ".", "cpus", text, err);

	pmu->is_core = rc == 0 || strcmp(pmu->name, "cpu") == 0;
	if (rc == -ENOENT)
		rc = pmu_read(pmu, ".", "cpumask", text, err);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	pmu->has_cpus = true;
	return cpu_set_parse(&pmu->cpus, buf_text(text), err);
}

int pmu_load(const struct event_host *host, const char *name, struct pmu *pmu, struct error *err)
{
	struct buf text = { 0 };
	uint64_t type = 0;

	*pmu = (struct pmu){ .host = host };
	if (snprintf(pmu->name, sizeof(pmu->name), "%s", name) > NAME_MAX)
		return -ENOENT;

	int rc = pmu_read(pmu, ".", "type", &text, err);

	if (rc == 0 && (!spec_parse_number(buf_text(&text), &type) || type > UINT32_MAX))
		rc = error_set(err, -EINVAL, "sysfs gives the PMU %s the type '%.40s', which is no number", name,
			       buf_text(&text));
	pmu->type = (uint32_t)type;
	if (rc == 0)
		rc = load_cpus(pmu, &text, err);
	buf_free(&text);
	return rc;
}

/* Turns "0-7,32-35" into a mask; 0 if it is malformed. */
static uint64_t parse_bit_ranges(const char *text)
{
	uint64_t mask = 0;

	for (;; text++) {
		uint64_t low = 0;

		text = spec_scan_number(text, &low);

		uint64_t high = low;

		if (text && *text == '-')
			text = spec_scan_number(text + 1, &high);
		if (!text || low > high || high > 63)
			return 0;
		mask |= UINT64_MAX >> (63 - high) & UINT64_MAX << low;
		if (*text != ',')
			return *text == '\0' ? mask : 0;
	}
}

/* Spreads the bits of value, lowest first, over the set bits of mask. */
static uint64_t deposit(uint64_t value, uint64_t mask)
{
	uint64_t result = 0;

	for (; mask; mask &= mask - 1, value >>= 1)
		if (value & 1)
			result |= mask & -mask;
	return result;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *format)
{
	if (strncmp(format, "config:", 7) == 0)
		return &attr->config;
	if (strncmp(format, "config1:", 8) == 0)
		return &attr->config1;
	return strncmp(format, "config2:", 8) == 0 ? &attr->config2 : NULL;
}

static int set_formatted(const char *format, const struct event_term *term, struct perf_event_attr *attr,
			 struct error *err)
{
	__u64 *word = config_word(attr, format);
	const uint64_t mask = word ? parse_bit_ranges(strchr(format, ':') + 1) : 0;
	uint64_t value;

	if (mask == 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the term %s is stored in '%.40s', which is not supported; leave it out",
				      term->key, format);
	if (spec_term_number(term, 0, UINT64_MAX >> (64 - __builtin_popcountll(mask)), &value, err) < 0)
		return err->code;
	*word = (*word & ~mask) | deposit(value, mask);
	return 0;
}

int pmu_set_field(const struct pmu *pmu, const struct event_term *term, struct perf_event_attr *attr, struct error *err)
{
	struct buf format = { 0 };
	int rc = pmu_read(pmu, "format", term->key, &format, err);

	if (rc == 0)
		rc = set_formatted(buf_text(&format), term, attr, err);
	buf_free(&format);
	return rc;
}

/* Leaves out "." and "..", and the files that give an alias's unit and scale. */
static int has_no_dot(const struct dirent *entry)
{
	return strchr(entry->d_name, '.') == NULL;
}

static int list_directory(const char *path, struct buf *out, struct error *err)
{
	struct dirent **entries;
	const int count = scandir(path, &entries, has_no_dot, alphasort);

	if (count < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : explain_read_failure(-errno, path, err);
	for (int i = 0; i < count; i++) {
		buf_printf(out, "%s\n", entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return out->failed ? error_no_memory(err) : 0;
}

int pmu_list(const struct event_host *host, struct buf *out, struct error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" DEVICES, host->sysfs);
	return list_directory(path, out, err);
}

int pmu_list_folder(const struct pmu *pmu, const char *folder, struct buf *out, struct error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" DEVICES "/%s/%s", pmu->host->sysfs, pmu->name, folder);
	return list_directory(path, out, err);
}

int pmu_for_each(const struct event_host *host, pmu_visitor *visit, void *context, struct error *err)
{
	struct buf names = { 0 };
	char *state = NULL;
	int rc = pmu_list(host, &names, err);

	for (char *rest = (char *)names.data; rc == 0 && names.size > 0; rest = NULL) {
		const char *name = strtok_r(rest, "\n", &state);
		struct pmu pmu;

		if (!name)
			break;
		rc = pmu_load(host, name, &pmu, err);
		if (rc == 0)
			rc = visit(&pmu, context, err);
		else if (rc == -ENOENT)
			rc = 0;
	}
	buf_free(&names);
	return rc;
}

static bool any_cpu_is_offline(const struct event_host *host)
{
	struct cpu_set present, online;
	struct error ignored;

	return event_host_cpus(host, "present", &present, &ignored) == 0 &&
	       event_host_cpus(host, "online", &online, &ignored) == 0 &&
	       cpu_set_count(&online) < cpu_set_count(&present);
}

/* A kind of core without CPUs has been switched off in the firmware, unless its CPUs are merely offline. */
static int collect_core(const struct pmu *pmu, void *context, struct error *err)
{
	struct buf *cores = context;

	if (pmu->is_core && (cpu_set_count(&pmu->cpus) > 0 || any_cpu_is_offline(pmu->host)))
		buf_append(cores, pmu, sizeof(*pmu));
	return cores->failed ? error_no_memory(err) : 0;
}

static int by_first_cpu(const void *a, const void *b)
{
	return (int)cpu_set_next(&((const struct pmu *)a)->cpus, 0) -
	       (int)cpu_set_next(&((const struct pmu *)b)->cpus, 0);
}

int pmu_load_cores(struct event_list *list, struct error *err)
{
	struct event_list_details *details = list->details;
	struct pmu uniform;

	if (details->cores_loaded)
		return 0;

	/* A server has a hundred PMUs, and one called "cpu" saves reading them all. */
	int rc = pmu_load(&details->host, "cpu", &uniform, err);

	buf_free(&details->cores);
	if (rc == -ENOENT)
		rc = pmu_for_each(&details->host, collect_core, &details->cores, err);
	if (rc < 0)
		return rc;
	details->cores_loaded = true;
	if (details->cores.size > sizeof(struct pmu)) {
		details->core_count = details->cores.size / sizeof(struct pmu);
		qsort(details->cores.data, details->core_count, sizeof(struct pmu), by_first_cpu);
	}
	return 0;
}

const struct pmu *pmu_core(const struct event_list *list, size_t index)
{
	return (const struct pmu *)(const void *)list->details->cores.data + index;
}

int pmu_core_for(struct lookup *lookup, const struct pmu **core, struct error *err)
{
	const int rc = pmu_load_cores(lookup->list, err);

	*core = NULL;
	if (rc == 0 && lookup->list->details->core_count > 0) {
		*core = pmu_core(lookup->list, lookup->core);
		lookup->per_core = true;
	}
	return rc;
}

void pmu_claim_generic(const struct pmu *pmu, struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = pmu->type;
	else if (pmu->has_cpus)
		attr->config |= (uint64_t)pmu->type << GENERIC_PMU_SHIFT;
}
