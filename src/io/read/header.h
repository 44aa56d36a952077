/*
 * header.h - reads the header of a perf.data and, in the file layout, its events, features and note.
 */
#ifndef FASTREC_IO_READ_HEADER_H
#define FASTREC_IO_READ_HEADER_H

#include "io/read/data_info.h"
#include "io/read/input.h"

/*
 * Fills in *info and leaves the input at the first record, with its limit after the last. Damage that does not stand in
 * the way of the records, such as features that were cut off, goes to *later and does not make it fail.
 */
int header_read(struct input *input, const char *name, struct data_info *info, struct error *later, struct error *err);

/* Both only decode, and check nothing. The second takes what follows the magic and the size. */
struct file_section header_take_section(struct data_cursor *cursor);
void header_take_fields(struct data_cursor *cursor, struct file_header *header);

/* Whether 8 bytes are those that a recording begins with. */
bool header_has_magic(const void *start);

#endif
