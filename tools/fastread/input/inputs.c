#include "fastread/input/inputs.h"

#include "base/system/file.h"
#include "fastread/input/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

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
static int open_source(const struct input_source *source, struct input *input)
{
	*input = (struct input){ 0 };
	if (is_standard_input(source->path))
		return input_open(input, STDIN_FILENO, false);

	const int fd = source->is_held ? source->fd : open(source->path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : input_open(input, fd, true);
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

/* Its recordings go to that place in the list. Returns 0 or -ENOMEM. */
static int read_pack(struct inputs *inputs, const char *name, struct input *input, size_t index, struct error *err)
{
	struct pack *pack = malloc(sizeof(*pack));

	if (!pack)
		return error_no_memory(err);
	if (!inputs->first_pack)
		allow_all_descriptors();
	*pack = (struct pack){ .name = name, .fd = -1, .on_error = on_pack_error, .context = inputs->failures };
	*(inputs->last_pack ? &inputs->last_pack->next : &inputs->first_pack) = pack;
	inputs->last_pack = pack;
	tar_read(pack, input, inputs->config.pack_use);
	for (size_t i = 0; i < pack_recording_count(pack) && !inputs->sources.list.failed; i++) {
		struct pack_member *member = pack_recording(pack, i);

		input_list_insert(&inputs->sources, index + i,
				  &(struct input_source){ .name = member->label,
							  .pack = pack,
							  .member = member,
							  .mode = S_IFREG,
							  .bytes = member->extent.size });
	}
	return inputs->sources.list.failed ? error_no_memory(err) : 0;
}

/* A file that cannot be opened is reported in its turn. */
static int add_file(struct inputs *inputs, const char *path, const struct stat *status, struct error *err)
{
	const struct input_source source = {
		.name = name_of(path), .path = path, .mode = status->st_mode, .bytes = (uint64_t)status->st_size
	};
	const size_t end = input_list_count(&inputs->sources);
	struct input input = { 0 };
	int rc = 0;

	if (S_ISREG(source.mode) && open_source(&source, &input) == 0 && tar_is_at(&input))
		rc = read_pack(inputs, source.name, &input, end, err);
	else
		input_list_insert(&inputs->sources, end, &source);
	input_close(&input);
	return inputs->sources.list.failed ? error_no_memory(err) : rc;
}

/* Returns 1, or 0 if it has no recordings, or a negative errno. */
static int add_folder(struct inputs *inputs, const char *path, enum folder_use use, struct error *err)
{
	const struct notifier notifier = printer_notifier(inputs->failures->printer);
	const size_t known = input_list_count(&inputs->sources);
	const int rc = folder_add_sources(&inputs->sources, path, use, &notifier, err);

	return rc < 0 ? rc : input_list_count(&inputs->sources) > known;
}

static int add_path(struct inputs *inputs, const char *path, struct error *err)
{
	struct stat status = { 0 };
	int rc = look_at_input(path, &status, err);

	if (rc < 0)
		return rc;
	if (!S_ISDIR(status.st_mode) || is_standard_input(path))
		return add_file(inputs, path, &status, err);
	rc = add_folder(inputs, path, FOLDER_ALL, err);
	if (rc == 0)
		return error_set(
			err, -ENOENT,
			"there is no recording in %s; name the folder that the recorder wrote to, or a pack itself",
			path);
	return rc < 0 ? rc : 0;
}

/* Whether the default input is missing, or is only the newest of the files that the user means. */
static bool means_rotated_files(const struct inputs *inputs)
{
	struct stat status;

	if (stat(DEFAULT_INPUT, &status) < 0)
		return errno == ENOENT;

	struct input_source live = { .path = DEFAULT_INPUT, .mode = status.st_mode };
	if (inputs->config.looks_back)
		input_source_probe(&live, false);
	return live.outline.is_unfinished;
}

static void measure(struct inputs *inputs)
{
	bool size_is_known = true;

	inputs->count = input_list_count(&inputs->sources);
	inputs->total_bytes = 0;
	for (size_t i = 0; i < inputs->count; i++) {
		size_is_known &= S_ISREG(input_list_at(&inputs->sources, i)->mode);
		inputs->total_bytes += input_list_at(&inputs->sources, i)->bytes;
	}
	if (!size_is_known)
		inputs->total_bytes = 0;
}

int inputs_init(struct inputs *inputs, const struct inputs_config *config, struct failures *failures, struct error *err)
{
	const struct words *paths = &config->selection->inputs;
	struct stat status;
	int rc = 0;

	*inputs = (struct inputs){ .file.fd = -1, .config = *config, .failures = failures };
	if (config->selection->is_default && means_rotated_files(inputs))
		rc = add_folder(inputs, ".", FOLDER_ROTATED, err);
	/* A name that is wrong is reported before any pack is copied. */
	for (size_t i = 0; rc == 0 && i < paths->count; i++)
		rc = look_at_input(paths->list[i], &status, err);
	for (size_t i = 0; rc == 0 && i < paths->count; i++)
		rc = add_path(inputs, paths->list[i], err);
	measure(inputs);
	return rc < 0 ? rc : 0;
}

void inputs_free(struct inputs *inputs)
{
	inputs_close_current(inputs);
	for (struct pack *pack = inputs->first_pack, *next; pack; pack = next) {
		next = pack->next;
		pack_free(pack);
		free(pack);
	}
	input_list_free(&inputs->sources);
}

void inputs_drop_skipped(struct inputs *inputs)
{
	input_list_drop_skipped(&inputs->sources, inputs->next);
	measure(inputs);
}

static int open_member(struct inputs *inputs, struct error *err)
{
	struct recording *current = &inputs->current;

	current->pack = inputs->source.pack;
	current->first_pack = inputs->first_pack;
	current->member = inputs->source.member;
	return data_reader_open_member(&inputs->reader, current->pack, current->member, err);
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

static int open_piped_pack(struct inputs *inputs, struct input *input, struct error *err)
{
	input_list_at(&inputs->sources, --inputs->next)->is_skipped = true;
	input_list_drop_skipped(&inputs->sources, inputs->next);

	const int rc = read_pack(inputs, inputs->source.name, input, inputs->next, err);
	measure(inputs);
	return rc;
}

static int open_file(struct inputs *inputs, struct error *err)
{
	const char *name = inputs->current.name;
	struct input input;
	int rc = open_source(&inputs->source, &input);

	if (rc == -ENOENT && inputs->source.is_found) {
		printer_warn(inputs->failures->printer, "%s was deleted before it could be read", name);
		rc = 0;
	} else if (rc < 0) {
		data_reader_explain(err, rc, name);
	} else if (!input.seekable && tar_is_at(&input)) {
		rc = open_piped_pack(inputs, &input, err);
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
	struct input_source *listed = input_list_at(&inputs->sources, inputs->next++);
	const struct input_source *source = &inputs->source;
	int rc;

	inputs->source = *listed;
	listed->is_held = false; /* open_source() takes the descriptor over */
	inputs->is_nameless = !source->member && is_standard_input(source->path);
	inputs->current = (struct recording){ .name = source->name,
					      .number = inputs->current.number + 1,
					      .path = inputs->is_nameless ? STANDARD_INPUT_PATH : source->path };
	if (source->member)
		rc = open_member(inputs, err);
	else if (S_ISDIR(source->mode) && !inputs->is_nameless)
		rc = data_reader_open(&inputs->reader, source->path, err);
	else
		rc = open_file(inputs, err);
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
