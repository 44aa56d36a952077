/*
 * cfi.h - one section of call frame information, copied, vetted and opened with libdw.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_UNWIND_CFI_H
#define FASTREC_UNWIND_CFI_H

#include "unwind/rule.h"
#include "unwind/vet.h"

#include <elfutils/libdw.h>

/* Zeroed memory has no rules. */
struct cfi {
	uint8_t *image; /* an ELF file with nothing but the section and its index */
	size_t image_bytes;
	struct cfi_section frames, index; /* in the image. Without an index, all of it has been vetted */
	uint8_t *vetted;		  /* a bit for each entry of the index that has passed */
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_CFI *handle;
	size_t memory_bytes; /* once libdw has looked at every entry */
};

/* Where to copy a section from: its bytes, or if those are NULL a file. */
struct cfi_source {
	struct cfi_section section;
	int fd;
	uint64_t offset;
};

/* `index` is .eh_frame_hdr, perhaps empty; or NULL for .debug_frame. Returns false if the section is of no use. */
bool cfi_open(struct cfi *cfi, const struct unwind_arch *arch, struct cfi_source frames,
	      const struct cfi_source *index);
void cfi_close(struct cfi *cfi);

/*
 * The rule at an address of the binary, which the caller frees; or RULE_MISSING. Otherwise it holds up to *end. Where
 * it starts is not known: libdw says too early an address after a DW_CFA_restore_state.
 */
struct rule cfi_find(struct cfi *cfi, const struct unwind_arch *arch, uint64_t address, uint64_t *end);

#endif
