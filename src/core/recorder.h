/*
 * recorder.h - one recording, from opening its events to finishing its last file.
 *
 * Use: open; start; call recorder_poll() whenever recorder_fd() is readable; stop; poll on until RECORDER_FINISHED;
 * close. Threads: one caller. The recorder's own threads block every signal; the caller ignores SIGPIPE and SIGXFSZ.
 */
#ifndef FASTREC_CORE_RECORDER_H
#define FASTREC_CORE_RECORDER_H

#include "core/common/settings.h"
#include "core/common/stats.h"
#include "core/event/event.h"
#include "core/recorder_event.h"
#include "symbol/live/listener.h"

struct recorder_config {
	struct event_list *events; /* configured; it outlives the recorder */
	struct target_settings target;
	struct buffer_settings buffers;
	struct output_settings output;
	struct rotation_settings rotation;
	bool delayed;			/* sampling waits for recorder_set_enabled() */
	bool unbuffered, thread_counts; /* --no-buffering, -s */
	uint64_t off_cpu_threshold_ns;	/* shorter waits are summed */

	/* --synth: what to describe of all that existed before the start. */
	bool scan_tasks, scan_maps, scan_cgroups;

	const char *const *command_line; /* for the file's header; ends with NULL */
	struct symbol_listener symbols;	 /* all NULL with output.no_build_ids */
	struct notifier notifier;
};

struct output_path;
struct recorder;

/*
 * Checks the output path, raises the descriptor limit and opens the events and rings. It changes no file. The config
 * is copied; what it points to must outlive the recorder.
 */
int recorder_open(struct recorder **out, const struct recorder_config *config, struct error *err);

/* The output, for the caller to ask about its folder. It stays the recorder's. */
struct output_path *recorder_output_path(struct recorder *recorder);

/* Describes existing tasks, starts sampling and creates the output. After it, the caller lets a command exec. */
int recorder_start(struct recorder *recorder, struct error *err);

/* Polls as readable when recorder_poll() has work. */
int recorder_fd(const struct recorder *recorder);

/* Does what is due without blocking. Returns true with one event: call it until it returns false. */
bool recorder_poll(struct recorder *recorder, struct recorder_event *event);

/* Ends the current file now, or dumps the flight recorder. It needs rotation.enabled. Each call gives a file. */
void recorder_rotate(struct recorder *recorder);

/* Starts or pauses the sampling event of that name, or all if it is NULL. Returns -ENOENT for an unknown name. */
int recorder_set_enabled(struct recorder *recorder, const char *name, bool enabled, struct error *err);

/* Ends sampling and starts to finish the file. Further calls do nothing. */
void recorder_stop(struct recorder *recorder);

/* After recorder_stop(): gives up on a pipe that takes nothing. RECORDER_FAILED follows, unless all was written. */
void recorder_abandon(struct recorder *recorder);

/* The whole run so far; exact after RECORDER_FINISHED. Its two arrays are valid until the next call. */
void recorder_stats(struct recorder *recorder, struct run_stats *stats);

/* Stops first if need be. NULL is fine. Closing a tracepoint takes tens of milliseconds, so report before. */
void recorder_close(struct recorder *recorder);

#endif
