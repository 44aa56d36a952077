/*
 * swap.h - turns what a machine of the other byte order wrote into this machine's order, in place.
 */
#ifndef FASTREC_IO_READ_SWAP_H
#define FASTREC_IO_READ_SWAP_H

#include "io/format/layout.h"

void swap_attr(struct perf_event_attr *attr);
void swap_note(struct file_note *note);
void swap_record_header(struct perf_event_header *header);

/*
 * The rest of a kernel record, whose header is already done. Raw data and stack dumps are left alone, and so is
 * whatever struct sample does not reach. A record that is too short is done as far as it goes.
 */
void swap_record_body(struct perf_event_header *record, const struct perf_event_attr *attr);

#endif
