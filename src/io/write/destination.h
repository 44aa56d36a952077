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

#define STAMP_LENGTH 16 /* YYYYMMDDhhmmssCC */

struct destination;

/* Checks that path, or standard output for "-", can be used, and changes nothing. Stamped files end as NAME.STAMP. */
int destination_open(struct destination **out, const char *path, bool stamped, struct error *err);
void destination_close(struct destination *destination); /* NULL is fine. */

/* A stream is a pipe, a device or standard output: it takes one recording, in the pipe layout. */
bool destination_is_stream(const struct destination *destination);

/* Stamps the current file and all later ones. */
void destination_use_stamps(struct destination *destination);

/* For messages. */
const char *destination_name(const struct destination *destination);

/* Returns the descriptor of a new, empty file or of the stream. It stays the destination's. */
int destination_begin(struct destination *destination, struct error *err);

/* Makes the new file NAME. What had that name becomes NAME.old, unless it is empty. */
int destination_publish(struct destination *destination, struct error *err);

/* Gives the published file its final name, closes it, and fills in the report's path, device and inode. */
int destination_finish(struct destination *destination, struct file_report *report, struct error *err);

/*
 * Writes the stamp for a local time, given in hundredths of a second since 1970, or for the hundredth after *last if
 * that is later; and sets *last. Stamps therefore rise however fast they are taken and wherever the clock goes.
 */
void destination_next_stamp(uint64_t *last, uint64_t local_hundredths, char stamp[STAMP_LENGTH + 1]);

#endif
