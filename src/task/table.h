/*
 * table.h - what /proc would have said at any moment of a time-ordered stream of records.
 *
 * It learns only from records, the kernel's or made-up ones, and does no I/O.
 * Threads: one at a time.
 */
#ifndef FASTREC_TASK_TABLE_H
#define FASTREC_TASK_TABLE_H

#include "base/container/buf.h"
#include "base/time/clock.h"
#include "task/view.h"

/*
 * EXIT records can be lost, and none tells of munmap or a cgroup's end.
 * Past a limit, the least likely to be used go.
 */
struct task_limits {
	size_t tasks;
	size_t mappings;      /* of one process; also modules, and KSYMBOLs. 8 at least */
	size_t mapping_bytes; /* the memory for all processes' mappings */
	size_t cgroups;
};

#define TASK_LIMITS_DEFAULT \
	((struct task_limits){ .tasks = 262144, .mappings = 65536, .mapping_bytes = 256 * MIB, .cgroups = 16384 })

struct task_table;

/* Both return 0 or -ENOMEM. */
int task_table_create(struct task_table **out);
int task_table_create_limited(struct task_table **out, struct task_limits limits);
void task_table_destroy(struct task_table *table); /* NULL is fine. */

/*
 * Learns from a record of any type; those that say nothing about tasks or the kernel's layout, and malformed ones,
 * change nothing. Also forgets tasks that exited long enough before time_ns. Returns 0 or -ENOMEM.
 */
int task_table_apply(struct task_table *table, const struct perf_event_header *record, uint64_t time_ns);

/* Call it before anything is applied, to use attachments and views. */
void task_table_attach_with(struct task_table *table, struct attachment_hooks hooks);

/* The same as task_table_apply(), with something for a new mapping to hold for as long as any of it is left. */
int task_table_apply_attached(struct task_table *table, const struct perf_event_header *record, uint64_t time_ns,
			      void *attachment);

/* What is attached to the mapping of a record that has just been applied or emitted; or NULL. */
void *task_table_attachment(const struct task_table *table, const struct perf_event_header *record);

/* Returns 0 or -ENOMEM. Either way the view must be released, before the table is destroyed. */
int task_table_take_view(struct task_table *table, struct task_view *out);
void task_table_release_view(struct task_table *table, struct task_view *view);

/* Forgets tasks that exited long enough before time_ns, as the next record would. Returns 0 or -ENOMEM. */
int task_table_advance(struct task_table *table, uint64_t time_ns);

/*
 * Whether a record that a scan made from what it read at read_ns would undo something that the table has learnt of a
 * later time: a mapping, a name, an exec or an exit. If not, apply it with read_ns as its time.
 */
bool task_table_is_outdated(const struct task_table *table, const struct perf_event_header *record, uint64_t read_ns);

/*
 * perf keeps a process's mappings over an exec, and 6.1 then unwinds by whichever copy of a library lies lowest. If the
 * record just applied maps the vdso, which is an exec's last step, this emits anonymous mappings over the old program's
 * files. Returns 0 or what the sink returned.
 */
int task_table_cover_old_maps(struct task_table *table, const struct perf_event_header *record,
			      const struct record_sink *to);

/* Emits the records from which a reader learns all that the table knows at time_ns: those that open a file. */
int task_table_emit(struct task_table *table, uint64_t time_ns, const struct record_sink *sink);

/* Appends the pid of each process that has not exited, as a uint32_t. */
void task_table_list_processes(const struct task_table *table, struct buf *out);

struct task_table_usage {
	size_t tasks, mapping_bytes, cgroups;
	uint64_t forgotten; /* tasks, mappings and cgroups that were dropped for a limit while they may have existed */
};

struct task_table_usage task_table_usage(const struct task_table *table);

/* What lookups return is valid until the next task_table_apply() or task_table_emit(). */

/* The thread's name, or NULL if it is unknown. The idle task, 0, is "swapper". */
const char *task_table_name(const struct task_table *table, uint32_t pid, uint32_t tid);

/* Each returns false if nothing is known to be mapped at the address. */
bool task_table_find_user(const struct task_table *table, uint32_t pid, uint64_t address, struct task_mapping *out);
bool task_table_find_kernel(const struct task_table *table, uint64_t address, struct task_mapping *out);

#endif
