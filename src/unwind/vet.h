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

/* Returns the number of entries; 0 if any is malformed or past a limit. */
size_t cfi_vet_all(struct cfi_section frames, bool is_eh_frame);

/*
 * Returns the number of entries in an .eh_frame_hdr; 0 unless it is the usual kind of sorted table, for that .eh_frame.
 * With one, libdw looks only at the entry that the table gives, so the others need no vetting.
 */
size_t cfi_vet_index(struct cfi_section index, struct cfi_section frames);

/* The number of the last entry of such a table that starts at the address or before it, or SIZE_MAX. */
size_t cfi_index_find(struct cfi_section index, uint64_t address);

bool cfi_vet_indexed(struct cfi_section index, struct cfi_section frames, size_t number);

#endif
