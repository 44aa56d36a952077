/*
 * setters.h - what each row of the option table does with its value. The parser puts the flag's name before an error.
 */
#ifndef FASTREC_TOOL_SETTERS_H
#define FASTREC_TOOL_SETTERS_H

#include "fastrec/options/options.h"

/* One appearance of a flag on the command line. */
struct option_use {
	struct options *options;
	void *field;	   /* the member of options that the row names */
	const char *value; /* NULL if there is none */
	bool negated;	   /* only if the flag is two_way */
};

typedef int option_setter(const struct option_use *use, struct error *err);
typedef void option_unsetter(struct options *options);

/* These store into the row's field. */
option_setter set_switch, set_text, set_hook, set_count, set_size, set_rotation_size, set_timeout, add_tasks;
option_setter set_interrupt_registers, set_user_registers;

/* These add a struct event_step. */
option_setter add_events, add_trigger, add_filter, add_exclude_self, add_cgroups;

option_setter set_cpus, set_user, set_no_inherit;
option_setter set_frequency, set_period, enable_call_graph, set_call_graph, set_sample_period, set_branches, set_clock;
option_setter set_data_maps, set_off_cpu_threshold;
option_setter set_delay, set_control, set_switch_output, set_synth;
option_setter set_compression, set_no_compression, set_ring_size, set_affinity, set_realtime, add_verbosity;

option_unsetter unset_events, unset_triggers, unset_filters, unset_exclude_self, unset_cgroups, unset_pids, unset_tids;
option_unsetter unset_call_graph, unset_clock, unset_delay, unset_control, unset_synth, unset_switch_output;
option_unsetter unset_off_cpu_threshold;

#endif
