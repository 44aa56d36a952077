#include "fastread/commands.h"

enum exit_status flame_run(const struct read_options *options, struct printer *printer)
{
	(void)options;
	printer_error(printer, "this command is not built yet");
	return EXIT_FAILED;
}

enum exit_status flame_diff_run(const struct read_options *options, struct printer *printer)
{
	(void)options;
	printer_error(printer, "this command is not built yet");
	return EXIT_FAILED;
}
