/*
 * table.h - what /proc would have said at any moment of a time-ordered stream of records.
 *
 * It learns only from records, the kernel's or made-up ones, and does no I/O.
 * Threads: one at a time.
 */
#ifndef FASTREC_CORE_TASK_TABLE_H
#define FASTREC_CORE_TASK_TABLE_H

#include "base/buf.h"
#include "io/record.h"

struct task_table;

/* Returns 0 or -ENOMEM. */
int task_table_create(struct task_table **out);
void task_table_destroy(struct task_table *table); /* NULL is fine. */

/*
 * Learns from a record of any type; those that say nothing about tasks or the kernel's layout, and malformed ones,
 * change nothing. Also forgets tasks that exited long enough before time_ns. Returns 0 or -ENOMEM.
 */
int task_table_apply(struct task_table *table, const struct perf_event_header *record, uint64_t time_ns);

/* Emits the records from which a reader learns all that the table knows at time_ns: those that open a file. */
int task_table_emit(struct task_table *table, uint64_t time_ns, const struct record_sink *sink);

/* Appends the pid of each process that has not exited, as a uint32_t. */
void task_table_list_processes(const struct task_table *table, struct buf *out);

/* A mapped file, the kernel, a module or a BPF program. */
struct task_mapping {
	uint64_t start, end, file_offset;
	const char *path; /* for a BPF program or other KSYMBOL, its name */
	union mapped_file_id file;
	bool has_build_id; /* says which half of `file` holds */
	bool executable;
	bool is_symbol; /* it came from a KSYMBOL record */
};

/* What lookups return is valid until the next task_table_apply(). */

/* The thread's name, or NULL if it is unknown. */
const char *task_table_name(const struct task_table *table, uint32_t pid, uint32_t tid);

/* Each returns false if nothing is known to be mapped at the address. */
bool task_table_find_user(const struct task_table *table, uint32_t pid, uint64_t address, struct task_mapping *out);
bool task_table_find_kernel(const struct task_table *table, uint64_t address, struct task_mapping *out);

#endif
