/*
 * series.h - the files that share one output name: the live file NAME, and the finished ones, NAME.STAMP.
 *
 * One recorder at a time has the series. Its lock is on the folder, so it also holds while there is no NAME.
 * A finished file can be marked as pending, with an empty hidden file beside it, until its hook has run. The mark is
 * made before the stamp is given, so a later run knows what a killed one has left undone.
 *
 * Threads: series_stamp() and the fields below belong to whoever is writing the output; series_retain() and
 *          series_release() to one thread. All else is for any thread.
 */
#ifndef FASTREC_IO_WRITE_PATH_SERIES_H
#define FASTREC_IO_WRITE_PATH_SERIES_H

#include "base/container/buf.h"
#include "base/error.h"
#include "io/format/layout.h"
#include "io/write/path/place.h"
#include "io/write/path/stamp.h"

#define SERIES_NAME_BYTES (NAME_MAX + 1 + STAMP_LENGTH + 1)

struct series {
	struct place place;
	uint64_t key; /* a hash of NAME */
	uint32_t references;
	uint64_t last_stamp; /* the next one is later, wherever the clock is */
	bool marks_pending;  /* series_stamp() does */
};

/* What is in the folder, going by names alone. Zeroed memory is an empty one. */
struct series_listing {
	struct buf stamps;  /* of uint64_t, rising */
	struct buf pending; /* those of them that are marked */
};

/* Opens the folder of path, and changes nothing. Returns 0 or a negative errno. */
int series_open(struct series **out, const char *path);

/* The series is closed, and so unlocked, once it has been released as often as it was opened and retained. */
struct series *series_retain(struct series *series);
void series_release(struct series *series); /* NULL is fine. */

/* Fails with -EBUSY if another recorder has the series, or is writing the file that is called NAME. */
int series_lock(const struct series *series, struct error *err);
void series_unlock(const struct series *series);

/* Both write and return what a file is called: NAME.STAMP, or NAME if stamp is 0. The path is as of now. */
const char *series_name(const struct series *series, uint64_t stamp, char name[static SERIES_NAME_BYTES]);
const char *series_path(const struct series *series, uint64_t stamp, char path[static PATH_MAX]);

bool series_look_up(const struct series *series, uint64_t stamp, struct stat *entry);

/*
 * Lists the folder, and makes later stamps follow those in it. Deletes abandoned drafts, and the marks of files that
 * are gone. A folder that may not be read counts as empty. Call series_listing_free() whatever it returns.
 */
int series_list(struct series *series, struct series_listing *listing, struct error *err);
void series_listing_free(struct series_listing *listing);

/*
 * Gives a file the first free stamp that is after the last one and not before time_ns, on CLOCK_REALTIME. The file is
 * the one called old_name, which loses that name, or if that is NULL the one open as fd. Returns 0 or a negative errno.
 */
int series_stamp(struct series *series, int fd, const char *old_name, uint64_t time_ns, uint64_t *stamp);

void series_clear_pending(const struct series *series, uint64_t stamp);

/* Returns 1 with the note of a file that fastrec wrote, 0 for any other file, or a negative errno. */
int series_read_note(const struct series *series, uint64_t stamp, struct file_note *note);

/* Appends the words of the command line that a file stores, each with its NUL. Returns 0 or a negative errno. */
int series_read_command_line(const struct series *series, uint64_t stamp, struct buf *words);

#endif
