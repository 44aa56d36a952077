/*
 * protobuf.h - appends the fields of a protocol buffer. A nested message is built in a buffer of its own.
 */
#ifndef FASTREC_PROFILE_EXPORT_PROTOBUF_H
#define FASTREC_PROFILE_EXPORT_PROTOBUF_H

#include "base/container/buf.h"

/* One element of a packed field, which is then added as a message is. */
void protobuf_varint(struct buf *out, uint64_t value);

/* It leaves out a 0, which is what a missing field means. */
void protobuf_number(struct buf *out, uint32_t field, uint64_t value);

void protobuf_bytes(struct buf *out, uint32_t field, const void *bytes, size_t size);

/* Empties `message`, and passes its failure on. */
void protobuf_message(struct buf *out, uint32_t field, struct buf *message);

#endif
