/*
 * Stands in for /proc, so that the real scanner runs against processes that can be slow to read and large.
 */
#include "base/threads/cpu_wait.h"
#include "sim/verdict.h"
#include "sim/world/scheduler.h"
#include "task/module_watch.h"
#include "task/scan.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define FIRST_PID 10000
#define MAX_RECORDS 30000 /* more than the scanner's lane holds */

int __wrap_scan_list_processes(struct buf *out)
{
	for (uint32_t i = 0; i < world.scenario->scanned_processes; i++)
		buf_append_u32(out, FIRST_PID + i);
	return 0;
}

int __wrap_scan_process(uint32_t pid, const struct scan_options *options, const struct record_sink *sink)
{
	const struct record_comm record = { .header.type = PERF_RECORD_COMM, .pid = pid, .tid = pid };
	const bool large = pid == FIRST_PID && random_one_in(&world.random, 8);
	int rc = 0;

	(void)options;
	/* Only the start waits for it, so this is no excuse for a delay. */
	if (pid == FIRST_PID + 1 && world.scenario->stuck_scan_ns) {
		achieve_if(FEAT_stuck_scan, true);
		task_sleep(world.scenario->stuck_scan_ns);
	}
	task_delay(random_scale(&world.random, 1, world.scenario->scan_ns));
	world.progress_ns = world.now_ns;
	for (uint32_t left = large ? MAX_RECORDS : 1; left && rc == 0; left--)
		rc = record_emit(sink, &record.header, sizeof(record), "scanned");
	return rc;
}

/* No process goes, and the kernel has neither text nor modules. */

int __wrap_scan_report_gone(void)
{
	achieve_if(FEAT_repair_scan, true);
	return 0;
}

int __wrap_scan_kernel(void)
{
	return 0;
}

int __wrap_module_watch_create(struct module_watch **out, const struct notifier *notifier)
{
	(void)notifier;
	*out = NULL;
	return 0;
}

uint64_t __wrap_cpu_waits_measure(struct cpu_waits *waits)
{
	(void)waits;
	return 0;
}
