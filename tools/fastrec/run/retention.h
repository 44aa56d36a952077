/*
 * retention.h - deletes this run's oldest files to honour --switch-max-files and --switch-max-bytes.
 *
 * A file is deleted only if its path still leads to the inode that the recorder finished. The newest is always kept.
 */
#ifndef FASTREC_TOOL_RETENTION_H
#define FASTREC_TOOL_RETENTION_H

#include "fastrec/options/options.h"

/* Says whether somebody still needs the file with this sequence number. */
struct file_user {
	bool (*needs)(const void *context, uint32_t sequence);
	const void *context;
};

struct retention {
	struct retention_settings limits;
	struct file_user user;
	const struct notifier *notifier;
	struct buf files;    /* of struct kept_file, oldest first; empty without a limit */
	uint64_t file_bytes; /* what a file is expected to reach: the size trigger, or the largest file so far */
	uint64_t deleted;
	bool warned_of_cap;
};

/* file_bytes is the size at which files rotate. */
void retention_init(struct retention *retention, struct retention_settings limits, uint64_t file_bytes,
		    struct file_user user, const struct notifier *notifier);
void retention_free(struct retention *retention);

int retention_add(struct retention *retention, const struct file_report *file, struct error *err);

/* While recording, room is kept for the live file. A file that is needed goes only if the disk cap forces it. */
void retention_enforce(struct retention *retention, bool recording);

#endif
