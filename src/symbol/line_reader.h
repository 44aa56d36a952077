/*
 * line_reader.h - goes through a text file of any size in constant memory.
 */
#ifndef FASTREC_SYMBOL_LINE_READER_H
#define FASTREC_SYMBOL_LINE_READER_H

#include "base/util.h"

#define LINE_MAX_BYTES (64 * KIB) /* a longer line is cut */

/*
 * Hands each line, without its newline, to `take`, which returns 0 or a negative errno. Returns 0, the first such
 * errno, or -EFBIG if there are more than limit_bytes: at once for a regular file, and else when they have been read.
 */
int read_lines(int fd, uint64_t limit_bytes, int (*take)(void *context, const char *line), void *context);

#endif
