/*
 * plain_file.h - writes an uncompressed, closed perf.data from what a reader found, in the byte order that it had.
 *
 * The file gets its name only once it is complete. A failed write sticks, and plain_file_finish() reports it.
 */
#ifndef FASTREAD_FILES_PLAIN_FILE_H
#define FASTREAD_FILES_PLAIN_FILE_H

#include "fastread/files/output_file.h"
#include "io/read/data_info.h"

struct plain_file {
	struct output_file output;
	int code; /* the first failure */
	struct buf pending;
	uint64_t size; /* with what is pending */
	bool swapped;
	struct file_header header;
};

/* Whichever it returns, plain_file_close() must follow. */
int plain_file_open(struct plain_file *file, const char *path, struct error *err);

/* Removes the file if it was not finished. */
void plain_file_close(struct plain_file *file);

/* Writes the events. Records may then follow. */
void plain_file_begin(struct plain_file *file, const struct data_info *info);

/* Returns the record's copy, which may be changed until the next call; NULL after a failure. */
uint8_t *plain_file_add(struct plain_file *file, const void *record, size_t size);

/* Writes info's features and note, and renames the file. */
int plain_file_finish(struct plain_file *file, const struct data_info *info, struct error *err);

#endif
