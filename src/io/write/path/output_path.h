/*
 * output_path.h - where the output goes and what it is called.
 *
 * A file is created without a name, and gets NAME only once it is valid. Nothing is opened through a symbolic link
 * or written over: an older NAME is moved aside, and every new name is taken only if it is free.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_PATH_OUTPUT_PATH_H
#define FASTREC_IO_WRITE_PATH_OUTPUT_PATH_H

#include "base/error.h"
#include "io/format/file_report.h"

struct output_path;
struct series;

/*
 * Checks that path, or standard output for "-", can be used, and changes nothing. Until it is closed, another
 * output for the same file fails with -EBUSY. Stamped files end as NAME.STAMP.
 */
int output_path_open(struct output_path **out, const char *path, bool stamped, struct error *err);
void output_path_close(struct output_path *output); /* NULL is fine. */

/* A stream is a pipe, a device or standard output: it takes one recording, in the pipe layout. */
bool output_path_is_stream(const struct output_path *output);

/* The files of this output, or NULL for a stream. It stays the output's, unless it is retained. */
struct series *output_path_series(const struct output_path *output);

/* Stamps the current file and all later ones. */
void output_path_use_stamps(struct output_path *output);

/* For messages: a path that leads to the output now. For a stream, any thread may ask. */
const char *output_path_name(const struct output_path *output);

/* Returns the descriptor of a new, empty file or of the stream. It stays the output's. */
int output_path_begin(struct output_path *output, struct error *err);

/* Makes the new file NAME. What had that name becomes NAME.old, unless it is empty. */
int output_path_publish(struct output_path *output, struct error *err);

/*
 * Gives the published file its final name, also if somebody has moved it, and closes it. A deleted file is
 * restored; -ENOENT means that there is no file. It fills in what the report says of name and inode.
 */
int output_path_finish(struct output_path *output, struct file_report *report, struct error *err);

#endif
