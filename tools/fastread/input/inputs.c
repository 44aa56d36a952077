#include "fastread/input/inputs.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

static int look_at_input(const char *path, struct stat *status, struct error *err)
{
	if (is_standard_input(path) && isatty(STDIN_FILENO))
		return error_set(err, -ENOTTY, "standard input is a terminal; pipe a recording in, or name a file");
	if ((is_standard_input(path) ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0)
		return 0;
	return error_set(err, -errno, "cannot open %s: %s; name a recording with -i", path, strerror(errno));
}

int inputs_init(struct inputs *inputs, const char *const *paths, size_t count, struct error *err)
{
	bool size_is_known = true;

	*inputs = (struct inputs){ .paths = paths, .count = count };
	for (size_t i = 0; i < count; i++) {
		struct stat status = { 0 };
		const int rc = look_at_input(paths[i], &status, err);

		if (rc < 0)
			return rc;
		size_is_known &= S_ISREG(status.st_mode);
		inputs->total_bytes += (uint64_t)status.st_size;
	}
	if (!size_is_known)
		inputs->total_bytes = 0;
	return 0;
}

int inputs_open_next(struct inputs *inputs, struct error *err)
{
	const char *path = inputs->paths[inputs->current.number++];

	inputs->current.name = inputs_name_of(path);
	inputs->current.path = is_standard_input(path) ? "/dev/stdin" : path;

	const int rc = is_standard_input(path)
			       ? data_reader_open_fd(&inputs->reader, STDIN_FILENO, inputs->current.name, err)
			       : data_reader_open(&inputs->reader, path, err);
	if (rc < 0)
		return rc;
	inputs->current.info = data_reader_info(inputs->reader);
	if (inputs->count == 1)
		inputs->total_bytes = inputs->current.info->input_bytes;
	return 0;
}

void inputs_close_current(struct inputs *inputs)
{
	if (!inputs->reader)
		return;
	inputs->closed_bytes += inputs->current.info->input_bytes;
	data_reader_close(inputs->reader);
	inputs->reader = NULL;
	inputs->current.info = NULL;
}

const char *inputs_current_path(const struct inputs *inputs)
{
	return inputs->paths[inputs->current.number - 1];
}

uint64_t inputs_bytes_read(const struct inputs *inputs)
{
	return inputs->closed_bytes + data_reader_position(inputs->reader);
}

const char *inputs_name_of(const char *path)
{
	return is_standard_input(path) ? "standard input" : path;
}
