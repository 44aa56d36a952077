#include "fastread/input/copies.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define BLOCK_BYTES (64 * KIB)

void copies_free(struct copies *copies)
{
	dictionary_free(&copies->by_size);
	dictionary_free(&copies->by_content);
}

/* A directory of `perf record --threads` is known by its file named data. Negative for all but a regular file. */
static int open_contents(const char *path, uint64_t *size)
{
	const bool is_standard_input = strcmp(path, "-") == 0;
	struct buf name = { 0 };
	struct stat status;
	int fd = -1;

	buf_printf(&name, "%s%s", path, stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? "/data" : "");
	if ((is_standard_input ? fstat(STDIN_FILENO, &status) : stat(buf_text(&name), &status)) == 0 &&
	    S_ISREG(status.st_mode)) {
		fd = is_standard_input ? dup(STDIN_FILENO) : open(buf_text(&name), O_RDONLY | O_CLOEXEC);
		*size = (uint64_t)status.st_size;
	}
	buf_free(&name);
	return fd;
}

static bool hash_contents(const char *path, uint64_t *hash)
{
	uint8_t block[BLOCK_BYTES];
	uint64_t size;
	int fd = open_contents(path, &size);
	ssize_t got;

	*hash = 0;
	if (fd < 0)
		return false;
	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		*hash = XXH3_64bits_withSeed(block, (size_t)got, *hash);
	file_close(&fd);
	return got == 0;
}

/* Returns the earlier path with the same bytes, or NULL. */
static const char *add_contents(struct copies *copies, const char *path)
{
	uint64_t hash;
	struct entry *entry =
		hash_contents(path, &hash) ? dictionary_add(&copies->by_content, &hash, sizeof(hash)) : NULL;
	const char *original = entry ? entry->pointer : NULL;

	if (entry && !original)
		entry->pointer = (void *)path;
	return original;
}

int copies_add(struct copies *copies, const char *path, const char **original)
{
	const size_t known_sizes = copies->by_size.count;
	uint64_t size;
	int fd = open_contents(path, &size);

	*original = NULL;
	if (fd < 0)
		return 0;
	file_close(&fd);

	struct entry *same_size = dictionary_add(&copies->by_size, &size, sizeof(size));
	if (!same_size)
		return -ENOMEM;
	if (copies->by_size.count > known_sizes) {
		same_size->pointer = (void *)path;
		return 0;
	}
	if (same_size->pointer)
		add_contents(copies, same_size->pointer);
	same_size->pointer = NULL;
	*original = add_contents(copies, path);
	return copies->by_content.failed ? -ENOMEM : 0;
}
