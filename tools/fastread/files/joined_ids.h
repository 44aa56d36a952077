/*
 * joined_ids.h - the build ids of a file that is joined from several.
 *
 * The BUILD_ID feature goes by path, and a path may stand for another binary in each input. So a mapping gets the id
 * that its own input has for it, and the joined feature has only the paths that stand for one binary throughout.
 */
#ifndef FASTREAD_FILES_JOINED_IDS_H
#define FASTREAD_FILES_JOINED_IDS_H

#include "io/read/data_reader.h"
#include "symbol/identify.h"

/* Zeroed memory is ready for use. */
struct joined_ids {
	struct identify identify;
	struct dictionary paths;
	struct dictionary known_entries;
	struct buf entries; /* of the features, as written, each once */
	bool failed;	    /* memory ran out */
};

void joined_ids_free(struct joined_ids *ids);

/* Takes any record. If it is a mapping whose input has an id for it, that is written into `copy`. */
void joined_ids_add_record(struct joined_ids *ids, const struct recording *recording, const struct data_record *record,
			   uint8_t *copy);

/* Call it at the end of each input. */
void joined_ids_add_feature(struct joined_ids *ids, const struct data_info *info);

/* Appends the body of the feature, which may be empty. */
void joined_ids_write(const struct joined_ids *ids, bool swapped, struct buf *out);

#endif
