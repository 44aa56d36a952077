/*
 * Any bytes as a pack, from a file and from a pipe. The members that it yields have safe names and bytes that can be
 * read, and where neither way finds a fault, they are the same. The seeds hold made-up recordings.
 */
#include "base/system/file.h"
#include "fastread/pack/tar_reader.h"
#include "io/read/data_reader.h"
#include "support/made_up_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_BYTES 512
#define SUM_OFFSET 148
#define SUM_BYTES 8
#define MAGIC_OFFSET 257
#define MAX_BYTES (64 * KIB) /* what a pipe holds without a reader */
#define MAX_RECORDS 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t errors; /* of the pack that is being read */

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* Or else hardly a changed header would get past libarchive. */
static void mend_header_sums(uint8_t *tar, size_t size)
{
	for (size_t at = 0; at + BLOCK_BYTES <= size; at += BLOCK_BYTES) {
		uint8_t *header = tar + at;
		unsigned int sum = 0;

		if (memcmp(header + MAGIC_OFFSET, "ustar", 5) != 0)
			continue;
		memset(header + SUM_OFFSET, ' ', SUM_BYTES);
		for (size_t i = 0; i < BLOCK_BYTES; i++)
			sum += header[i];
		snprintf((char *)header + SUM_OFFSET, SUM_BYTES, "%06o", sum);
	}
}

static int filled_pipe(const uint8_t *bytes, size_t size)
{
	int ends[2];

	require(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETPIPE_SZ, (int)MAX_BYTES) >= 0);
	require(file_write_all(ends[1], bytes, size) == 0);
	close(ends[1]);
	return ends[0];
}

static void count_error(void *context, const struct error *err)
{
	(void)context;
	require(err->code < 0 && strstr(err->text, "input"));
	errors++;
}

static uint64_t checksum_of(const struct pack_member *member)
{
	uint64_t checksum = 0;

	require(member->is_directory || extent_read(member->extent, NULL, NULL, &checksum) == 0);
	return checksum;
}

static void check_member(const struct pack_member *member)
{
	char between_slashes[PACK_MAX_NAME_BYTES + 3];

	require(strlen(member->path) <= PACK_MAX_NAME_BYTES && member->path[0] != '/');
	snprintf(between_slashes, sizeof(between_slashes), "/%s/", member->path);
	require(!strstr(between_slashes, "/../"));
	checksum_of(member);
}

static void read_recording(const struct pack *pack, const struct pack_member *member)
{
	struct data_reader *reader;
	struct data_record record;
	struct error err;
	int rc = data_reader_open_member(&reader, pack, member, &err);

	if (rc == 0) {
		for (size_t i = 0; i < MAX_RECORDS && (rc = data_reader_next(reader, &record, &err)) > 0; i++)
			continue;
		data_reader_close(reader);
	}
	require(rc >= 0 || rc == -EBADMSG || (rc == -ENOENT && member->is_directory));
}

/* Closes the descriptor. Returns false if it is no pack, or a faulty one. */
static bool read_pack(struct pack *pack, int fd, enum pack_use use)
{
	struct dictionary_walk walk = { 0 };
	struct input input;

	*pack = (struct pack){ .name = "input", .fd = -1, .on_error = count_error };
	errors = 0;
	require(input_open(&input, fd, true) == 0);

	const bool is_tar = tar_is_at(&input);
	if (is_tar)
		tar_read(pack, &input, use);
	input_close(&input);
	require(!is_tar || errors || pack_recording_count(pack));
	for (const struct dictionary_entry *entry; (entry = dictionary_next(&pack->members, &walk));)
		check_member(entry->pointer);
	for (size_t i = 0; i < pack_recording_count(pack); i++)
		read_recording(pack, pack_recording(pack, i));
	return is_tar && !errors;
}

static void require_same_members(const struct pack *a, const struct pack *b)
{
	struct dictionary_walk walk = { 0 };

	require(a->members.count == b->members.count && pack_recording_count(a) == pack_recording_count(b));
	for (const struct dictionary_entry *entry; (entry = dictionary_next(&a->members, &walk));) {
		const struct pack_member *member = entry->pointer, *other = pack_find(b, member->path);

		require(other && other->extent.size == member->extent.size &&
			checksum_of(other) == checksum_of(member));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum pack_use uses[] = { PACK_USE_ALL, PACK_USE_RECORDINGS, PACK_USE_VERIFIED };
	static uint8_t tar[MAX_BYTES];
	const enum pack_use use = uses[size % ARRAY_SIZE(uses)];
	struct pack from_file, from_pipe;

	size = min_u64(size, sizeof(tar));
	memcpy(tar, data, size);
	mend_header_sums(tar, size);

	const bool is_file_sound = read_pack(&from_file, made_up_descriptor(tar, size), use);
	if (read_pack(&from_pipe, filled_pipe(tar, size), use) && is_file_sound)
		require_same_members(&from_file, &from_pipe);
	pack_free(&from_file);
	pack_free(&from_pipe);
	return 0;
}
