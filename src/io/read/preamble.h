/*
 * preamble.h - reads all that has to be known before the first record.
 */
#ifndef FASTREC_IO_READ_PREAMBLE_H
#define FASTREC_IO_READ_PREAMBLE_H

#include "io/read/data_info.h"
#include "io/read/source.h"

/*
 * Fills in *info and leaves the source at the first record, limited to the last. Damage that does not stand in the
 * way of the records, such as features that were cut off, goes to *later and does not make it fail.
 */
int preamble_read(struct source *source, const char *name, struct data_info *info, struct error *later,
		  struct error *err);

#endif
