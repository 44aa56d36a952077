/*
 * event_machine.h - a made-up machine for event lists: sysfs, procfs and tracefs in a folder, and a pretend kernel.
 *
 * It has CPUs 0-7, the PMUs software, msr and tracepoint, and a few tracepoints. Whatever fails here aborts.
 */
#ifndef FASTREC_TESTS_SUPPORT_EVENT_MACHINE_H
#define FASTREC_TESTS_SUPPORT_EVENT_MACHINE_H

#include "core/event/list.h"

#define MACHINE_VG (UINT64_C(1) << 46)

enum machine_cores {
	CORES_WITHOUT_PMU,
	CORES_UNIFORM, /* the PMU "cpu", type 4 */
	CORES_HYBRID,  /* "cpu_core", type 4, on CPUs 0-3; "cpu_atom", type 8, on CPUs 4-7 */
};

struct event_machine {
	char root[64], sysfs[80], procfs[80], tracefs[80];
	enum machine_cores cores;
	bool has_sve; /* so the register MACHINE_VG */

	/* The kernel. It starts as a new one with a privileged user. */
	uint32_t version; /* 504 for Linux 5.4 */
	int paranoid;	  /* for an ordinary user; see event_machine_drop_privilege() */
	uint32_t most_precise;
	int (*veto)(const struct perf_event_attr *attr, const struct event_site *site); /* a negative errno, or 0 */
	size_t open_count;
	struct perf_event_attr last_attr, last_leader;
	struct event_site last_site;

	struct buf warnings, details; /* the notes so far, one a line */
};

void event_machine_create(struct event_machine *machine, enum machine_cores cores);
void event_machine_destroy(struct event_machine *machine);

/* Writes a file below the root, as in "proc/self/status", making its folders. */
void event_machine_write(const struct event_machine *machine, const char *path, const char *text);

void event_machine_drop_privilege(struct event_machine *machine, int paranoid);

/* An empty list on this machine. */
struct event_list *event_machine_list(struct event_machine *machine);

#endif
