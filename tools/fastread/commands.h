/*
 * commands.h - the things that fastread does. Each gives its results and its errors to the printer.
 */
#ifndef FASTREAD_COMMANDS_H
#define FASTREAD_COMMANDS_H

#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"

/* Each returns the exit status, unless that is EXIT_SOUND and the printer has an error. */
enum exit_status trace_run(const struct read_options *options, struct printer *printer);
enum exit_status report_run(const struct read_options *options, struct printer *printer);
enum exit_status check_run(const struct read_options *options, struct printer *printer);
enum exit_status unpack_run(const struct read_options *options, struct printer *printer);
enum exit_status pack_run(const struct read_options *options, struct printer *printer);
enum exit_status list_run(const struct read_options *options, struct printer *printer);
enum exit_status flame_run(const struct read_options *options, struct printer *printer);
enum exit_status diff_run(const struct read_options *options, struct printer *printer);
enum exit_status export_run(const struct read_options *options, struct printer *printer);
enum exit_status push_run(const struct read_options *options, struct printer *printer);

/* diff_run() with -o. */
enum exit_status flame_diff_run(const struct read_options *options, struct printer *printer);

#endif
