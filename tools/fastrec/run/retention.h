/*
 * retention.h - deletes the oldest stamped files to honour --switch-max-files and --switch-max-bytes.
 *
 * A file is deleted only if its name still leads to the inode and size that it was added with, and an earlier run's
 * only if it also holds fastrec's note. The newest is always kept.
 * Cost: a call looks at a bounded number of files on disk, besides those that it deletes or finds missing.
 */
#ifndef FASTREC_TOOL_RETENTION_H
#define FASTREC_TOOL_RETENTION_H

#include "fastrec/options/options.h"
#include "io/write/path/series.h"

/* So many files are looked at before a deletion, to see that they still take room. */
#define RETENTION_CHECKED_FILES 512

struct kept_file {
	uint64_t stamp;
	uint64_t device, inode, bytes;
	bool needed;   /* by a hook, until retention_release() */
	bool earlier;  /* found in the folder, and not finished by this run */
	bool has_note; /* set by this module, as is `gone` */
	bool gone;
};

struct retention {
	struct retention_settings limits;
	const struct series *series;
	const struct notifier *notifier;
	uint64_t file_bytes;  /* what a file is expected to reach: the size trigger, or this run's largest so far */
	uint64_t store_bytes; /* what the store holds under the same cap; the caller may set it */
	uint64_t deleted;
	bool warned_of_cap;

	struct buf files;      /* of struct kept_file, oldest first; empty without a limit */
	uint64_t count, bytes; /* of those that are not gone */
	size_t oldest;	       /* all before this index are gone */
	size_t within_count;   /* all before this index are beyond max_files, and stay only while they are needed */
	uint64_t count_within; /* the files from that index on that are not gone */
	size_t unchecked;      /* the check goes on below this index, or from the newest if it is 0 */
};

/* file_bytes is the size at which files rotate. */
void retention_init(struct retention *retention, const struct series *series, struct retention_settings limits,
		    uint64_t file_bytes, const struct notifier *notifier);
void retention_free(struct retention *retention); /* Zeroed memory is fine. */

/* Stamps must rise. */
int retention_add(struct retention *retention, const struct kept_file *file, struct error *err);

/* The file is needed no more. An unknown stamp is fine. */
void retention_release(struct retention *retention, uint64_t stamp);

/* While recording, room is kept for the live file. A file that is needed goes only if the disk cap forces it. */
void retention_enforce(struct retention *retention, bool recording);

/* Adds to store_bytes if deleting files that are not needed makes room for that. Returns whether it did. */
bool retention_make_room(struct retention *retention, uint64_t bytes, bool recording);

/* Of the files that are kept; 0 if there is none. The second may look at all of them. */
uint64_t retention_oldest_stamp(const struct retention *retention);
uint64_t retention_newest_stamp(const struct retention *retention);

#endif
