#include "fastread/files/overwrite.h"

#include "base/system/file.h"
#include "fastread/input/folder.h"
#include "fastread/pack/tar_reader.h"
#include "io/read/data_dir.h"
#include "io/read/data_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether the path names what is, or would then be, one of the files of a recording that is a directory. */
static bool is_part_of(const char *path, const struct stat *directory)
{
	const char *name = file_name_of(path);
	char parent[PATH_MAX];
	struct stat status;
	uint32_t number;

	file_folder_of(path, parent);
	return (strcmp(name, "data") == 0 || data_dir_part_number(name, &number)) && stat(parent, &status) == 0 &&
	       is_same_file(&status, directory);
}

static bool may_have_signature(const char *path)
{
	char magic[8] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const bool is_read = fd >= 0 && read(fd, magic, sizeof(magic)) >= 0;

	file_close(&fd);
	return !is_read || memcmp(magic, "PERF", 4) == 0 || memcmp(magic + 4, "FREP", 4) == 0;
}

static bool is_found_in(const char *folder, const struct stat *file)
{
	struct input_list sources = { 0 };
	struct stat status;
	struct error err;
	bool is_found = folder_add_sources(&sources, folder, FOLDER_ALL, NULL, &err) == -ENOMEM;

	for (size_t i = 0; i < input_list_count(&sources) && !is_found; i++)
		is_found = stat(input_list_at(&sources, i)->path, &status) == 0 && is_same_file(&status, file);
	input_list_free(&sources);
	return is_found;
}

static int refuse_own_input(struct words inputs, const char *output_path, struct error *err)
{
	struct stat output, input;
	const bool exists = stat(output_path, &output) == 0;

	for (size_t i = 0; i < inputs.count; i++) {
		const char *path = inputs.list[i];

		if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input)) < 0)
			continue;
		if ((exists && is_same_file(&input, &output)) || is_part_of(output_path, &input) ||
		    (exists && S_ISDIR(input.st_mode) && may_have_signature(output_path) && is_found_in(path, &output)))
			return error_set(err, -EINVAL, "%s is also an input; give -o another name", output_path);
	}
	return 0;
}

/* Returns false unless the path names a regular file that unpack wrote. */
static bool read_unpacked_note(const char *path, struct file_note *out)
{
	struct data_reader *reader;
	struct stat status;
	struct error err;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || data_reader_open(&reader, path, &err) < 0)
		return false;
	*out = data_reader_info(reader)->note;
	data_reader_close(reader);
	return out->run_flags & RUN_UNPACKED;
}

/* Catches `unpack -o plain.*`, where the output is one more unpacked file, not an earlier join of the inputs. */
static bool is_like_the_inputs(const struct file_note *output, const struct read_options *options)
{
	struct file_note input;

	return read_unpacked_note(options->selection.inputs.list[0], &input) &&
	       (input.run_id != output->run_id ||
		(input.first_ns && (input.first_ns < output->first_ns || input.last_ns > output->last_ns)));
}

/* A rotated file that was damaged or compressed since has no signature, and a part of a directory never has. */
static bool is_named_as_a_recording(const char *path)
{
	const char *name = file_name_of(path);
	uint32_t number;

	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		if (strspn(dot + 1, "0123456789") >= STAMP_DIGITS)
			return true;
	}
	return data_dir_part_number(name, &number);
}

/* As when a page or a profile is named after the file that it is of. */
static bool is_named_as_a_view(const char *path)
{
	static const char *const endings[] = { ".html",	 ".htm",      ".svg",  ".pb",  ".pb.gz",
					       ".pprof", ".pprof.gz", ".prof", ".txt", ".script" };
	const size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (length > strlen(endings[i]) && strcasecmp(path + length - strlen(endings[i]), endings[i]) == 0)
			return true;
	}
	return false;
}

static bool is_recording(const struct read_options *options)
{
	struct file_note note;

	if (read_unpacked_note(options->output, &note))
		return options->command != COMMAND_UNPACK || is_like_the_inputs(&note, options);
	return may_have_signature(options->output) ||
	       (is_named_as_a_recording(options->output) && !is_named_as_a_view(options->output));
}

/* It may hold the only copy of its recordings. */
static bool may_be_pack(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct input input = { 0 };
	const bool is_pack = fd >= 0 && input_open(&input, fd, true) == 0 && tar_is_at(&input);

	input_close(&input);
	return is_pack;
}

/* The command line does not name the rotated files that are read by default. */
static int refuse_default_input(const struct read_options *options, struct error *err)
{
	static const char *here[] = { "." };

	if (!options->selection.is_default || !is_named_as_a_recording(options->output))
		return 0;
	return refuse_own_input((struct words){ here, ARRAY_SIZE(here) }, options->output, err);
}

int overwrite_check(const struct read_options *options, struct error *err)
{
	struct stat status;

	if (refuse_own_input(options->selection.inputs, options->output, err) < 0 ||
	    refuse_own_input(options->baseline.inputs, options->output, err) < 0)
		return err->code;
	if (lstat(options->output, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return refuse_default_input(options, err);

	const char *kind = is_recording(options) ? "recording" : may_be_pack(options->output) ? "archive" : NULL;
	if (!kind)
		return refuse_default_input(options, err);
	return error_set(err, -EEXIST, "-o would replace the %s %s; put a new name after -o, or remove that file first",
			 kind, options->output);
}
