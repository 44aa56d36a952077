#include "symbol/line_reader.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int read_lines(int fd, uint64_t limit_bytes, int (*take)(void *context, const char *line), void *context)
{
	char text[2 * LINE_MAX_BYTES + 1];
	size_t kept = 0; /* of a line that the last read left unfinished */
	uint64_t total = 0;
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit_bytes)
		return -EFBIG;
	for (ssize_t got; (got = read(fd, text + kept, LINE_MAX_BYTES)) != 0;) {
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		total += (uint64_t)got;
		if (total > limit_bytes)
			return -EFBIG;

		const char *const end = text + kept + got;
		char *line = text;
		for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
			line[min_u64((size_t)(newline - line), LINE_MAX_BYTES)] = 0;

			const int rc = take(context, line);
			if (rc < 0)
				return rc;
		}
		kept = min_u64((size_t)(end - line), LINE_MAX_BYTES);
		memmove(text, line, kept);
	}
	text[kept] = 0;
	return kept ? take(context, text) : 0;
}
