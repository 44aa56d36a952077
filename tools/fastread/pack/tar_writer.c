#include "fastread/pack/tar_writer.h"

#include "base/system/file.h"
#include "fastread/pack/tar_format.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#define WRITE_BYTES ((int)(256 * KIB))

static void fail_to_write(struct tar_writer *writer, int code, const char *cause)
{
	if (!writer->failure.code)
		error_set(&writer->failure, code, "cannot write %s: %s; give -o another place", writer->output.path,
			  cause ? cause : strerror(-code));
}

/* A warning is of a name that is not in the locale's encoding, and is written as it is. */
static void check(struct tar_writer *writer, int status)
{
	if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
		fail_to_write(writer, -EIO, archive_error_string(writer->archive));
}

static la_ssize_t write_output(struct archive *archive, void *context, const void *bytes, size_t size)
{
	struct tar_writer *writer = context;
	const int rc = writer->failure.code ? 0 : file_write_all(writer->output.fd, bytes, size);

	(void)archive;
	if (rc < 0)
		fail_to_write(writer, rc, NULL);
	return writer->failure.code ? -1 : (la_ssize_t)size;
}

static int filter_for(const char *path)
{
	static const struct {
		const char *suffix;
		int filter;
	} filters[] = { { ".gz", ARCHIVE_FILTER_GZIP },
			{ ".tgz", ARCHIVE_FILTER_GZIP },
			{ ".zst", ARCHIVE_FILTER_ZSTD },
			{ ".xz", ARCHIVE_FILTER_XZ } };
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(filters); i++) {
		if (strcmp(suffix, filters[i].suffix) == 0)
			return filters[i].filter;
	}
	return ARCHIVE_FILTER_NONE;
}

void tar_writer_open(struct tar_writer *writer, const char *path)
{
	*writer = (struct tar_writer){ 0 };
	if (output_file_open(&writer->output, path, "pack", &writer->failure) < 0)
		return;
	writer->archive = archive_write_new();
	if (!writer->archive) {
		error_no_memory(&writer->failure);
		return;
	}
	check(writer, archive_write_set_format_pax_restricted(writer->archive));
	/* GNU tar warns of libarchive's own form. */
	check(writer, archive_write_set_format_option(writer->archive, "pax", "xattrheader", "SCHILY"));
	check(writer, archive_write_add_filter(writer->archive, filter_for(path)));
	check(writer, archive_write_set_bytes_per_block(writer->archive, WRITE_BYTES));
	check(writer, archive_write_set_bytes_in_last_block(writer->archive, 1));
	if (!writer->failure.code)
		check(writer, archive_write_open(writer->archive, writer, NULL, write_output, NULL));
}

/* Of a link if there is a target. */
static void write_header(struct tar_writer *writer, const struct tar_file *file, uint64_t checksum, const char *target)
{
	const struct timespec changed = file->changed ? *file->changed : (struct timespec){ .tv_sec = time(NULL) };
	char digits[TAR_CHECKSUM_DIGITS + 1];

	if (!writer->failure.code && ++writer->members > PACK_MAX_MEMBERS)
		error_set(&writer->failure, -E2BIG,
			  "%s would have more than the limit of 1,048,576 members; pack fewer recordings at a time",
			  writer->output.path);
	if (writer->failure.code)
		return;

	struct archive_entry *entry = archive_entry_new();
	if (!entry) {
		error_no_memory(&writer->failure);
		return;
	}
	snprintf(digits, sizeof(digits), "%016" PRIx64, checksum);
	archive_entry_copy_pathname(entry, file->path);
	archive_entry_set_mode(entry, target ? AE_IFLNK | 0777 : AE_IFREG | 0600);
	archive_entry_set_mtime(entry, changed.tv_sec, changed.tv_nsec);
	archive_entry_set_size(entry, (la_int64_t)file->extent.size);
	if (target)
		archive_entry_copy_symlink(entry, target);
	else
		archive_entry_xattr_add_entry(entry, TAR_CHECKSUM_NAME, digits, TAR_CHECKSUM_DIGITS);
	check(writer, archive_write_header(writer->archive, entry));
	archive_entry_free(entry);
}

static int write_bytes(void *context, const void *bytes, size_t size)
{
	struct tar_writer *writer = context;

	if (!writer->failure.code && size && archive_write_data(writer->archive, bytes, size) != (la_ssize_t)size)
		check(writer, ARCHIVE_FAILED);
	return writer->failure.code;
}

/* The checksum precedes the bytes, so they are read twice. */
void tar_writer_add_file(struct tar_writer *writer, const struct tar_file *file)
{
	uint64_t before = 0, after = 0;
	int rc = writer->failure.code ? writer->failure.code : extent_read(file->extent, NULL, NULL, &before);

	if (rc == 0) {
		write_header(writer, file, file->checksum ? *file->checksum : before, NULL);
		rc = extent_read(file->extent, write_bytes, writer, &after);
	}
	if (writer->failure.code)
		return;
	if (rc == -ENODATA || (rc == 0 && before != after))
		error_set(&writer->failure, -ESTALE, "%s has changed while it was packed; try again", file->source);
	else if (rc < 0)
		error_set(&writer->failure, rc, "cannot read %s: %s", file->source, strerror(-rc));
}

void tar_writer_add_bytes(struct tar_writer *writer, const char *path, const void *bytes, size_t size)
{
	write_header(writer, &(struct tar_file){ .path = path, .extent.size = size }, XXH3_64bits(bytes, size), NULL);
	write_bytes(writer, bytes, size);
}

void tar_writer_add_link(struct tar_writer *writer, const char *path, const char *target)
{
	write_header(writer, &(struct tar_file){ .path = path }, 0, target);
}

void tar_writer_end(struct tar_writer *writer)
{
	tar_writer_add_bytes(writer, TAR_LAST_MEMBER, "", 0);
	if (!writer->failure.code)
		check(writer, archive_write_close(writer->archive));
	/* The recordings may be deleted as soon as it has its name. */
	if (!writer->failure.code && fdatasync(writer->output.fd) < 0 && errno != EINVAL)
		fail_to_write(writer, -errno, NULL);
}

void tar_writer_close(struct tar_writer *writer)
{
	/* So that libarchive writes no more. */
	if (!writer->failure.code)
		writer->failure.code = -ECANCELED;
	archive_write_free(writer->archive);
	output_file_close(&writer->output);
}
