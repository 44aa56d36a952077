#include "io/read/extent.h"

#include "base/util.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define BLOCK_BYTES (128 * KIB)

int extent_of_file(int fd, struct extent *out)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;
	*out = (struct extent){ fd, 0, (uint64_t)status.st_size };
	return 0;
}

int extent_read(struct extent extent, extent_visitor *visit, void *context, uint64_t *checksum)
{
	XXH3_state_t *state = XXH3_createState();
	uint8_t block[BLOCK_BYTES];
	int rc = 0;

	if (!state)
		return -ENOMEM;
	XXH3_64bits_reset(state);
	for (uint64_t done = 0; rc == 0 && done < extent.size;) {
		const ssize_t got = pread(extent.fd, block, min_u64(sizeof(block), extent.size - done),
					  (off_t)(extent.offset + done));

		if (got <= 0) {
			rc = got == 0 ? -ENODATA : errno == EINTR ? 0 : -errno;
			continue;
		}
		XXH3_64bits_update(state, block, (size_t)got);
		done += (uint64_t)got;
		rc = visit ? visit(context, block, (size_t)got) : 0;
	}
	*checksum = XXH3_64bits_digest(state);
	XXH3_freeState(state);
	return rc;
}
