/*
 * event.h - from the text after -e to open descriptors.
 *
 * Use: create a list; parse, filter and assign cgroups in command-line order; configure it once; open each event.
 * Threads: one at a time. Once every event has been opened somewhere, only event_list_refresh_cpus() changes a public
 * field.
 */
#ifndef FASTREC_CORE_EVENT_EVENT_H
#define FASTREC_CORE_EVENT_EVENT_H

#include "base/threads/cpu_set.h"
#include "io/format/record.h"

#include <sys/types.h>
#include <time.h>

#define EVENT_LIMIT 16384
#define EVENT_TEXT_LIMIT 100000 /* bytes in one -e */
#define EVENT_TERM_LIMIT 64	/* terms of one event */
#define OFF_CPU_EVENT_NAME "offcpu-time"

enum event_role {
	EVENT_SAMPLING, /* asked for with -e */
	EVENT_TRACKING, /* the dummy that reports forks, execs and mappings */
	EVENT_TRIGGER,	/* --switch-output-event: each hit rotates, and it is not recorded */
};

/* A number in a tracepoint's raw data. */
struct raw_field {
	uint16_t offset, size;
};

struct event_details;

struct event {
	char *name; /* as perf would name it */
	enum event_role role;
	struct perf_event_attr attr;
	size_t leader;	      /* index of its group's leader, never above its own; its own if it leads */
	char *group_name;     /* on the leader of a {group}, "{anon_group}" unless named; else NULL */
	char *cgroup;	      /* as given to -G, or NULL */
	struct cpu_set *cpus; /* the only CPUs that its PMU or its cpu= terms allow, or NULL for any */
	bool cpu_wide;	      /* opened once on each CPU whatever the target, as BPF output is */
	pid_t excluded_pid;   /* --exclude-perf: the caller drops this process's samples; else 0 */
	bool is_off_cpu;      /* it samples each switch away from a thread; the caller turns those into offcpu-time */
	struct raw_field thread_state; /* then, if attr has RAW: sched_switch's prev_state */
	bool hides_switches;	       /* its switch records are only for --off-cpu, and the caller drops them */
	struct event_details *details; /* private to this module */
};

struct event_list_details;

/* After event_list_configure(): the sampling events, with those of --off-cpu last; one tracking event; any triggers. */
struct event_list {
	struct event *events;
	size_t count;
	struct event_list_details *details; /* private to this module */
};

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
};

/*
 * What the command line says about all events. Zeroed memory is perf's defaults, except for the clock. The caller sets
 * at most one of frequency and period, of all_user and all_kernel, and of user_callchains and kernel_callchains.
 */
struct event_options {
	uint64_t frequency; /* -F; 0 if not given, UINT64_MAX for "max" */
	uint64_t period;    /* -c; 0 if not given */
	bool strict_frequency;
	bool no_samples; /* -n: only an event with a rate of its own samples */

	enum call_graph call_graph;
	uint32_t stack_bytes;	/* dwarf,N; 0 for the default */
	uint32_t max_stack;	/* fp,N; 0 for the default */
	bool no_unwind;		/* stack dumps are stored, as they are with user_regs too */
	bool defer_user_frames; /* fp,defer */
	bool user_callchains, kernel_callchains;
	bool all_user, all_kernel;

	bool raw;	    /* -R */
	bool data;	    /* -d */
	bool data_source;   /* --sample-mem-info */
	bool physical_data; /* --phys-data */
	bool weight;	    /* -W */
	bool sample_cpu;
	bool data_page_size, code_page_size, transaction;
	bool with_period;	 /* -P */
	bool without_period;	 /* --no-period */
	uint64_t branch_type;	 /* -b, -j */
	uint64_t interrupt_regs; /* -I */
	uint64_t user_regs;

	bool no_inherit;			/* -i, --per-thread, or -t without --inherit */
	bool with_data_maps, without_data_maps; /* --data-mmap and its opposite; else as data addresses need */
	bool switch_events, namespaces, all_cgroups, no_bpf_event, build_id_mmap;
	bool overwrite;
	bool off_cpu;
	bool thread_counts; /* -s: the caller writes each thread's counts, as PERF_RECORD_READ, at the end */
	bool no_buffering;  /* the caller passes every record on as soon as it can */

	bool kernel_clock; /* -k perf */
	clockid_t clock;   /* otherwise */

	bool per_cpu;  /* -a, -C or -G: events watch CPUs and not tasks */
	bool launched; /* the target is the launched command, so events start at its exec */
	bool delayed;  /* -D: sampling events start disabled */
};

/* These parse the argument of --call-graph, of -j, of --user-regs and of -I (NULL for every register). */
int event_parse_call_graph(const char *text, struct event_options *options, struct error *err);
int event_parse_branch_filter(const char *text, uint64_t *branch_type, struct error *err);
int event_parse_registers(const char *text, uint64_t *mask, struct error *err);
int event_parse_interrupt_registers(const char *text, uint64_t *mask, struct error *err);

/* sysfs is where sysfs is mounted; NULL means /sys. The notifier is copied. */
int event_list_create(struct event_list **out, const char *sysfs, const struct notifier *notifier, struct error *err);
void event_list_destroy(struct event_list *list); /* NULL is fine. Detaches BPF programs. */

/* Adds the events of one -e (EVENT_SAMPLING) or one --switch-output-event (EVENT_TRIGGER). */
int event_list_parse(struct event_list *list, const char *text, enum event_role role, struct error *err);

/*
 * --filter and --exclude-perf: each applies to the events that perf would apply it to, those of the last -e. The kernel
 * can filter out only the process's first thread; excluded_pid leaves the others to the caller.
 */
int event_list_add_filter(struct event_list *list, const char *filter, struct error *err);
int event_list_exclude_process(struct event_list *list, pid_t pid, struct error *err);

/* -G: a comma-separated list of cgroups, one for each event so far. Its copies for kinds of core count as one. */
int event_list_set_cgroups(struct event_list *list, const char *text, struct error *err);

/*
 * Adds the default event if there is none and the tracking event, and completes every attr. A weak group is
 * opened on trial, and split if it does not fit. All events then share:
 *  - sample_id_all, the clock, and IDENTIFIER, IP, TID and TIME in sample_type, but never ID or STREAM_ID;
 *  - CPU in sample_type, on all or on none, so that every trailer is alike;
 *  - ID, both times and, where the kernel has it, LOST in read_format.
 * The tracking event takes no samples, but lists every field that the others' samples have, as old readers demand.
 * Leaders are disabled, with enable_on_exec as `launched` and `delayed` require, but never if they are cpu_wide. Only
 * sampling events, other than those of --off-cpu, are ever write_backward. A trigger has period 1 unless it says
 * otherwise, and wakeup_events 1.
 */
int event_list_configure(struct event_list *list, const struct event_options *options, struct error *err);

/* The first event of --off-cpu, or NULL. Any others follow it, each with a cgroup of its own. */
const struct event *event_list_off_cpu(const struct event_list *list);

/* How files describe the event. It differs from `attr`, which is the kernel's, only with --off-cpu. */
struct perf_event_attr event_attr_in_files(const struct event *event);

/* Makes a sampling event that is not yet open do all that the tracking event does. */
void event_copy_tracking(struct event *event, const struct event *tracking);

/* Undoes fp,defer before anything is opened, so that each sample holds its own user frames. */
void event_list_undefer(struct event_list *list);

/* Where to open an event. */
struct event_site {
	pid_t tid; /* -1 for every task */
	uint32_t cpu;
	int group_fd;  /* the leader's descriptor at this site, or -1 */
	int cgroup_fd; /* or -1 */
};

/*
 * Opens events[index], close-on-exec and with its filter set, and returns the descriptor or a negative errno.
 *
 * Until an event has been opened once, a refusal is answered by perf's fallbacks (lower precision, cpu-clock for
 * cycles, user space only) and by dropping what an older kernel lacks; these change its attr and name. -ESRCH means
 * that the task has gone, -ENODEV that the CPU is offline, and nothing else, and -EMFILE that descriptors have run out.
 *
 * At any time, a frequency that the kernel no longer takes is lowered for the new descriptor, unless it is strict.
 */
int event_open(struct event_list *list, size_t index, const struct event_site *site, struct error *err);

/*
 * A kind of core lists only its online CPUs. Call this when a CPU has come online: it adds to `cpus` of the events of
 * its kind, and never removes any. No attr or name changes after it, even of an event that is then first opened.
 */
int event_list_refresh_cpus(struct event_list *list, struct error *err);

/* Whether event_list_refresh_cpus() could yet add that CPU, which is offline, to the event's. */
bool event_may_gain_cpu(const struct event *event, uint32_t cpu);

/*
 * Whether the processor may hold an event's samples back until its buffer is full or the task is switched out (large
 * PEBS). They then reach the ring with their original times. Ask once the events are open.
 */
bool event_list_may_batch_samples(const struct event_list *list);

/* Whether the list has stack dumps, and the recorder is to turn them into call chains. */
bool event_list_unwinds(const struct event_list *list);

/* Before the events are opened: makes the dumps whose size was left to us smaller, if a ring would hold too few. */
void event_list_fit_dumps(struct event_list *list, uint64_t forward_ring_bytes, uint64_t backward_ring_bytes);

/* Opens a disabled dummy that outlives every target, with the list's clock, to own one CPU's ring. Returns its fd. */
int event_open_ring_owner(const struct event_list *list, uint32_t cpu, bool backward, uint32_t wakeup_bytes,
			  struct error *err);

/* Attaches the programs of the list's BPF objects, if any. Call it once, when every event is open and has a ring. */
int event_list_attach_programs(struct event_list *list, struct error *err);

/* Appends the body of the TRACING_DATA feature for the sampling events; nothing if none is a tracepoint. */
int event_list_tracing_data(const struct event_list *list, struct buf *out, struct error *err);

enum event_listing {
	EVENT_LISTING_NAMES,
	EVENT_LISTING_VERBOSE,
	EVENT_LISTING_GROUPS,
	EVENT_LISTING_FREQUENCY,
};

/* Appends lines of text like those of `perf evlist`, plain or with -v, -g or -F. */
void event_list_describe(const struct event_list *list, enum event_listing listing, struct buf *out);

/* Appends every event name that this machine offers, one a line. */
void event_list_known_names(const struct event_list *list, struct buf *out);

#endif
