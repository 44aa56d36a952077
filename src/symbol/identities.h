/*
 * identities.h - which binary each mapping of one recording was taken for, where the mapping does not say so itself.
 *
 * That is decided from inodes, the running kernel or --symfs, which a pack's reader does not have. So the pack carries
 * the answers, as lines of MAPPING SINCE ID: a hash of the mapping's path and inode, the time from which the line
 * holds, and the binary's name in a store or "-". Zeroed memory is an empty list.
 */
#ifndef FASTREC_SYMBOL_IDENTITIES_H
#define FASTREC_SYMBOL_IDENTITIES_H

#include "io/read/recording.h"
#include "symbol/dso.h"
#include "task/task_mapping.h"

struct identities {
	struct buf answers;
	struct map64 newest; /* by the hash of a mapping: the number of its last answer, from 1 */
	bool failed;	     /* memory ran out */
};

void identities_free(struct identities *identities);

/* The mapping was taken for that DSO at that time. The DSO must outlive the list. */
void identities_note(struct identities *identities, const struct task_mapping *mapping, uint64_t time_ns,
		     const struct dso *dso);

/* Appends the lines for what has been noted. */
void identities_write(const struct identities *identities, struct buf *out);

/* Adds the lines that the recording's pack has for it. */
void identities_read(struct identities *identities, const struct recording *recording);

/* Among the lines that were read. NULL if the binary is unknown. */
const struct build_id *identities_find(const struct identities *identities, const struct task_mapping *mapping,
				       uint64_t time_ns);

#endif
