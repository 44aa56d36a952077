/*
 * tool_records.h - learns from the records that a recorder, not the kernel, writes.
 */
#ifndef FASTREC_IO_READ_TOOL_RECORDS_H
#define FASTREC_IO_READ_TOOL_RECORDS_H

#include "io/read/data_info.h"
#include "io/read/splitter.h"

/*
 * Also steps over a payload that follows the record, which ends the loan of raw->bytes.
 * Returns 1 if data_reader_next() should yield the record, 0 if not, or a negative errno.
 */
int tool_record_learn(struct splitter *splitter, const struct raw_record *raw, struct data_info *info,
		      struct error *err);

#endif
