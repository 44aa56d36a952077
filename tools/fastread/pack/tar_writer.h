/*
 * tar_writer.h - writes the members of a pack, with libarchive. A failure sticks, and later calls do nothing.
 */
#ifndef FASTREAD_PACK_TAR_WRITER_H
#define FASTREAD_PACK_TAR_WRITER_H

#include "fastread/files/output_file.h"
#include "io/read/extent.h"

#include <time.h>

struct tar_writer {
	struct output_file output;
	struct archive *archive;
	uint32_t members;
	struct error failure; /* its code is 0 if there is none */
};

struct tar_file {
	const char *path;   /* within the pack */
	const char *source; /* for messages */
	struct extent extent;
	const struct timespec *changed; /* NULL for now */
	const uint64_t *checksum;	/* that it was given in another pack, or NULL */
};

/* The pack is compressed if the path ends in .gz, .tgz, .zst or .xz. Whatever happens, tar_writer_close() must follow.
 */
void tar_writer_open(struct tar_writer *writer, const char *path);

void tar_writer_add_file(struct tar_writer *writer, const struct tar_file *file);
void tar_writer_add_bytes(struct tar_writer *writer, const char *path, const void *bytes, size_t size);
void tar_writer_add_link(struct tar_writer *writer, const char *path, const char *target);

/* Writes the end, and waits until all is on the disk. output_file_finish() then gives the pack its name. */
void tar_writer_end(struct tar_writer *writer);

/* Removes the file if it was not finished. */
void tar_writer_close(struct tar_writer *writer);

#endif
