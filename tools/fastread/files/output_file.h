/*
 * output_file.h - a file of mode 0600 that gets its name only once it is complete.
 */
#ifndef FASTREAD_FILES_OUTPUT_FILE_H
#define FASTREAD_FILES_OUTPUT_FILE_H

#include "base/container/buf.h"
#include "base/error.h"

struct output_file {
	const char *path;
	struct buf temporary_path; /* empty unless the file has been created and not yet renamed */
	bool is_nameless;	   /* that path is only reserved for it, so a kill leaves nothing behind */
	int fd;
};

/* `command` is for messages. Whichever it returns, output_file_close() must follow. */
int output_file_open(struct output_file *file, const char *path, const char *command, struct error *err);

/* Renames the file. If `code` is the negative errno of a write, it only describes that. */
int output_file_finish(struct output_file *file, int code, struct error *err);

/* Removes the file if it was not finished. */
void output_file_close(struct output_file *file);

#endif
