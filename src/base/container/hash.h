/*
 * hash.h - turns bytes into a key for a map64.
 */
#ifndef FASTREC_BASE_CONTAINER_HASH_H
#define FASTREC_BASE_CONTAINER_HASH_H

#include "base/util.h"

/* FNV-1a. Start with HASH_START, and feed the result back to hash more. */
#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}

#endif
