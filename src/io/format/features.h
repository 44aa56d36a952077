/*
 * features.h - the bodies of a file's feature sections, and the pieces that they are made of.
 */
#ifndef FASTREC_IO_FORMAT_FEATURES_H
#define FASTREC_IO_FORMAT_FEATURES_H

#include "base/container/buf.h"
#include "io/format/layout.h"

/* The bodies, by feature number. Zeroed memory has none. */
struct features {
	uint32_t present; /* a bit for each */
	struct buf bodies[FEATURE_LIMIT];
};

/* Marks the feature present and returns its body, emptied. */
struct buf *features_begin(struct features *features, enum feature feature);
void features_remove(struct features *features, enum feature feature);
void features_free(struct features *features);

/* Whether building any body ran out of memory. */
bool features_failed(const struct features *features);

/* Appends the text, and NULs up to a multiple of unit: at least one. */
void feature_append_padded(struct buf *body, const char *text, size_t unit);

/* Appends a length and the padded text. */
void feature_append_string(struct buf *body, const char *text);

/* Adds one to the u32 at that offset, which counts the entries of a list. */
void feature_count_entry(struct buf *body, size_t offset);

#endif
