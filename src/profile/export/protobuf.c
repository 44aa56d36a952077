#include "profile/export/protobuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

void protobuf_varint(struct buf *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	buf_append(out, bytes, size);
}

void protobuf_number(struct buf *out, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	protobuf_varint(out, field << 3 | WIRE_VARINT);
	protobuf_varint(out, value);
}

void protobuf_bytes(struct buf *out, uint32_t field, const void *bytes, size_t size)
{
	protobuf_varint(out, field << 3 | WIRE_BYTES);
	protobuf_varint(out, size);
	buf_append(out, bytes, size);
}

void protobuf_message(struct buf *out, uint32_t field, struct buf *message)
{
	protobuf_bytes(out, field, message->data, message->size);
	out->failed |= message->failed;
	buf_truncate(message, 0);
}
