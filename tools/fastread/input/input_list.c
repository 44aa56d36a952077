#include "fastread/input/input_list.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

void input_list_free(struct input_list *sources)
{
	for (size_t i = 0; i < input_list_count(sources); i++) {
		if (input_list_at(sources, i)->is_held)
			file_close(&input_list_at(sources, i)->fd);
	}
	buf_free(&sources->list);
	dictionary_free(&sources->names);
}

void input_list_insert(struct input_list *sources, size_t index, const struct input_source *source)
{
	const size_t later = input_list_count(sources) - index;

	if (!buf_extend(&sources->list, sizeof(*source)))
		return;
	memmove(input_list_at(sources, index + 1), input_list_at(sources, index), later * sizeof(*source));
	*input_list_at(sources, index) = *source;
}

void input_list_drop_skipped(struct input_list *sources, size_t first)
{
	size_t count = first;

	for (size_t i = first; i < input_list_count(sources); i++) {
		struct input_source *source = input_list_at(sources, i);

		if (!source->is_skipped)
			*input_list_at(sources, count++) = *source;
		else if (source->is_held)
			file_close(&source->fd);
	}
	buf_truncate(&sources->list, count * sizeof(struct input_source));
}

/* Returns as outline_of_extent() does. */
static int probe_header(struct input_source *source)
{
	if (source->member)
		return source->member->is_directory ? 0 : outline_of_extent(source->member->extent, &source->outline);
	if (S_ISDIR(source->mode))
		return 0;

	int fd = open(source->path, O_RDONLY | O_CLOEXEC);
	const int rc = fd < 0 ? -errno : outline_of_file(fd, &source->outline);

	file_close(&fd);
	return rc;
}

void input_source_probe(struct input_source *source, bool finds_end)
{
	struct data_reader *reader;
	struct error unused;

	if (source->is_probed ||
	    (!source->member && (strcmp(source->path, "-") == 0 || !(S_ISREG(source->mode) || S_ISDIR(source->mode)))))
		return;
	source->is_probed = true;
	if (probe_header(source) != 0 ||
	    (source->member ? data_reader_open_member(&reader, source->pack, source->member, &unused)
			    : data_reader_open(&reader, source->path, &unused)) < 0)
		return;
	outline_of_reader(reader, finds_end, &source->outline);
	data_reader_close(reader);
	source->is_probed = finds_end || source->outline.last_ns || source->outline.is_empty;
}

static int by_place_in_run(const void *left, const void *right)
{
	const struct input_source *a = *(struct input_source *const *)left, *b = *(struct input_source *const *)right;

	if (a->outline.run_id != b->outline.run_id)
		return compare_numbers(a->outline.run_id, b->outline.run_id);
	if (a->outline.first_file != b->outline.first_file)
		return compare_numbers(a->outline.first_file, b->outline.first_file);
	return (a > b) - (a < b);
}

static uint64_t start_of(const struct input_source *source)
{
	const struct outline *outline = &source->outline;

	if (!outline->clock.has_dates)
		return source->changed_ns;
	return outline->first_ns ? outline->first_ns : outline->clock.opened_ns;
}

struct input_source **input_list_link_runs(struct input_list *sources, size_t first)
{
	const size_t count = input_list_count(sources) - first;
	struct input_source **sorted = calloc(count + 1, sizeof(struct input_source *));

	if (!sorted)
		return NULL;
	for (size_t i = 0; i < count; i++)
		sorted[i] = input_list_at(sources, first + i);
	qsort(sorted, count, sizeof(struct input_source *), by_place_in_run);
	for (size_t i = 0; i < count; i++) {
		struct input_source *source = sorted[i];
		struct input_source *before =
			i && source->outline.run_id && sorted[i - 1]->outline.run_id == source->outline.run_id
				? sorted[i - 1]
				: NULL;

		source->order_ns = max_u64(start_of(source), before ? before->order_ns : 0);
		source->next = NULL;
		source->previous =
			before && before->outline.last_file + 1 == source->outline.first_file ? before : NULL;
		if (source->previous)
			source->previous->next = source;
	}
	return sorted;
}
