/*
 * selector.h - judges each record of a stream by the window and the filters, and counts those that pass.
 *
 * For each input: selector_begin_input(), and then selector_take() for each kernel record, in time order.
 */
#ifndef FASTREAD_SELECT_SELECTOR_H
#define FASTREAD_SELECT_SELECTOR_H

#include "base/threads/cpu_set.h"
#include "fastread/input/read_stats.h"
#include "fastread/select/filter.h"
#include "fastread/select/window_plan.h"

struct selector {
	struct filter filter;
	struct window_plan plan;
	bool narrows;	/* some samples may be left out */
	bool is_active; /* that, or cgroups are followed. Otherwise it need not see the records */

	/* Of the current input. */
	struct wall_clock clock;
	struct time_window window; /* in its own times */
	struct read_stats selected;
	struct cpu_set cpus_past_window;

	/* Of the last record. */
	bool takes_task, is_selected;

	/* In all inputs: whether a sample of the selected events bears on the window; and passes the filters too. */
	bool has_candidates, has_taken_any;
	bool has_checked_events;
	struct failures *failures;
};

/* Errors go to the failures, here and below. Either way, selector_free() must follow. */
void selector_init(struct selector *selector, const struct selection *selection, bool names_cgroups,
		   struct failures *failures);
void selector_free(struct selector *selector); /* Zeroed memory is fine. */

void selector_begin_input(struct selector *selector);

/* Takes in what the input has told of its clock so far. */
void selector_read_clock(struct selector *selector, const struct data_info *info);

/* At the input's first sample, with all its events matched. Returns false if the input cannot be used. */
bool selector_begin_samples(struct selector *selector, const struct input_source *source, const struct data_info *info,
			    uint64_t time_ns);

/* The time from which the input has nothing that concerns the window, or TIME_NEVER. */
uint64_t selector_stop_ns(const struct selector *selector, const struct data_info *info);

void selector_take(struct selector *selector, const struct recording *recording, struct stream_events *events,
		   const struct data_record *record);

/* Whether a sample lies in the window. A wait lasts for *period up to *time_ns, and both are cut to the window. */
bool selector_clip(const struct selector *selector, bool is_wait, uint64_t *time_ns, uint64_t *period);

/* Once all events are known; later calls do nothing. */
void selector_check_events(struct selector *selector, const struct stream_events *events);

/* After the last input: explains a selection that is empty, or that names what is not there. */
void selector_finish(struct selector *selector, const struct read_stats *total);

#endif
