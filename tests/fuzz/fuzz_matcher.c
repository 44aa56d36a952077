/* Whatever the records, a frame made by the matcher unpacks to just those. */
#include "io/compress/matcher.h"
#include "support/made_up_records.h"

#include <stdlib.h>
#include <zstd.h>

#define FEW_COPIES 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Cuts copies of the input into records by their own size fields. Later copies lack some, and change a byte of some. */
static struct record_list cut_into_records(const uint8_t *data, size_t size, size_t copies)
{
	const struct perf_event_header **records = calloc(MOST_RECORDS, sizeof(void *));
	struct record_list list = { records, 0, 0 };

	for (size_t copy = 0; copy < copies; copy++) {
		for (size_t at = 0, bytes; size - at >= 8 && list.count < MOST_RECORDS; at += bytes) {
			const uint64_t dice = (data[(copy + at) % size] + copy + at) * GOLDEN_RATIO;

			bytes = clamp_u64(data[at + 6] | (uint64_t)data[at + 7] << 8, 8, size - at) / 8 * 8;
			if (copy && dice >> 61 == 0)
				continue;

			struct perf_event_header *record = memcpy(malloc(bytes), data + at, bytes);
			((uint8_t *)record)[(dice >> 32) % bytes] ^= dice >> 63 ? (uint8_t)copy : 0;
			record->size = (uint16_t)bytes;
			records[list.count++] = record;
			list.bytes += bytes;
		}
	}
	return list;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct matcher *matcher;

	if (!matcher)
		matcher = matcher_create(arch_has_wide_vectors());
	if (size < 8 || size > RECORD_MAX_BYTES)
		return 0;

	/* Now and then, enough for a third block. */
	const size_t copies = data[size - 1] % 64 == 33 ? 3 * ZSTD_BLOCKSIZE_MAX / size + 1 : FEW_COPIES;
	const struct record_list list = cut_into_records(data, size, copies);
	const size_t room = 4 * list.bytes + 4 * KIB;
	uint8_t *gathered = malloc(room), *packed = malloc(room), *unpacked = malloc(room);
	const size_t packed_size = matcher_compress(matcher, list, packed, room);

	record_list_gather(list, gathered);
	if (ZSTD_decompress(unpacked, list.bytes, packed, packed_size) != list.bytes ||
	    memcmp(unpacked, gathered, list.bytes) != 0)
		abort();
	records_free(list);
	free(gathered);
	free(packed);
	free(unpacked);
	return 0;
}
