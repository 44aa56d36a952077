/*
 * made_up_cfi.h - a section of call frame information with one function, for x86-64.
 */
#ifndef FASTREC_TESTS_SUPPORT_MADE_UP_CFI_H
#define FASTREC_TESTS_SUPPORT_MADE_UP_CFI_H

#include "base/container/buf.h"

#define MADE_UP_FUNCTION 0x1000
#define MADE_UP_FUNCTION_BYTES 0x100

/* Appends a .debug_frame whose function starts as any does, with its return address at rsp. */
static inline void made_up_cfi(struct buf *out, const uint8_t *instructions, size_t size)
{
	static const uint8_t common[] = { 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78, 16, 0x0c,
					  7,	8,    0x90, 1,	  0, 0, 0, 0,	 0,  0 };

	buf_append_u32(out, sizeof(common));
	buf_append(out, common, sizeof(common));
	buf_append_u32(out, (uint32_t)(20 + size));
	buf_append_u32(out, 0);
	buf_append_u64(out, MADE_UP_FUNCTION);
	buf_append_u64(out, MADE_UP_FUNCTION_BYTES);
	buf_append(out, instructions, size);
}

#endif
