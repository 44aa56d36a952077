#include "symbol/mini_debuginfo.h"

#include "symbol/elf_file.h"
#include "symbol/elf_symbols.h"

#include <errno.h>
#include <lzma.h>

#define STEP_BYTES (256 * KIB)

/* libdwfl could do this, but sets no limit: a megabyte of xz can stand for several gigabytes. */
static int decompress(const Elf_Data *packed, struct buf *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUGINFO_MAX_BYTES, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK && out->size < MINI_DEBUGINFO_MAX_BYTES &&
	       (stream.next_out = buf_extend(out, STEP_BYTES))) {
		stream.avail_out = STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		buf_truncate(out, out->size - stream.avail_out);
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return 0;
	return status == LZMA_OK || status == LZMA_MEMLIMIT_ERROR ? -EFBIG : -ENOENT;
}

int mini_debuginfo_add_symbols(Elf *elf, struct symbol_table *table)
{
	const struct elf_section section = elf_find_section(elf, ".gnu_debugdata", 0);
	const Elf_Data *packed = elf_section_data(&section);
	struct elf_file file = { .fd = -1 };
	struct buf bytes = { 0 };
	int rc = packed ? decompress(packed, &bytes) : -ENOENT;

	if (rc == 0 && (elf_file_from_memory(&file, &bytes) || !elf_add_symbols(file.elf, SHT_SYMTAB, table)))
		rc = -ENOENT;
	table->names.failed |= bytes.failed;
	elf_file_close(&file);
	buf_free(&bytes);
	return rc;
}
