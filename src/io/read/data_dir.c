#include "io/read/data_dir.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define PREFIX "data."

bool data_dir_part_number(const char *name, uint32_t *out)
{
	char proper[sizeof(PREFIX) + 10];

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	*out = (uint32_t)strtoul(name + strlen(PREFIX), NULL, 10);
	snprintf(proper, sizeof(proper), PREFIX "%" PRIu32, *out);
	return strcmp(name, proper) == 0;
}

static int by_number(const void *left, const void *right)
{
	return compare_numbers(load_u32(left), load_u32(right));
}

void data_dir_sort_parts(struct buf *numbers)
{
	if (numbers->size)
		qsort(numbers->data, numbers->size / sizeof(uint32_t), sizeof(uint32_t), by_number);
}

int data_dir_list_parts(const char *directory, struct buf *numbers, uint64_t *bytes)
{
	DIR *folder = opendir(directory);
	struct stat status;
	uint32_t number;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
		if (!data_dir_part_number(entry->d_name, &number))
			continue;
		buf_append_u32(numbers, number);
		if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
			*bytes += (uint64_t)status.st_size;
	}

	const int rc = numbers->failed ? -ENOMEM : -errno;
	closedir(folder);
	data_dir_sort_parts(numbers);
	return rc;
}
