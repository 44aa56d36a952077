#include "fastread/pack/tar_reader.h"

#include "base/system/file.h"
#include "fastread/pack/tar_format.h"
#include "io/read/data_dir.h"
#include "io/read/header.h"
#include "io/read/temporary.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_BYTES 512
#define MAGIC_OFFSET 257
#define MAX_ERRORS 20
#define MAX_RATIO 1000		    /* of a compressed pack's contents to its size, */
#define UNCOUNTED_BYTES (256 * MIB) /* beyond these */
#define OTHER_COPY "; use another copy if there is one"

struct tar_reader {
	struct pack *pack;
	struct input *input;
	enum pack_use use;
	struct archive *archive;
	bool is_in_place, has_checksums, has_last_member, has_stopped;
	uint64_t copied_bytes, next_header;
	uint32_t entries, errors;
};

bool tar_is_at(struct input *input)
{
	const struct window *window = &input->window;

	input->limit = BLOCK_BYTES;
	/* A live recording may have no more than its header to give yet. */
	const bool is_other = input_fill(input, 8) > 0 && !header_has_magic(window->at);
	const bool has_block = is_other && input_fill(input, BLOCK_BYTES) > 0;
	input->limit = INPUT_NO_LIMIT;
	return (has_block && memcmp(window->at + MAGIC_OFFSET, "ustar", 5) == 0) ||
	       (is_other && (memcmp(window->at, "\x1f\x8b\x08", 3) == 0 ||
			     memcmp(window->at, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(window->at, "\3757zXZ", 6) == 0));
}

PRINTF_LIKE(3, 4) static void report(struct tar_reader *reader, bool stops, const char *format, ...)
{
	struct error err = { .code = -EBADMSG };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err.text, sizeof(err.text), format, arguments);
	va_end(arguments);
	reader->pack->on_error(reader->pack->context, &err);
	reader->has_stopped |= stops;
	if (++reader->errors < MAX_ERRORS || reader->has_stopped)
		return;
	error_set(&err, -EBADMSG, "%s has too many faults, and the rest of it is not read", reader->pack->name);
	reader->pack->on_error(reader->pack->context, &err);
	reader->has_stopped = true;
}

static void report_no_memory(struct tar_reader *reader)
{
	struct error err;

	error_no_memory(&err);
	reader->pack->on_error(reader->pack->context, &err);
	reader->has_stopped = true;
}

static const char *cause_of(const struct tar_reader *reader)
{
	const char *text = archive_error_string(reader->archive);

	return text ? text : "it ends too soon";
}

static uint64_t position_of(const struct tar_reader *reader)
{
	return (uint64_t)archive_filter_bytes(reader->archive, 0);
}

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
	struct input *input = context;
	const int rc = input_fill(input, 1);
	const size_t size = window_size(&input->window);

	if (rc < 0) {
		archive_set_error(archive, -rc, "%s", strerror(-rc));
		return -1;
	}
	*bytes = input->window.at;
	input_use(input, size);
	return (la_ssize_t)size;
}

static la_int64_t skip_input(struct archive *archive, void *context, la_int64_t wanted)
{
	struct input *input = context;
	const uint64_t size = min_u64((uint64_t)wanted, sub_or_zero(input->size, input->offset));

	(void)archive;
	if (size)
		input_select(input, input->offset + size, INPUT_NO_LIMIT);
	return (la_int64_t)size;
}

static bool is_under(const char *path, const char *folder)
{
	return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

static bool is_recording(const char *path)
{
	return !is_under(path, PACK_STORE) && !is_under(path, PACK_PERF_MAPS);
}

/* No harm could come of one here, but a pack that has one should not be given to tar unawares. */
static bool leads_outside(const char *path)
{
	for (const char *part = path; (part = strstr(part, "..")); part++) {
		if ((part == path || part[-1] == '/') && (!part[2] || part[2] == '/'))
			return true;
	}
	return path[0] == '/';
}

/* Returns NULL, or why the entry is left out. */
static const char *fault_of(struct archive_entry *entry, const char *path)
{
	if (strlen(path) > PACK_MAX_NAME_BYTES)
		return "has a name of over 512 bytes";
	if (leads_outside(path))
		return "has a name that leads out of the pack";
	if (archive_entry_filetype(entry) == AE_IFDIR ||
	    (archive_entry_filetype(entry) == AE_IFLNK && is_under(path, PACK_STORE)))
		return NULL;
	if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
	    archive_entry_sparse_count(entry) || archive_entry_size(entry) < 0)
		return "is not a plain file";
	return NULL;
}

static void take_checksum(struct archive_entry *entry, struct pack_member *member)
{
	char digits[TAR_CHECKSUM_DIGITS + 1] = "";
	const char *name;
	const void *value;
	size_t size;

	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
		if (strcmp(name, TAR_CHECKSUM_NAME) != 0 || size != TAR_CHECKSUM_DIGITS)
			continue;
		memcpy(digits, value, size);
		member->checksum = strtoull(digits, NULL, 16);
		member->has_checksum = true;
	}
}

/* NULL if the entry is of no use. */
static struct pack_member *admit(struct tar_reader *reader, struct archive_entry *entry, const char *path)
{
	const char *fault = fault_of(entry, path);
	struct pack_member *member = NULL;
	int rc = 0;

	reader->has_last_member |= strcmp(path, TAR_LAST_MEMBER) == 0;
	if (!fault && archive_entry_filetype(entry) == AE_IFREG &&
	    (reader->use != PACK_USE_RECORDINGS || is_recording(path) || is_under(path, PACK_IDENTITIES)))
		rc = pack_add(reader->pack, path, &member);
	if (rc == -ENOMEM)
		report_no_memory(reader);
	else if (rc < 0 || fault)
		report(reader, false, "%s:%.*s %s, and is left out; fastread did not write this pack as it is",
		       reader->pack->name, PACK_MAX_NAME_BYTES, path, fault ? fault : "is there twice");
	if (rc < 0 || !member)
		return NULL;
	take_checksum(entry, member);
	member->changed = (struct timespec){ archive_entry_mtime(entry), archive_entry_mtime_nsec(entry) };
	reader->has_checksums |= member->has_checksum;
	return member;
}

static void check_ratio(struct tar_reader *reader)
{
	if (!reader->has_stopped && position_of(reader) > UNCOUNTED_BYTES + MAX_RATIO * reader->input->offset)
		report(reader, true,
		       "%s expands to more than the limit of 256 MiB and 1,000 times its size; "
		       "decompress it first if you trust it",
		       reader->pack->name);
}

static int copy_block(struct tar_reader *reader, struct pack_member *member, const void *bytes, size_t size)
{
	int rc = temporary_check_space(reader->pack->fd, size);

	if (rc == 0)
		rc = file_write_all(reader->pack->fd, bytes, size);
	if (rc == 0) {
		member->extent.size += size;
		reader->copied_bytes += size;
	}
	return rc;
}

/* Reads the entry's bytes even without a member, as libarchive would skip any number of them. */
static void copy_bytes(struct tar_reader *reader, const char *path, struct pack_member *member)
{
	const char *name = reader->pack->name;
	const void *bytes;
	la_int64_t offset;
	size_t size;

	if (member)
		member->extent = (struct extent){ reader->pack->fd, reader->copied_bytes, 0 };
	while (!reader->has_stopped) {
		const int status = archive_read_data_block(reader->archive, &bytes, &size, &offset);
		const int rc = status == ARCHIVE_OK && member ? copy_block(reader, member, bytes, size) : 0;

		if (status == ARCHIVE_EOF)
			return;
		if (status != ARCHIVE_OK)
			report(reader, true, "%s is cut short or damaged within %s: %s" OTHER_COPY, name, path,
			       cause_of(reader));
		else if (rc < 0)
			report(reader, true,
			       "cannot copy %s:%s to a temporary file: %s; set TMPDIR to a folder with room", name,
			       path, strerror(-rc));
		check_ratio(reader);
	}
}

static void find_bytes(struct tar_reader *reader, const char *path, uint64_t size, struct pack_member *member)
{
	const uint64_t offset = position_of(reader), left = sub_or_zero(reader->input->size, offset);

	if (member)
		member->extent = (struct extent){ reader->pack->fd, reader->input->base + offset, min_u64(size, left) };
	if (size > left)
		report(reader, true, "%s is cut short within %s; use a complete copy if there is one",
		       reader->pack->name, path);
}

/* A recording that is a directory, or NULL if that name is a file's. */
static struct pack_member *directory_of(struct tar_reader *reader, const char *path)
{
	struct pack_member *directory = NULL;
	char folder[PACK_MAX_NAME_BYTES + 1];

	snprintf(folder, sizeof(folder), "%.*s", (int)(file_name_of(path) - path - 1), path);

	const int rc = pack_add(reader->pack, folder, &directory);
	if (rc == -ENOMEM) {
		report_no_memory(reader);
	} else if (rc == 0) {
		directory->is_directory = true;
		buf_append(&reader->pack->recordings, &directory, sizeof(struct pack_member *));
	}
	return directory && directory->is_directory ? directory : NULL;
}

static void list_recording(struct tar_reader *reader, struct pack_member *member)
{
	const char *name = file_name_of(member->path);
	uint32_t number = 0;
	const bool is_part = data_dir_part_number(name, &number);
	struct pack_member *directory = name != member->path && (is_part || strcmp(name, "data") == 0)
						? directory_of(reader, member->path)
						: NULL;

	if (directory && is_part)
		buf_append_u32(&directory->parts, number);
	if (directory)
		directory->extent.size += member->extent.size;
	else
		buf_append(&reader->pack->recordings, &member, sizeof(struct pack_member *));
	if (reader->pack->recordings.failed || (directory && directory->parts.failed))
		report_no_memory(reader);
}

static void take_entry(struct tar_reader *reader, struct archive_entry *entry)
{
	const char *path = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
	const uint64_t size = (uint64_t)archive_entry_size(entry);

	reader->next_header = align_up(position_of(reader) + size, BLOCK_BYTES);
	while (strncmp(path, "./", 2) == 0)
		path += 2;

	struct pack_member *member = admit(reader, entry, path);
	if (!reader->is_in_place)
		copy_bytes(reader, path, member);
	else if (!archive_entry_sparse_count(entry))
		find_bytes(reader, path, size, member);
	if (!member)
		return;
	/* The start of a recording is of use, and that of a binary is not. */
	if (member->extent.size != size) {
		member->has_checksum = false;
		member->has_failed = true;
		if (!reader->has_stopped)
			report(reader, false, "%s is damaged: its header gives it two sizes" OTHER_COPY, member->label);
	}
	if (is_recording(path))
		list_recording(reader, member);
	if (reader->use == PACK_USE_VERIFIED)
		pack_verify(reader->pack, member);
}

static void read_entries(struct tar_reader *reader)
{
	const char *name = reader->pack->name;
	struct archive_entry *entry;

	for (bool is_lost = false; !reader->has_stopped; check_ratio(reader)) {
		const int status = archive_read_next_header(reader->archive, &entry);

		if (status == ARCHIVE_EOF)
			break;
		/* A warning is of a name that is not in the locale's encoding. After a retry, it looks for a header. */
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN && (!is_lost || status != ARCHIVE_RETRY))
			report(reader, status != ARCHIVE_RETRY,
			       "%s is cut short or damaged at offset %" PRIu64 ": %s" OTHER_COPY, name,
			       reader->next_header, cause_of(reader));
		is_lost = status != ARCHIVE_OK && status != ARCHIVE_WARN;
		if (!is_lost && ++reader->entries > PACK_MAX_MEMBERS)
			report(reader, true, "%s has more than the limit of 1,048,576 members; make smaller packs",
			       name);
		else if (!is_lost)
			take_entry(reader, entry);
	}
	if (!reader->has_stopped && reader->has_checksums && !reader->has_last_member)
		report(reader, true, "%s is cut short or damaged: its last members are missing" OTHER_COPY, name);
}

static bool open_archive(struct tar_reader *reader)
{
	struct archive *archive = reader->archive;
	struct pack *pack = reader->pack;

	archive_read_support_format_tar(archive);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_xz(archive);
	if (archive_read_open2(archive, reader->input, NULL, read_input, skip_input, NULL) != ARCHIVE_OK) {
		report(reader, true,
		       "%s is not a recording, and cannot be read as a pack: %s; "
		       "if it is a compressed recording, decompress it first",
		       pack->name, cause_of(reader));
		return false;
	}
	reader->is_in_place = reader->input->seekable && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE;
	pack->fd = reader->is_in_place ? fcntl(reader->input->fd, F_DUPFD_CLOEXEC, 0) : temporary_create();
	if (pack->fd < 0 && reader->is_in_place)
		report(reader, true, "cannot keep %s open: %s; raise `ulimit -n`", pack->name, strerror(errno));
	else if (pack->fd < 0)
		report(reader, true, "cannot copy %s to a temporary file: %s; set TMPDIR to a folder with room",
		       pack->name, strerror(-pack->fd));
	return pack->fd >= 0;
}

void tar_read(struct pack *pack, struct input *input, enum pack_use use)
{
	struct tar_reader reader = { .pack = pack, .input = input, .use = use, .archive = archive_read_new() };

	if (!reader.archive)
		report_no_memory(&reader);
	else if (open_archive(&reader))
		read_entries(&reader);
	if (!reader.errors && !reader.has_stopped && !pack_recording_count(pack))
		report(&reader, true, "%s has no recordings in it; name a file that `fastread pack` wrote", pack->name);
	archive_read_free(reader.archive);
}
