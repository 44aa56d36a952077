/*
 * collector.h - reads the selected samples into a profile, for every command that shows or sends one.
 */
#ifndef FASTREAD_REPORT_COLLECTOR_H
#define FASTREAD_REPORT_COLLECTOR_H

#include "fastread/input/stream.h"
#include "profile/output.h"
#include "profile/samples.h"

/* Set profile.details and any of the next three fields, and zero the rest. It must not move. */
struct collector {
	struct profile profile;
	bool states_extent; /* see struct stream_config */
	/* Called after each input, with all its samples in the profile. It may call profile_clear(). */
	void (*on_file_end)(void *context);
	void *context;

	struct failures failures;
	struct resolver *resolver;
	struct stream baseline; /* diff's A; unused by the other commands */
	struct stream stream;

	struct stream *current;
	uint32_t first_event; /* the profile's number for the current stream's first */
	struct samples samples;
	struct switch_setting setting;
	uint32_t setting_input;	   /* the recording's number that `setting` is for, or 0 */
	uint64_t covered_until_ns; /* the end of the last input, if the next may go on from it; else 0 */
	uint64_t first_sample_ns;  /* of the current stretch, selected or not; 0 until it has one */
	uint32_t stretches;	   /* of inputs that go on from one another */
	bool follows_no_command;
};

/*
 * Reads options->baseline if that has inputs, and then options->selection. Returns whether there is a profile to show;
 * any error has gone to the printer. Either way, collector_free() must follow.
 */
bool collector_read(struct collector *collector, const struct read_options *options, struct printer *printer);
void collector_free(struct collector *collector);

/* For a format that has no place for them: warns of losses, throttling and broken stacks. */
void collector_warn_of_gaps(const struct collector *collector);

/* Warns if samples of sched:sched_switch lack their times, or part of them. collector_warn_of_gaps() includes it. */
void collector_warn_of_switches(const struct collector *collector);

/* Standard output, for a view. */
struct profile_output collector_output(struct printer *printer);

#endif
