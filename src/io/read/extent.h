/*
 * extent.h - a run of bytes within a regular file. It is read with pread(), so the descriptor may be shared.
 */
#ifndef FASTREC_IO_READ_EXTENT_H
#define FASTREC_IO_READ_EXTENT_H

#include <stddef.h>
#include <stdint.h>

struct extent {
	int fd;
	uint64_t offset, size;
};

/* Returns 0, or a negative errno that ends the reading. */
typedef int extent_visitor(void *context, const void *bytes, size_t size);

/* All of a file, as large as it is now. Returns 0 or a negative errno. */
int extent_of_file(int fd, struct extent *out);

/*
 * Hands the bytes to `visit`, unless that is NULL, and sets *checksum to their XXH3. Returns 0 or a negative errno,
 * which is -ENODATA if the file ends first.
 */
int extent_read(struct extent extent, extent_visitor *visit, void *context, uint64_t *checksum);

#endif
