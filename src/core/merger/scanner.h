/*
 * scanner.h - feeds what /proc says into the merge, through a lane of its own.
 *
 * Each process is stamped with the time just before it is read. The merge then puts it after all that it supersedes
 * and before every change that it may have missed, so scanned data never overrides a newer record.
 * A scan that runs out of descriptors, or a later one out of memory, warns once and is repeated until it is complete.
 * Threads: the first scan is the creator's. The rest is the merger's; later scans run on a thread of their own.
 */
#ifndef FASTREC_CORE_MERGER_SCANNER_H
#define FASTREC_CORE_MERGER_SCANNER_H

#include "base/doorbell.h"
#include "base/record_clock.h"
#include "core/task/scan.h"
#include "core/task/table.h"
#include "sort/lane.h"

/* What exists before the recording, and is to be described in it. */
struct scan_scope {
	struct scan_options options;
	bool samples_kernel; /* so it matters if the kernel's addresses are hidden */
	bool whole_system;
	const uint32_t *pids; /* otherwise, the processes to start from */
	size_t pid_count;
	bool held; /* they are not running yet, and so have no children */
};

/* What it points to must outlive the scanner. */
struct scanner_config {
	struct scan_scope scope;
	uint64_t sample_type;
	const struct record_clock *clock;
	struct doorbell *merger_bell;
	const struct notifier *notifier;
};

struct scanner;

/* Returns 0 or -ENOMEM. The scanner holds the merge back from now until scanner_scan_first() is done. */
int scanner_create(struct scanner **out, const struct scanner_config *config);
void scanner_destroy(struct scanner *scanner); /* NULL is fine. Ends a scan that is running. */

struct lane *scanner_lane(const struct scanner *scanner);

/* Scans the kernel and the processes, while the merger runs. Returns 0 or -ENOMEM. */
int scanner_scan_first(struct scanner *scanner);

/* Tracking records were lost, so another scan is due. Any thread may say so, and then rings the merger's bell. */
void scanner_want_repair(struct scanner *scanner);

/* Starts a scan that is due, if the last was long enough ago. Returns when to call again. */
uint64_t scanner_tend(struct scanner *scanner, const struct task_table *table, uint64_t now_ns);

/* Every record older than this is in the lane. now_ns was read before the call. */
uint64_t scanner_complete_ns(struct scanner *scanner, uint64_t now_ns);

/* The merger has taken from the lane. */
void scanner_offer_room(struct scanner *scanner);

/* Ends a scan that is running at its next record, and starts no other. */
void scanner_cancel(struct scanner *scanner);

#endif
