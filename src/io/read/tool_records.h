/*
 * tool_records.h - learns from the records that a recorder, not the kernel, writes.
 */
#ifndef FASTREC_IO_READ_TOOL_RECORDS_H
#define FASTREC_IO_READ_TOOL_RECORDS_H

#include "io/read/data_info.h"
#include "io/read/framer.h"

/*
 * Also steps over a payload that follows the record, which ends the loan of frame->bytes.
 * Returns 1 if the record is of further interest, 0 if it is used up, or a negative errno.
 */
int tool_record_learn(struct framer *framer, const struct frame *frame, struct data_info *info, struct error *err);

#endif
