/*
 * destination.h - where the output goes and what it is called.
 *
 * A file is created without a name, and gets NAME only once it is valid. Nothing is opened through a symbolic link
 * or written over: an older NAME is moved aside, and every new name is taken only if it is free.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_DESTINATION_H
#define FASTREC_IO_WRITE_DESTINATION_H

#include "base/error.h"
#include "io/write/report.h"

struct destination;
struct series;

/*
 * Checks that path, or standard output for "-", can be used, and changes nothing. Until it is closed, another
 * destination for the same file fails with -EBUSY. Stamped files end as NAME.STAMP.
 */
int destination_open(struct destination **out, const char *path, bool stamped, struct error *err);
void destination_close(struct destination *destination); /* NULL is fine. */

/* A stream is a pipe, a device or standard output: it takes one recording, in the pipe layout. */
bool destination_is_stream(const struct destination *destination);

/* The files of this output, or NULL for a stream. It stays the destination's, unless it is retained. */
struct series *destination_series(const struct destination *destination);

/* Stamps the current file and all later ones. */
void destination_use_stamps(struct destination *destination);

/* For messages: a path that leads to the output now. For a stream, any thread may ask. */
const char *destination_name(const struct destination *destination);

/* Returns the descriptor of a new, empty file or of the stream. It stays the destination's. */
int destination_begin(struct destination *destination, struct error *err);

/* Makes the new file NAME. What had that name becomes NAME.old, unless it is empty. */
int destination_publish(struct destination *destination, struct error *err);

/*
 * Gives the published file its final name, also if somebody has moved it, and closes it. A deleted file is
 * restored; -ENOENT means that there is no file. It fills in what the report says of name and inode.
 */
int destination_finish(struct destination *destination, struct file_report *report, struct error *err);

#endif
