/*
 * reorder.h - passes parsed records through a sorter, and keeps the one that does not fit until there is room.
 *
 * Call reorder_take() until it returns false before any other call. Functions that return an int give 0 or -ENOMEM.
 */
#ifndef FASTREAD_INPUT_REORDER_H
#define FASTREAD_INPUT_REORDER_H

#include "fastread/input/sorter.h"
#include "io/read/data_reader.h"

struct reorder {
	struct sorter *sorter;
	struct data_record held; /* the sorter had no room for it; still on loan from the reader */
	bool is_holding;	 /* so call reorder_add_held(), and read no further record yet */
	bool has_overflowed;	 /* the sorter has been emptied early, so some records come out of order */
};

/* It will use at most half of the machine's memory. */
int reorder_init(struct reorder *reorder);
void reorder_free(struct reorder *reorder); /* Zeroed memory is fine. */

/* Takes a kernel record or a FINISHED_ROUND, and ignores others. */
int reorder_add(struct reorder *reorder, const struct data_record *record);
int reorder_add_held(struct reorder *reorder);

/* Releases all records, at the end of an input. */
int reorder_flush(struct reorder *reorder);

/* The oldest released record, on loan until the next call, without `stored` or `offset`. False if there is none. */
bool reorder_take(struct reorder *reorder, const struct data_info *info, struct data_record *out);

#endif
