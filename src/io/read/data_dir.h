/*
 * data_dir.h - finds the parts of a directory: data.0, data.1 and on, which hold the records of `perf record
 * --threads`.
 */
#ifndef FASTREC_IO_READ_DATA_DIR_H
#define FASTREC_IO_READ_DATA_DIR_H

#include "base/container/buf.h"

#define FEATURE_DIR_FORMAT 24 /* set in the directory's file named data */

/* Whether a file's name is that of a part, and of which. */
bool data_dir_part_number(const char *name, uint32_t *out);

void data_dir_sort_parts(struct buf *numbers);

/* Fills `numbers` with a rising uint32_t for each part, and adds their sizes to *bytes. 0 or a negative errno. */
int data_dir_list_parts(const char *directory, struct buf *numbers, uint64_t *bytes);

#endif
