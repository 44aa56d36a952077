#include "fastread/export/view_output.h"

#include "base/system/file.h"
#include "fastread/files/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAIN_BYTES (256 * KIB)

static void write_out(struct view_output *output, bool is_last)
{
	struct buf *bytes = output->is_compressed ? &output->compressed : &output->plain;

	if (output->is_compressed && !output->code)
		gzip_add(&output->gzip, &output->plain, is_last, bytes);
	if (!output->code)
		output->code = bytes->failed ? -ENOMEM
					     : file_write_all(output->file.path ? output->file.fd : STDOUT_FILENO,
							      bytes->data, bytes->size);
	buf_truncate(&output->plain, 0);
	buf_truncate(&output->compressed, 0);
}

static bool drain(void *context)
{
	struct view_output *output = context;

	if (output->plain.size >= DRAIN_BYTES || output->plain.failed)
		write_out(output, false);
	return !output->code;
}

/* overwrite_check() would take it for a compressed pack. */
static bool is_earlier_export(const char *path)
{
	uint8_t start[GZIP_HEADER_BYTES];
	struct stat status;
	int fd = lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	const bool is_ours = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) && gzip_is_ours(start);

	file_close(&fd);
	return is_ours;
}

bool view_output_open(struct view_output *output, const struct read_options *options, const char *action,
		      bool is_compressed, struct printer *printer)
{
	struct error err;

	*output = (struct view_output){ .sink = { &output->plain, drain, output },
					.printer = printer,
					.file.fd = -1,
					.is_compressed = is_compressed };
	if (is_for_stdout(options)) {
		printer->progress_off |= isatty(STDOUT_FILENO) != 0;
		return true;
	}
	if ((is_earlier_export(options->output) || overwrite_check(options, &err) == 0) &&
	    output_file_open(&output->file, options->output, action, &err) == 0)
		return true;
	printer_error(printer, "%s", err.text);
	return false;
}

bool view_output_finish(struct view_output *output)
{
	struct error err;

	write_out(output, true);
	if (output->code == -ENOMEM)
		printer_no_memory(output->printer);
	else if (!output->file.path)
		output->printer->write_error = output->code;
	else if (output_file_finish(&output->file, output->code, &err) < 0)
		printer_error(output->printer, "%s", err.text);
	else
		return true;
	return false;
}

void view_output_close(struct view_output *output)
{
	output_file_close(&output->file);
	gzip_free(&output->gzip);
	buf_free(&output->plain);
	buf_free(&output->compressed);
}
