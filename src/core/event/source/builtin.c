/*
 * builtin.c - the events that the kernel numbers alike on every machine, and raw event codes.
 */
#include "core/event/placement.h"
#include "core/event/source/pmu.h"
#include "core/event/source/source.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define SOFTWARE_CGROUP_SWITCHES 11 /* the kernel headers before 5.13 lack it */
#define MOST_SPELLINGS 5

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} named_events[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ "bpf-output", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES },
};

/* In these three tables the row's index is the kernel's number, and the first spelling is the usual one. */
static const char *const caches[][MOST_SPELLINGS] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "branches", "bpu", "btb", "bpc" },
	{ "node" },
};

static const char *const operations[][MOST_SPELLINGS] = {
	{ "loads", "load", "read" },
	{ "stores", "store", "write" },
	{ "prefetches", "prefetch", "speculative-read", "speculative-load" },
};

static const char *const results[][MOST_SPELLINGS] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

static bool cache_does(uint64_t cache, uint64_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* If *text starts with a whole word of the table, steps over it and its hyphen, and gives its row. */
static bool take_word(const char **text, const char *const table[][MOST_SPELLINGS], size_t rows, uint64_t *row)
{
	for (size_t i = 0; i < rows * MOST_SPELLINGS; i++) {
		const char *word = table[i / MOST_SPELLINGS][i % MOST_SPELLINGS];

		if (!word || strncasecmp(*text, word, strlen(word)) != 0)
			continue;

		const char *end = *text + strlen(word);

		if (*end == '\0' || (*end == '-' && end[1] != '\0')) {
			*text = end + (*end == '-');
			*row = i / MOST_SPELLINGS;
			return true;
		}
	}
	return false;
}

static bool encode_cache(const char *name, struct perf_event_attr *attr)
{
	uint64_t cache;
	uint64_t operation = PERF_COUNT_HW_CACHE_OP_READ;
	uint64_t result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;

	if (!take_word(&name, caches, ARRAY_SIZE(caches), &cache))
		return false;

	const bool operation_came_first = take_word(&name, operations, ARRAY_SIZE(operations), &operation);

	take_word(&name, results, ARRAY_SIZE(results), &result);
	if (!operation_came_first)
		take_word(&name, operations, ARRAY_SIZE(operations), &operation);
	if (*name != '\0' || !cache_does(cache, operation))
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | operation << 8 | result << 16;
	return true;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
	if (name[0] != 'r')
		return false;

	const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
	const size_t length = strspn(digits, "0123456789abcdefABCDEF");

	if (length == 0 || length > 16 || digits[length] != '\0')
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(digits, NULL, 16);
	return true;
}

bool builtin_encode(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (strcmp(name, named_events[i].name) == 0) {
			attr->type = named_events[i].type;
			attr->config = named_events[i].config;
			return true;
		}
	}
	return encode_cache(name, attr) || encode_raw(name, attr);
}

static int try_on_core(const struct pmu *core, const struct perf_event_attr *code)
{
	struct perf_event_attr attr = {
		.type = code->type, .size = EVENT_ATTR_BYTES, .config = code->config, .disabled = 1, .exclude_kernel = 1
	};

	pmu_claim_generic(core, &attr);
	return event_host_try(core->host, &attr, &event_site_self);
}

/* Only the kernel knows which generic events a kind of core has. If none takes this one, opening it will say why. */
static bool only_other_cores_have(const struct event_list *list, const struct pmu *core,
				  const struct perf_event_attr *code)
{
	if (code->type == PERF_TYPE_RAW ||
	    (code->type == PERF_TYPE_HARDWARE && code->config == PERF_COUNT_HW_CPU_CYCLES))
		return false;

	const int rc = try_on_core(core, code);

	for (size_t i = 0; (rc == -ENOENT || rc == -EINVAL) && i < list->details->core_count; i++)
		if (pmu_core(list, i) != core && try_on_core(pmu_core(list, i), code) == 0)
			return true;
	return false;
}

int source_builtin(struct lookup *lookup, struct error *err)
{
	struct perf_event_attr code = { 0 };
	const struct pmu *core = NULL;

	if (!builtin_encode(lookup->name, &code))
		return LOOKUP_UNKNOWN;
	if (code.type != PERF_TYPE_SOFTWARE && pmu_core_for(lookup, &core, err) < 0)
		return err->code;
	if (core && only_other_cores_have(lookup->list, core, &code)) {
		notify(&lookup->list->details->notifier, NOTE_DETAIL, "%s has no event '%s', and is left out of it",
		       core->name, lookup->name);
		return LOOKUP_OTHER_CORE;
	}

	struct event *event = event_list_append(lookup->list, lookup->spec->text, code.type, code.config, err);

	if (!event)
		return err->code;
	if (core) {
		pmu_claim_generic(core, &event->attr);
		if (placement_bind_to_core(core, lookup, event, err) < 0)
			return err->code;
	}
	return LOOKUP_FOUND;
}

void builtin_names(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++)
		buf_printf(out, "%s\n", named_events[i].name);
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++)
		for (size_t operation = 0; operation < ARRAY_SIZE(operations); operation++)
			if (cache_does(cache, operation))
				buf_printf(out, "%s-%s\n%s-%s-misses\n", caches[cache][0], operations[operation][0],
					   caches[cache][0], operations[operation][1]);
}
