#include "fastread/input/folder.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "io/read/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_HELD_FILES 64 /* a folder has one live file for each recorder */
#define DIRECTORY_HEADER "data"

struct listing {
	struct input_list *sources;
	const char *path;
	int fd;
	enum folder_use use;
	const struct notifier *notifier;
	struct buf scratch;
	size_t held_files;
	bool has_header, has_parts; /* of a recording that is a directory */
};

static bool is_stamped(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && strspn(dot + 1, "0123456789") == STAMP_DIGITS && !dot[1 + STAMP_DIGITS];
}

static const char *path_of(struct listing *listing, const char *name)
{
	const char *folder = listing->path;

	buf_truncate(&listing->scratch, 0);
	if (strcmp(folder, ".") != 0 || strcmp(name, "-") == 0)
		buf_printf(&listing->scratch, "%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
	buf_printf(&listing->scratch, "%s", name);
	return buf_text(&listing->scratch);
}

/* Reads the outline of a file, or of a directory's header. Returns as outline_of_extent() does. */
static int look_into(struct listing *listing, const char *name, struct input_source *source)
{
	const bool is_directory = S_ISDIR(source->mode);
	struct stat status;

	buf_truncate(&listing->scratch, 0);
	buf_printf(&listing->scratch, "%s%s", name, is_directory ? "/" DIRECTORY_HEADER : "");
	if (is_directory &&
	    (fstatat(listing->fd, buf_text(&listing->scratch), &status, 0) < 0 || !S_ISREG(status.st_mode)))
		return -EBADMSG;
	source->fd = openat(listing->fd, buf_text(&listing->scratch), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (source->fd < 0)
		return -errno;

	const int rc = outline_of_file(source->fd, &source->outline);
	source->is_held = source->outline.is_unfinished && !is_directory && !is_stamped(name) &&
			  listing->held_files++ < MAX_HELD_FILES;
	if (!source->is_held)
		file_close(&source->fd);
	return rc;
}

static void visit(void *context, const char *name)
{
	struct listing *listing = context;
	const bool is_expected = is_stamped(name) || strcmp(name, DEFAULT_INPUT) == 0;
	struct stat status;
	uint32_t number;

	if (*name == '.' || (listing->use == FOLDER_ROTATED && !is_expected) ||
	    fstatat(listing->fd, name, &status, 0) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return;

	struct input_source source = { .mode = status.st_mode,
				       .bytes = (uint64_t)status.st_size,
				       .is_found = true,
				       .changed_ns = ns_from_timespec(status.st_mtim) };
	const int rc = look_into(listing, name, &source);

	listing->has_header |= rc >= 0 && S_ISREG(status.st_mode) && strcmp(name, DIRECTORY_HEADER) == 0;
	listing->has_parts |= rc < 0 && data_dir_part_number(name, &number);
	if (rc == -ENOENT || (rc == -EBADMSG && (!is_stamped(name) || S_ISDIR(status.st_mode))))
		return;
	if (rc < 0 && !is_expected) {
		notify(listing->notifier, NOTE_WARNING, "cannot tell whether %s is a recording: %s; it is left out",
		       path_of(listing, name), strerror(-rc));
		return;
	}
	source.is_probed = rc != 0;
	source.name = source.path = dictionary_text(&listing->sources->names, path_of(listing, name));
	input_source_probe(&source, false);
	input_list_insert(listing->sources, input_list_count(listing->sources), &source);
}

/* What unpack made of a selection has no run id, and may be from an unpacked file that has one. */
enum generation {
	RECORDED,
	UNPACKED,
	SELECTED,
	GENERATION_COUNT
};

static enum generation generation_of(const struct outline *outline)
{
	return !outline->is_unpacked ? RECORDED : outline->run_id ? UNPACKED : SELECTED;
}

static int by_start(const void *left, const void *right)
{
	const struct input_source *a = left, *b = right;

	return compare_numbers(a->outline.first_ns, b->outline.first_ns);
}

/* Skips each file whose times overlap those of one of an earlier generation. It sorts the files. */
static void skip_repeats(struct input_source *sources, size_t count)
{
	/* For each generation, of the files that come before or after this one and that it could repeat. */
	uint64_t last_end_ns[GENERATION_COUNT] = { 0 }, next_start_ns[GENERATION_COUNT] = { 0 };

	qsort(sources, count, sizeof(*sources), by_start);
	for (size_t i = 0; i < count; i++) {
		const struct outline *outline = &sources[i].outline;
		const enum generation own = generation_of(outline);

		sources[i].is_skipped |= outline->last_ns && last_end_ns[own] && last_end_ns[own] >= outline->first_ns;
		for (size_t later = own + 1; outline->first_ns && later < GENERATION_COUNT; later++)
			last_end_ns[later] =
				max_u64(last_end_ns[later], outline->last_ns ? outline->last_ns : TIME_NEVER);
	}
	for (size_t i = count; i--;) {
		const struct outline *outline = &sources[i].outline;
		const enum generation own = generation_of(outline);

		sources[i].is_skipped |= next_start_ns[own] && next_start_ns[own] <= outline->last_ns;
		for (size_t later = own + 1; outline->first_ns && later < GENERATION_COUNT; later++)
			next_start_ns[later] = outline->first_ns;
	}
}

static int by_time(const void *left, const void *right)
{
	const struct input_source *a = left, *b = right;

	if (a->order_ns != b->order_ns)
		return compare_numbers(a->order_ns, b->order_ns);
	if (a->outline.first_file != b->outline.first_file)
		return compare_numbers(a->outline.first_file, b->outline.first_file);
	return strcmp(a->name, b->name);
}

static int settle(const struct listing *listing, size_t first, struct error *err)
{
	struct input_list *sources = listing->sources;
	const size_t found = input_list_count(sources) - first;
	const bool is_one = listing->has_header ? listing->has_parts || found <= 1 : listing->has_parts && !found;

	for (size_t i = first; i < input_list_count(sources); i++)
		input_list_at(sources, i)->is_skipped = is_one;
	if (found)
		skip_repeats(input_list_at(sources, first), found);
	input_list_drop_skipped(sources, first);
	if (is_one)
		input_list_insert(
			sources, first,
			&(struct input_source){ .name = listing->path, .path = listing->path, .mode = S_IFDIR });

	struct input_source **linked = input_list_link_runs(sources, first);
	const bool is_linked = linked;
	free(linked);
	if (!is_linked || sources->list.failed || sources->names.failed || listing->scratch.failed)
		return error_no_memory(err);
	if (input_list_count(sources) > first)
		qsort(input_list_at(sources, first), input_list_count(sources) - first, sizeof(struct input_source),
		      by_time);
	return 0;
}

int folder_add_sources(struct input_list *sources, const char *path, enum folder_use use,
		       const struct notifier *notifier, struct error *err)
{
	struct listing listing = { sources, path, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), use, notifier, { 0 }, 0,
				   false,   false };
	const size_t first = input_list_count(sources);
	int rc = listing.fd < 0 ? -errno : file_list(listing.fd, visit, &listing);

	rc = rc < 0 ? data_reader_explain(err, rc, path) : settle(&listing, first, err);
	file_close(&listing.fd);
	buf_free(&listing.scratch);
	return rc;
}
