#include "unwind/vet.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define ENTRY_MAX_BYTES (128 * KIB)
#define COMMON_MAX_BYTES 256
#define REGISTER_MAX 255
#define EXPRESSION_MAX_BYTES 64
#define REMEMBERED_MAX 16
#define INDEX_HEADER_BYTES 12
#define HAS_AUGMENTATION 0x100 /* beside the size of an address, in what is kept of a CIE */

/* The operands of each instruction: r for a register, n for another LEB128, e for an expression, or bytes. */
static const char *const operands[] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_AARCH64_negate_ra_state] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static ALWAYS_INLINE void skip(struct cursor *cursor, uint64_t bytes)
{
	cursor->failed |= bytes > (uint64_t)(cursor->end - cursor->at);
	cursor->at = cursor->failed ? cursor->end : cursor->at + bytes;
}

static ALWAYS_INLINE uint8_t take_byte(struct cursor *cursor)
{
	skip(cursor, 1);
	return cursor->failed ? 0 : cursor->at[-1];
}

static ALWAYS_INLINE uint64_t take_number(struct cursor *cursor, uint64_t most)
{
	uint64_t number = 0;
	uint8_t byte = 0x80;

	for (uint32_t shift = 0; shift < 64 && (byte & 0x80); shift += 7) {
		byte = take_byte(cursor);
		number |= (uint64_t)(byte & 0x7f) << shift;
	}
	cursor->failed |= (byte & 0x80) || number > most;
	return number;
}

static bool vet_instructions(struct cursor cursor, size_t remembered_max)
{
	for (size_t remembered = 0; cursor.at < cursor.end && !cursor.failed;) {
		const uint8_t code = *cursor.at++;
		const bool has_number = (code & 0xc0) == DW_CFA_offset || code == DW_CFA_def_cfa_offset;

		/* Nearly all are of these kinds, with a number of one byte or none. */
		if ((code >= DW_CFA_advance_loc || code == DW_CFA_nop || has_number) && cursor.at < cursor.end &&
		    !(has_number & *cursor.at >> 7)) {
			cursor.at += has_number;
			continue;
		}

		const char *operand = code < ARRAY_SIZE(operands) ? operands[code] : NULL;
		if (code >= DW_CFA_advance_loc)
			operand = has_number ? "n" : "";
		remembered += code == DW_CFA_remember_state;
		remembered -= code == DW_CFA_restore_state && remembered;
		if (!operand || remembered > remembered_max)
			return false;
		for (; *operand; operand++) {
			if (*operand == 'e')
				skip(&cursor, take_number(&cursor, EXPRESSION_MAX_BYTES));
			else if (*operand == 'r' || *operand == 'n')
				take_number(&cursor, *operand == 'r' ? REGISTER_MAX : UINT64_MAX);
			else
				skip(&cursor, (uint64_t)(*operand - '0'));
		}
	}
	return !cursor.failed;
}

static uint64_t take_pointer_size(struct cursor *cursor)
{
	const uint8_t encoding = take_byte(cursor), form = encoding & 7;

	cursor->failed |= (encoding & 0x70) > DW_EH_PE_pcrel ||
			  (form != DW_EH_PE_absptr && form != DW_EH_PE_udata4 && form != DW_EH_PE_udata8);
	return form == DW_EH_PE_udata4 ? 4 : 8;
}

/* Returns what its FDEs need to know; 0 if it is refused. */
static uint64_t vet_common(const Dwarf_CIE *entry)
{
	const struct cursor instructions = { entry->initial_instructions, entry->initial_instructions_end, false };
	const char *letter = entry->augmentation;
	uint64_t pointer_bytes = 8;

	if (instructions.end - (const uint8_t *)letter > COMMON_MAX_BYTES || !vet_instructions(instructions, 0) ||
	    entry->return_address_register > REGISTER_MAX || (*letter && *letter != 'z'))
		return 0;
	if (!*letter)
		return pointer_bytes;

	struct cursor data = { entry->augmentation_data, entry->augmentation_data + entry->augmentation_data_size,
			       false };
	/* libdw stops at the first letter that it does not know. */
	while (*++letter && strchr("RPLS", *letter)) {
		if (*letter == 'R')
			pointer_bytes = take_pointer_size(&data);
		else if (*letter != 'S')
			skip(&data, *letter == 'P' ? take_pointer_size(&data) : 1);
	}
	return data.failed ? 0 : pointer_bytes | HAS_AUGMENTATION;
}

static bool vet_function(const Dwarf_FDE *entry, uint64_t common)
{
	struct cursor cursor = { entry->start, entry->end, false };

	if (!common || entry->end - entry->start > (ptrdiff_t)ENTRY_MAX_BYTES)
		return false;
	skip(&cursor, 2 * (common % HAS_AUGMENTATION));
	if (common & HAS_AUGMENTATION)
		skip(&cursor, take_number(&cursor, UINT64_MAX));
	return vet_instructions(cursor, REMEMBERED_MAX);
}

static int read_entry(struct cfi_section frames, bool is_eh_frame, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *out)
{
	static const unsigned char ident[EI_NIDENT] = { [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB };
	Elf_Data data = { .d_buf = (void *)frames.bytes, .d_size = frames.size };

	return offset < frames.size ? dwarf_next_cfi(ident, &data, is_eh_frame, offset, next, out) : 1;
}

static bool vet_entry(struct cfi_section frames, bool is_eh_frame, const Dwarf_CFI_Entry *entry)
{
	Dwarf_CFI_Entry common;
	Dwarf_Off next;

	if (dwarf_cfi_cie_p(entry))
		return vet_common(&entry->cie);
	return read_entry(frames, is_eh_frame, entry->fde.CIE_pointer, &next, &common) == 0 &&
	       dwarf_cfi_cie_p(&common) && vet_function(&entry->fde, vet_common(&common.cie));
}

size_t cfi_vet_all(struct cfi_section frames, bool is_eh_frame)
{
	Dwarf_CFI_Entry entry;
	size_t count = 0;
	int rc;

	for (Dwarf_Off at = 0; (rc = read_entry(frames, is_eh_frame, at, &at, &entry)) == 0; count++)
		if (!vet_entry(frames, is_eh_frame, &entry))
			return 0;
	return rc < 0 ? 0 : count;
}

/* Column 0 is the function's address, and column 1 its entry's. */
static uint64_t index_address(struct cfi_section index, size_t number, size_t column)
{
	return index.address + (uint64_t)(int32_t)load_u32(index.bytes + INDEX_HEADER_BYTES + 8 * number + 4 * column);
}

size_t cfi_vet_index(struct cfi_section index, struct cfi_section frames)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };

	if (index.size < INDEX_HEADER_BYTES || memcmp(index.bytes, usual, sizeof(usual)) != 0 ||
	    index.address + 4 + (uint64_t)(int32_t)load_u32(index.bytes + 4) != frames.address)
		return 0;

	const size_t count = load_u32(index.bytes + 8);
	if (count > (index.size - INDEX_HEADER_BYTES) / 8)
		return 0;
	for (size_t i = 1; i < count; i++)
		if (index_address(index, i - 1, 0) > index_address(index, i, 0))
			return 0;
	return count;
}

size_t cfi_index_find(struct cfi_section index, uint64_t address)
{
	size_t low = 0;

	for (size_t high = load_u32(index.bytes + 8); low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (index_address(index, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low - 1;
}

bool cfi_vet_indexed(struct cfi_section index, struct cfi_section frames, size_t number)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	return read_entry(frames, true, index_address(index, number, 1) - frames.address, &next, &entry) == 0 &&
	       vet_entry(frames, true, &entry);
}
