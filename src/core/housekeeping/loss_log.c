#include "core/housekeeping/loss_log.h"

#include "base/time/clock.h"
#include "core/common/stats.h"

#include <inttypes.h>

#define GATHER_NS NS_PER_S /* so that one burst makes one warning */
#define QUIET_NS (10 * NS_PER_S)
#define MEASURE_PERIOD_NS (10 * NS_PER_S)
#define TELLING_WAIT_NS (20 * NS_PER_MS)

void loss_log_free(struct loss_log *log)
{
	cpu_waits_free(&log->waits);
}

/*
 * Whether, since the measurement before the last, a thread has waited longer for a CPU than the output can explain. A
 * writer that gets no CPU is slow too, which is why half of its time is enough.
 */
static bool measure(struct loss_log *log)
{
	const uint64_t cpu_wait_ns = cpu_waits_measure(&log->waits), busy_ns = writer_progress(log->writer).busy_ns;
	const uint64_t output_ns = sub_or_zero(busy_ns, log->writer_busy_ns);
	const bool lacked_cpu =
		cpu_wait_ns + log->cpu_wait_ns > max_u64(TELLING_WAIT_NS, (output_ns + log->output_ns) / 2);

	log->cpu_wait_ns = cpu_wait_ns;
	log->output_ns = output_ns;
	log->writer_busy_ns = busy_ns;
	return lacked_cpu;
}

static bool has_grown(const struct loss_log *log, struct loss_totals totals)
{
	return memcmp(&totals, &log->told, sizeof(totals)) != 0;
}

static void tell(struct loss_log *log, struct loss_totals totals)
{
	const bool lacked_cpu = measure(log);

	if (totals.in_rings > log->told.in_rings)
		notify(log->notifier, NOTE_WARNING, "%" PRIu64 " samples have just been lost %s",
		       totals.in_rings - log->told.in_rings, loss_cause(false, lacked_cpu));
	if (totals.shed > log->told.shed)
		notify(log->notifier, NOTE_WARNING, "%" PRIu64 " samples have just been shed %s",
		       totals.shed - log->told.shed, loss_cause(true, lacked_cpu));
	if (totals.tracking > log->told.tracking)
		notify(log->notifier, NOTE_WARNING, "%" PRIu64 " fork, exec or mmap records have just been lost %s",
		       totals.tracking - log->told.tracking, loss_cause(false, lacked_cpu));
	log->lacked_cpu |= lacked_cpu;
	log->told = totals;
}

void loss_log_tend(struct loss_log *log, struct loss_totals totals, uint64_t now_ns)
{
	if (!log->due_ns && has_grown(log, totals))
		log->due_ns = max_u64(now_ns + GATHER_NS, log->quiet_until_ns);
	if (!log->measure_ns)
		log->measure_ns = now_ns + MEASURE_PERIOD_NS;
	if (now_ns < (log->due_ns ? log->due_ns : log->measure_ns))
		return;
	if (log->due_ns) {
		tell(log, totals);
		log->quiet_until_ns = now_ns + QUIET_NS;
	} else {
		measure(log);
	}
	log->due_ns = 0;
	log->measure_ns = now_ns + MEASURE_PERIOD_NS;
}

bool loss_log_close(struct loss_log *log, struct loss_totals totals)
{
	return log->lacked_cpu || (has_grown(log, totals) && measure(log));
}
