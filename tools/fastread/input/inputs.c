#include "fastread/input/inputs.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct input_path {
	const char *path;
	struct stat status;
	bool is_pack;
	struct pack pack;
};

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

static const char *name_of(const char *path)
{
	return is_standard_input(path) ? "standard input" : path;
}

static int look_at_input(const char *path, struct stat *status, struct error *err)
{
	if (is_standard_input(path) && isatty(STDIN_FILENO))
		return error_set(err, -ENOTTY, "standard input is a terminal; pipe a recording in, or name a file");
	if ((is_standard_input(path) ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0)
		return 0;
	return error_set(err, -errno, "cannot open %s: %s; name a recording with -i", path, strerror(errno));
}

/* Even if it fails, input_close() must follow. */
static int open_path(const char *path, struct input *input)
{
	*input = (struct input){ 0 };

	const int fd = is_standard_input(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : input_open(input, fd, !is_standard_input(path));
}

/* A damaged binary does not cut short the recording that is being read. */
static void on_pack_error(void *context, const struct error *err)
{
	struct failures *failures = context;
	const bool in_current_input = failures->in_current_input;

	failures_add(failures, err);
	failures->in_current_input = in_current_input;
}

/* Each pack stays open, and a day's may be more than the usual limit of 1,024. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void read_pack(struct inputs *inputs, struct input_path *path, struct input *input)
{
	struct pack *pack = &path->pack;

	if (!inputs->first_pack)
		allow_all_descriptors();
	*pack = (struct pack){
		.name = name_of(path->path), .fd = -1, .on_error = on_pack_error, .context = inputs->failures
	};
	path->is_pack = true;
	*(inputs->last_pack ? &inputs->last_pack->next : &inputs->first_pack) = pack;
	inputs->last_pack = pack;
	tar_read(pack, input, inputs->config.pack_use);
	inputs->count = inputs->count - 1 + pack_recording_count(pack);
}

/* A file that cannot be opened is reported in its turn. */
static void look_for_pack(struct inputs *inputs, struct input_path *path)
{
	struct input input;

	if (open_path(path->path, &input) == 0 && tar_is_at(&input))
		read_pack(inputs, path, &input);
	input_close(&input);
}

static uint64_t bytes_of(const struct input_path *path)
{
	uint64_t bytes = path->is_pack ? 0 : (uint64_t)path->status.st_size;

	for (size_t i = 0; i < pack_recording_count(&path->pack); i++)
		bytes += pack_recording(&path->pack, i)->extent.size;
	return bytes;
}

int inputs_init(struct inputs *inputs, const struct inputs_config *config, struct failures *failures, struct error *err)
{
	bool size_is_known = true;

	*inputs = (struct inputs){ .count = config->path_count,
				   .file.fd = -1,
				   .config = *config,
				   .failures = failures,
				   .paths = calloc(config->path_count, sizeof(struct input_path)) };
	if (!inputs->paths)
		return error_no_memory(err);
	for (size_t i = 0; i < config->path_count; i++) {
		const int rc = look_at_input(config->paths[i], &inputs->paths[i].status, err);

		if (rc < 0)
			return rc;
		inputs->paths[i].path = config->paths[i];
	}
	for (struct input_path *path = inputs->paths; path < inputs->paths + config->path_count; path++) {
		if (S_ISREG(path->status.st_mode))
			look_for_pack(inputs, path);
		size_is_known &= S_ISREG(path->status.st_mode);
		inputs->total_bytes += bytes_of(path);
	}
	if (!size_is_known)
		inputs->total_bytes = 0;
	return 0;
}

void inputs_free(struct inputs *inputs)
{
	inputs_close_current(inputs);
	for (struct pack *pack = inputs->first_pack; pack; pack = pack->next)
		pack_free(pack);
	free(inputs->paths);
}

static int open_member(struct inputs *inputs, const struct pack *pack, struct error *err)
{
	struct recording *current = &inputs->current;
	const size_t index = inputs->next_member++;

	if (inputs->next_member >= pack_recording_count(pack)) {
		inputs->next_path++;
		inputs->next_member = 0;
	}
	if (index >= pack_recording_count(pack))
		return 0;
	current->pack = pack;
	current->first_pack = inputs->first_pack;
	current->member = pack_recording(pack, index);
	current->name = current->member->label;
	current->path = NULL;
	return data_reader_open_member(&inputs->reader, pack, current->member, err);
}

static int keep_file(struct inputs *inputs, struct input *input, struct error *err)
{
	const bool is_pipe = !input->seekable;
	const int rc = is_pipe ? input_make_seekable(input) : 0;

	if (rc < 0)
		return error_set(err, rc, "cannot copy %s to a temporary file: %s; set TMPDIR, or name the file itself",
				 inputs->current.name, strerror(-rc));
	inputs->file = (struct extent){ fcntl(input->fd, F_DUPFD_CLOEXEC, 0), input->base, 0 };
	if (inputs->file.fd < 0 || fstat(inputs->file.fd, &inputs->file_status) < 0)
		return error_set(err, -errno, "cannot open %s: %s", inputs->current.name, strerror(errno));
	inputs->file.size = sub_or_zero((uint64_t)inputs->file_status.st_size, input->base);
	inputs->is_nameless |= is_pipe;
	if (is_pipe) {
		snprintf(inputs->file_path, sizeof(inputs->file_path), "/proc/self/fd/%d", inputs->file.fd);
		inputs->current.path = inputs->file_path;
	}
	return 0;
}

/* Returns 1 if it turns out to be a pack. */
static int open_file(struct inputs *inputs, struct input_path *path, struct error *err)
{
	const char *name = inputs->current.name;
	struct input input;
	int rc = open_path(path->path, &input);

	if (rc < 0) {
		data_reader_explain(err, rc, name);
	} else if (!input.seekable && tar_is_at(&input)) {
		read_pack(inputs, path, &input);
		rc = 1;
	} else {
		rc = inputs->config.keeps_files ? keep_file(inputs, &input, err) : 0;
		if (rc == 0)
			rc = data_reader_open_input(&inputs->reader, &input, name, err);
	}
	input_close(&input);
	return rc;
}

int inputs_open_next(struct inputs *inputs, struct error *err)
{
	struct input_path *path = &inputs->paths[inputs->next_path];
	int rc = 0;

	inputs->is_nameless = is_standard_input(path->path);
	inputs->current = (struct recording){ .name = name_of(path->path),
					      .number = inputs->current.number + 1,
					      .path = inputs->is_nameless ? STANDARD_INPUT_PATH : path->path };
	if (S_ISDIR(path->status.st_mode) && !inputs->is_nameless)
		rc = data_reader_open(&inputs->reader, path->path, err);
	else if (!path->is_pack)
		rc = open_file(inputs, path, err);
	if (path->is_pack)
		rc = open_member(inputs, &path->pack, err);
	else
		inputs->next_path++;
	if (!inputs->reader) {
		file_close(&inputs->file.fd);
		return rc;
	}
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
	file_close(&inputs->file.fd);
	inputs->reader = NULL;
	inputs->current.info = NULL;
}

uint64_t inputs_bytes_read(const struct inputs *inputs)
{
	return inputs->closed_bytes + data_reader_position(inputs->reader);
}
