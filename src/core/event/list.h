/*
 * list.h - the inside of an event list, shared by the files of this module.
 */
#ifndef FASTREC_CORE_EVENT_LIST_H
#define FASTREC_CORE_EVENT_LIST_H

#include "core/event/event.h"

/* attr.size. A kernel whose attr is shorter takes this one too, as long as the bytes that it lacks are 0. */
#define EVENT_ATTR_BYTES 128

enum choice {
	CHOICE_UNSET,
	CHOICE_NO,
	CHOICE_YES,
};

/* What an event's own /terms/ decide. They override the command line's options. 0 means not given. */
struct event_overrides {
	uint64_t period, frequency;
	bool only_counts;     /* period=0 or freq=0 */
	bool rate_is_default; /* it came with a PMU's alias, so -F and -c override it */
	bool has_call_graph;
	enum call_graph call_graph;
	uint32_t stack_bytes, max_stack;
	bool has_branch_type;
	uint64_t branch_type;
	enum choice inherit, overwrite;
	double ratio_to_previous; /* of its period to that of the group member before it */
};

struct event_details {
	struct event_overrides overrides;
	char *tracepoint; /* "system/name" */
	char *filter;
	size_t position;    /* among the sampling events as typed; the same in its copy for each kind of core */
	uint32_t core_type; /* the PMU of the kind of core that it counts on, or 0 */
	struct cpu_set *confined_to; /* the CPUs of its cpu= terms or shared PMU, or NULL */
	bool is_default;	     /* added because no event was asked for */
	bool has_given_name;	     /* by a name= term */
	bool most_precise;	     /* :P */
	bool reads_counters;	     /* :S */
	bool has_chosen_host;	     /* :G or :H */
	bool keeps_place;	     /* :X */
	bool is_weak;		     /* :W */
	bool with_retire_latency;    /* :R */
	bool opened;
	bool was_slowed; /* by a limit that fell after the list was configured */
};

/* The machine that events are looked up and opened on. Tests put a made-up one here. */
struct event_host {
	char *sysfs;
	const char *procfs;
	const char *tracefs;	   /* NULL until it is needed */
	uint64_t vector_registers; /* see arch_vector_registers() */
	/* perf_event_open(2), returning a descriptor or a negative errno. */
	int (*open)(void *context, const struct perf_event_attr *attr, const struct event_site *site);
	void *context;
};

struct bpf_objects;

struct event_list_details {
	struct event_host host;
	struct notifier notifier;
	struct event_options options; /* once configured */
	size_t capacity;
	size_t last_start, last_end; /* the events of the last -e */
	size_t position_count;	     /* see event_details.position */
	size_t cgroups_given;
	bool completing;  /* the events added from here on were not asked for, and escape the limit */
	struct buf cores; /* a struct pmu for each kind of core; see pmu_load_cores() */
	size_t core_count;
	bool cores_loaded;
	bool kernel_probed;
	bool recording; /* other threads read the attrs, and files describe them */
	struct bpf_objects *objects;
};

/* Appends a sampling event that leads itself. Returns NULL with *err set. Earlier events may move. */
struct event *event_list_append(struct event_list *list, const char *name, uint32_t type, uint64_t config,
				struct error *err);

/* Removes all but the first count events. */
void event_list_truncate(struct event_list *list, size_t count);

/* The index after the last member of the group that events[leader] leads. */
size_t event_list_group_end(const struct event_list *list, size_t leader);

/* Moves events[from] back to the index `to`, and those in between up by one. It changes no `leader`. */
void event_list_move_back(struct event_list *list, size_t from, size_t to);

/* Moves a member to the front of the group that starts at `first`, with the modifiers that only a leader can have. */
void event_list_promote(struct event_list *list, size_t member, size_t first);

/* Replaces *text, which may be NULL and may be an argument, by a new string. */
int event_set_text(char **text, struct error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Reads one of the machine's lists of CPUs: "present" or "online". */
int event_host_cpus(const struct event_host *host, const char *which, struct cpu_set *cpus, struct error *err);

/* The calling thread, on any CPU. */
extern const struct event_site event_site_self;

/* Opens an event only to see whether the kernel takes it. Returns 0 or a negative errno. */
int event_host_try(const struct event_host *host, const struct perf_event_attr *attr, const struct event_site *site);

/* The value of the sysctl kernel.NAME, or `otherwise` if it cannot be read. */
int64_t event_host_sysctl(const struct event_host *host, const char *name, int64_t otherwise);

/* The highest frequency that the kernel takes now. It lowers this by itself when its interrupts take too long. */
uint64_t event_host_top_frequency(const struct event_host *host);

/* Whether its terms decide its period or frequency, and not the options. */
static inline bool event_has_own_rate(const struct event_options *options, const struct event *event)
{
	const struct event_overrides *own = &event->details->overrides;

	return (own->period || own->frequency || own->only_counts) &&
	       !(own->rate_is_default && (options->period || options->frequency));
}

static inline bool event_is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static inline bool event_is_counted_by_hardware(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

#endif
