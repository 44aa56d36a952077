/*
 * state.h - what the parts of a run share: setup.c starts it, loop.c drives it, and the two files below react.
 */
#ifndef FASTREC_TOOL_STATE_H
#define FASTREC_TOOL_STATE_H

#include "base/clock.h"
#include "fastrec/process/hooks.h"
#include "fastrec/process/service.h"
#include "fastrec/process/workload.h"
#include "fastrec/report/stats_file.h"
#include "fastrec/run/control.h"
#include "fastrec/run/delay.h"
#include "fastrec/run/retention.h"
#include "fastrec/run/run.h"

#define STATUS_PERIOD_NS (500 * NS_PER_MS)

enum phase {
	PHASE_RECORDING,
	PHASE_STOPPING, /* the last file is being finished */
	PHASE_FINISHED, /* the files are; the command and file hooks may still run */
	PHASE_END_HOOK,
};

/* Each is a time on CLOCK_MONOTONIC, or TIME_NEVER. */
enum timer {
	TIMER_STATUS,	 /* redraw the status line */
	TIMER_TERMINATE, /* send the command TERM */
	TIMER_PATIENCE,	 /* say that the command is being waited for */
	TIMER_STALL,	 /* see whether the pipe has taken anything */
	TIMER_COUNT,
};

struct run {
	struct options *options;
	struct console *console;
	const struct notifier *notifier;

	int signal_fd;
	struct recorder *recorder; /* closed, and NULL, soon after PHASE_FINISHED */
	struct workload workload;
	struct control control;
	struct delay delay;
	struct hooks hooks;
	struct retention retention;
	struct service service;
	struct stats_file stats_file;

	enum phase phase;
	uint64_t timers_ns[TIMER_COUNT];
	struct ending ending;
	uint64_t first_stop_signal_ns;
	uint64_t bytes_at_stall_check;
	struct error failure; /* the first one */

	struct run_stats shown;		 /* at the last status line */
	struct run_stats counted_before; /* the last that were shown with older counts */
	struct run_stats totals;	 /* from PHASE_FINISHED on */
	struct buf final_cpus;		 /* what totals.cpus points to */
	char last_file[PATH_MAX];
	bool stats_file_failed; /* the last write, and the user knows */
};

/* loop.c */
void run_loop(struct run *run);
struct outcome run_outcome(const struct run *run);
void run_stop(struct run *run);
void run_fail(struct run *run, const struct error *err); /* reports it, and stops */

/* requests.c: what the user asks for while recording */
void run_obey(struct run *run, const struct command *command);
void run_follow_delay(struct run *run, uint64_t now_ns);
void run_rotate_on_signal(struct run *run);

/* progress.c: what the user is told */
void run_show_status(struct run *run, uint64_t now_ns);
void run_note_file(struct run *run, const struct file_report *file);
void run_write_stats(struct run *run);
void run_sum_up(struct run *run);

#endif
