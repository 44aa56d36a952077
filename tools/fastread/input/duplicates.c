#include "fastread/input/duplicates.h"

#include "base/system/file.h"
#include "fastread/input/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void duplicates_free(struct duplicates *duplicates)
{
	dictionary_free_with_values(&duplicates->by_size, free);
	dictionary_free(&duplicates->by_content);
}

static bool open_member(const struct pack *pack, const char *path, struct extent *out)
{
	const struct pack_member *member = pack_find(pack, path);

	if (!member)
		return false;
	*out = member->extent;
	out->fd = dup(out->fd);
	return out->fd >= 0;
}

static bool open_regular_file(const char *path, struct extent *out)
{
	const bool is_standard_input = strcmp(path, STANDARD_INPUT_PATH) == 0;
	struct stat status;

	if ((is_standard_input ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0 || !S_ISREG(status.st_mode))
		return false;
	*out = (struct extent){ is_standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC), 0,
				(uint64_t)status.st_size };
	return out->fd >= 0;
}

/* A directory of `perf record --threads` is known by its file named data. Fails for a pipe. */
static bool open_contents(const struct recording *recording, struct extent *out)
{
	const char *path = recording->pack ? recording->member->path : recording->path;
	struct buf name = { 0 };
	struct stat status;
	const bool is_directory =
		recording->pack ? recording->member->is_directory : stat(path, &status) == 0 && S_ISDIR(status.st_mode);

	buf_printf(&name, "%s%s", path, is_directory ? "/data" : "");

	const bool is_open = recording->pack ? open_member(recording->pack, buf_text(&name), out)
					     : open_regular_file(buf_text(&name), out);
	buf_free(&name);
	return is_open;
}

/* Returns the name of the earlier input with the same bytes, or NULL. */
static const char *add_contents(struct duplicates *duplicates, const struct recording *recording)
{
	struct extent contents;
	uint64_t hash;

	if (!open_contents(recording, &contents))
		return NULL;

	struct dictionary_entry *entry = extent_read(contents, NULL, NULL, &hash) == 0
						 ? dictionary_add(&duplicates->by_content, &hash, sizeof(hash))
						 : NULL;
	const char *original = entry ? entry->pointer : NULL;
	if (entry && !original)
		entry->pointer = (void *)recording->name;
	file_close(&contents.fd);
	return original;
}

int duplicates_add(struct duplicates *duplicates, const struct recording *recording, bool is_fleeting,
		   const char **original)
{
	const size_t known_sizes = duplicates->by_size.count;
	struct extent contents;

	*original = NULL;
	if (!open_contents(recording, &contents))
		return 0;
	file_close(&contents.fd);

	struct dictionary_entry *same_size =
		dictionary_add(&duplicates->by_size, &contents.size, sizeof(contents.size));
	if (!same_size)
		return -ENOMEM;
	if (duplicates->by_size.count > known_sizes && !is_fleeting) {
		same_size->pointer = malloc(sizeof(*recording));
		if (!same_size->pointer)
			return -ENOMEM;
		memcpy(same_size->pointer, recording, sizeof(*recording));
		return 0;
	}
	if (same_size->pointer)
		add_contents(duplicates, same_size->pointer);
	free(same_size->pointer);
	same_size->pointer = NULL;
	*original = add_contents(duplicates, recording);
	return duplicates->by_content.failed ? -ENOMEM : 0;
}
