/*
 * elf_id.h - reads the build id that a linker left in a binary.
 *
 * An id longer than a record can hold is cut short, as perf cuts it. If there is none, a function returns false
 * or -ENOENT. Those that read a file can also return a shortage (see resource_error.h).
 */
#ifndef FASTREC_TASK_ELF_ID_H
#define FASTREC_TASK_ELF_ID_H

#include "io/format/record.h"

#include <libelf.h>

struct build_id {
	uint8_t bytes[BUILD_ID_MAX_BYTES]; /* zero beyond size */
	uint8_t size;
};

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Compares the bytes only, as old recordings give no size. */
static inline bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

/* The id in a record that has PERF_RECORD_MISC_MMAP_BUILD_ID. */
bool build_id_from_record(const union mapped_file_id *file, struct build_id *out);

/* Returns NULL unless it is an ELF file within the limits of elf_limits.h. */
Elf *elf_open(int fd);

bool build_id_from_elf(Elf *elf, struct build_id *out);
int build_id_from_fd(int fd, struct build_id *out);

/* From bare notes in this machine's byte order. */
bool build_id_from_notes(const void *notes, size_t size, struct build_id *out);

/* This process's vdso, which is a whole ELF file; of size 0 if there is none. */
const void *own_vdso(size_t *size);
int build_id_from_own_vdso(struct build_id *out);

/* Of the running kernel or a loaded module, by the path in its MMAP. */
int build_id_from_kernel(const char *path, struct build_id *out);

#endif
