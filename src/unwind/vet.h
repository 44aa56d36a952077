/*
 * vet.h - checks call frame information before libdw sees it.
 *
 * libdw allocates for the highest register that a rule names, copies all rules at each DW_CFA_remember_state, and runs
 * an entry from its start for each address. Any user can run a binary that makes one lookup take gigabytes.
 */
#ifndef FASTREC_UNWIND_VET_H
#define FASTREC_UNWIND_VET_H

#include "base/container/buf.h"

/* A section of a little-endian, 64-bit binary. */
struct cfi_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

/*
 * Returns the number of entries; 0 if any is malformed or past a limit. With `index`, the section is .eh_frame, and the
 * size of that .eh_frame_hdr is set to 0 unless it leads to nothing but those entries. With NULL, it is .debug_frame.
 */
size_t cfi_vet(struct cfi_section frames, struct cfi_section *index);

#endif
