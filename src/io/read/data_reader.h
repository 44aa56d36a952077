/*
 * data_reader.h - pulls the records out of a perf.data, in the order in which they are stored.
 *
 * It reads the file, pipe and directory layouts, plain or compressed, in either byte order. A damaged or cut
 * recording yields every record before the damage, and then an error that names the offset.
 *
 * Threads: one at a time.
 * Memory:  the events and features, and buffers whose size does not depend on the number of records.
 */
#ifndef FASTREC_IO_READ_DATA_READER_H
#define FASTREC_IO_READ_DATA_READER_H

#include "io/format/sample.h"
#include "io/read/data_info.h"
#include "io/read/input.h"
#include "io/read/pack.h"

/*
 * All of it is on loan until the next call. A kernel record is known to be long enough for its type and its
 * call chain, and a name in it to be terminated. Records that only wrap or describe the others are not yielded:
 * compressed records, filler, hardware trace, and a pipe's attributes, features, build ids and tracing data, which go
 * to the data_info instead.
 */
struct data_record {
	const struct perf_event_header *header; /* aligned; a kernel record is in this machine's byte order */
	const void *stored;			/* the same header->size bytes as they were written */
	const struct data_event *event;		/* NULL for types from RECORD_USER_TYPE_START on */
	struct sample sample;			/* a sample's fields, or else the trailer's; 0 where absent */
	uint64_t offset;			/* of the record, or of the compressed record in which it ends */
};

struct data_reader;

/* Each returns 0 or a negative errno; -EBADMSG means that the input is no recording, or a damaged one. */
int data_reader_open(struct data_reader **out, const char *path, struct error *err);

/*
 * Reads from the descriptor's current position, and never closes it. `name` is for messages. The file layout cannot
 * be read in one pass, so if that arrives through a pipe, it is first copied to a temporary file.
 */
int data_reader_open_fd(struct data_reader **out, int fd, const char *name, struct error *err);

/* The same for an open input of which nothing has been used. It takes that over, whatever it returns. */
int data_reader_open_input(struct data_reader **out, struct input *input, const char *name, struct error *err);

/* Reads one of a pack's recordings in place. The pack reports a wrong checksum, and the records are still read. */
int data_reader_open_member(struct data_reader **out, const struct pack *pack, const struct pack_member *member,
			    struct error *err);

/* Describes a negative errno that opening a recording gave, and returns it. */
int data_reader_explain(struct error *err, int code, const char *name);

void data_reader_close(struct data_reader *reader); /* NULL is fine. */

/*
 * Returns 1 with a record, 0 at the end, or a negative errno (-EBADMSG for damage), which later calls repeat.
 * It waits for input only while no whole record has arrived.
 */
int data_reader_next(struct data_reader *reader, struct data_record *out, struct error *err);

/* Lives as long as the reader. In the pipe layout, it fills in as records are read. */
const struct data_info *data_reader_info(const struct data_reader *reader);

/* Has the hook called whenever the reader is about to wait for input. */
void data_reader_set_wait_hook(struct data_reader *reader, struct wait_hook hook);

/* How many bytes of input have been read. */
uint64_t data_reader_position(const struct data_reader *reader);

/* Fills in record->sample from its header and event. Returns false if the record is too short. */
bool data_record_parse(struct data_record *record);

#endif
