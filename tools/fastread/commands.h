/*
 * commands.h - the four things that fastread does. Each leaves its results and its errors with the console.
 */
#ifndef FASTREAD_COMMANDS_H
#define FASTREAD_COMMANDS_H

#include "fastread/cli/console.h"
#include "fastread/cli/options.h"

/* Each returns the exit status, unless that is EXIT_SOUND and the console has an error. */
enum exit_status trace_run(const struct options *options, struct console *console);
enum exit_status report_run(const struct options *options, struct console *console);
enum exit_status check_run(const struct options *options, struct console *console);
enum exit_status unpack_run(const struct options *options, struct console *console);

#endif
