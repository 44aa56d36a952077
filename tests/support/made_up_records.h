/*
 * made_up_records.h - seeded streams of samples for the tests of compression. Each record is a block of the heap, so
 * that a look beyond it is caught.
 */
#ifndef FASTREC_TESTS_SUPPORT_MADE_UP_RECORDS_H
#define FASTREC_TESTS_SUPPORT_MADE_UP_RECORDS_H

#include "io/format/record_list.h"

#define MOST_RECORDS (32 * KIB) /* of a batch */

/* Each CPU repeats its own layouts, but for a time and so many changed bytes. */
struct record_mix {
	uint64_t cpus, layouts;
	uint64_t least_words, most_words;
	uint64_t changes;
	uint64_t functions; /* if not 0, the words from the eighth on are a chain of calls among so many */
	bool shuffled;	    /* every record has its layout's words in a new place */
};

uint64_t roll_below(uint64_t *dice, uint64_t limit);

/* As many as fit in so many bytes and records, but one at least. */
struct record_list records_make(struct record_mix mix, size_t most_bytes, size_t most_records, uint64_t *dice);
void records_free(struct record_list list);

#endif
