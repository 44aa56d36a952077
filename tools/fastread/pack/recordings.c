#include "fastread/pack/recordings.h"

#include "base/system/file.h"
#include "io/read/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#define NAME_OF_NAMELESS "perf.data"
#define SUFFIX_BYTES 11

static void own_name_of(const struct inputs *inputs, char name[static NAME_MAX + 1])
{
	const struct recording *recording = &inputs->current;
	const char *path = recording->member ? recording->member->path : inputs->is_nameless ? "" : recording->path;
	size_t end = strlen(path);

	while (end && path[end - 1] == '/')
		end--;

	const char *slash = memrchr(path, '/', end), *start = slash ? slash + 1 : path;
	snprintf(name, NAME_MAX + 1, "%.*s", (int)(path + end - start), start);
	if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		snprintf(name, NAME_MAX + 1, NAME_OF_NAMELESS);
}

/* An entry's `samples` counts how often its name was wanted. NULL if out of memory. */
static const char *take_name(struct dictionary *names, const char *own)
{
	struct dictionary_entry *first = dictionary_add(names, own, strlen(own)), *entry = first;
	char name[NAME_MAX + 1];

	if (first && !first->samples && (strcmp(own, PACK_STORE) == 0 || strcmp(own, PACK_PERF_MAPS) == 0))
		first->samples = 1;
	while (entry && entry->samples) {
		snprintf(name, sizeof(name), "%.*s-%" PRIu32, NAME_MAX - SUFFIX_BYTES, own, (uint32_t)++first->samples);
		entry = dictionary_add(names, name, strlen(name));
	}
	if (entry)
		entry->samples = 1;
	return entry ? entry->key : NULL;
}

/* It keeps its checksum, so that damage stays known. */
static void add_member(struct tar_writer *writer, const char *path, const struct pack_member *member)
{
	if (member && !member->is_directory)
		tar_writer_add_file(writer, &(struct tar_file){ path, member->label, member->extent, &member->changed,
								member->has_checksum ? &member->checksum : NULL });
}

/* Symbols were gathered for what it held at `before`. */
static void add_file(struct tar_writer *writer, const char *path, const char *source, struct extent extent,
		     const struct stat *before)
{
	struct stat now;

	tar_writer_add_file(writer, &(struct tar_file){ path, source, extent, &before->st_mtim, NULL });
	if (fstat(extent.fd, &now) == 0 &&
	    (now.st_size != before->st_size || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
	     now.st_mtim.tv_nsec != before->st_mtim.tv_nsec))
		error_set(&writer->failure, -EBUSY,
			  "%s is still being written; pack it once its recorder has finished it", source);
}

static void add_path(struct tar_writer *writer, const char *path, const char *source)
{
	int fd = open(source, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0)
		add_file(writer, path, source, (struct extent){ fd, 0, (uint64_t)status.st_size }, &status);
	else
		error_set(&writer->failure, -errno, "cannot open %s: %s", source, strerror(errno));
	file_close(&fd);
}

static void add_part(struct tar_writer *writer, const char *name, const struct recording *recording, const char *part)
{
	struct buf path = { 0 }, source = { 0 };

	buf_printf(&path, "%s/%s", name, part);
	buf_printf(&source, "%s/%s", recording->pack ? recording->member->path : recording->path, part);
	if (path.failed || source.failed)
		error_no_memory(&writer->failure);
	else if (recording->pack)
		add_member(writer, buf_text(&path), pack_find(recording->pack, buf_text(&source)));
	else
		add_path(writer, buf_text(&path), buf_text(&source));
	buf_free(&path);
	buf_free(&source);
}

static void add_directory(struct tar_writer *writer, const char *name, const struct recording *recording)
{
	struct buf listed = { 0 };
	uint64_t bytes = 0;
	char part[16];
	const int rc = recording->pack ? 0 : data_dir_list_parts(recording->path, &listed, &bytes);
	const struct buf *parts = recording->pack ? &recording->member->parts : &listed;

	if (rc < 0)
		error_set(&writer->failure, rc, "cannot open %s: %s", recording->name, strerror(-rc));
	add_part(writer, name, recording, "data");
	for (size_t at = 0; at < parts->size; at += sizeof(uint32_t)) {
		snprintf(part, sizeof(part), "data.%" PRIu32, load_u32(parts->data + at));
		add_part(writer, name, recording, part);
	}
	buf_free(&listed);
}

const char *recordings_add(struct tar_writer *writer, struct dictionary *names, const struct inputs *inputs)
{
	const struct recording *recording = &inputs->current;
	char own[NAME_MAX + 1];

	own_name_of(inputs, own);

	const char *name = take_name(names, own);
	if (!name)
		error_no_memory(&writer->failure);
	else if (recording->member ? recording->member->is_directory : inputs->file.fd < 0)
		add_directory(writer, name, recording);
	else if (recording->member)
		add_member(writer, name, recording->member);
	else
		add_file(writer, name, recording->name, inputs->file, &inputs->file_status);
	return name ? name : "";
}
