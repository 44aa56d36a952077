#include "symbol/go_binary.h"

#include "io/read/cursor.h"
#include "symbol/elf_file.h"

#define MODULE_TEXT_WORD 22 /* of the runtime's moduledata, whose first word points to the table */

/* In a position-independent binary, a linker may leave a pointer 0 and give it only as a relocation's addend. */
static uint64_t relocated(Elf *elf, uint64_t address)
{
	struct elf_section section = elf_find_section(elf, ".rela.dyn", 0);
	GElf_Rela relocation;

	if (!section.scn)
		section = elf_find_section(elf, ".rela", 0);

	Elf_Data *data = elf_section_data(&section);
	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return (uint64_t)relocation.r_addend;
	}
	return 0;
}

/* 0 if it is unknown. */
static uint64_t module_word(Elf *elf, const struct go_table *table, uint64_t index)
{
	const struct elf_section section = elf_find_section(elf, ".go.module", 0);
	const Elf_Data *data = elf_section_data(&section);

	if (!data)
		return 0;

	struct data_cursor cursor = { .at = data->d_buf, .left = data->d_size, .swapped = table->swapped };
	cursor_bytes(&cursor, index * table->word_bytes);

	const uint64_t value = table->word_bytes == 8 ? cursor_u64(&cursor) : cursor_u32(&cursor);
	return value ? value : relocated(elf, section.header.sh_addr + index * table->word_bytes);
}

/* The start of .text would not do: with cgo, C code comes first. From Go 1.26 on, only the moduledata says it. */
static bool find_text(Elf *elf, struct go_table *table, uint64_t table_address)
{
	if (!table->is_relative)
		return true;
	if (!table->text)
		table->text = relocated(elf, table_address + table->text_field);
	if (!table->text && module_word(elf, table, 0) == table_address)
		table->text = module_word(elf, table, MODULE_TEXT_WORD);
	return table->text;
}

static bool find_in(Elf *elf, const char *name, struct go_table *out)
{
	const struct elf_section section = elf_find_section(elf, name, 0);
	const Elf_Data *data = elf_section_data(&section);

	for (size_t at = 0; data && at < data->d_size; at += sizeof(uint32_t)) {
		if (go_table_open(out, (const uint8_t *)data->d_buf + at, data->d_size - at))
			return find_text(elf, out, section.header.sh_addr + at);
	}
	return false;
}

bool go_binary_find_table(Elf *elf, struct go_table *out)
{
	/* An external linker merges the second into the third. */
	return find_in(elf, ".gopclntab", out) || find_in(elf, ".data.rel.ro.gopclntab", out) ||
	       (elf_find_section(elf, ".go.buildinfo", 0).scn && find_in(elf, ".data.rel.ro", out));
}

bool go_binary_add_symbols(Elf *elf, struct symbol_table *symbols)
{
	struct go_function function;
	struct go_table table;

	if (!go_binary_find_table(elf, &table))
		return false;
	for (uint64_t i = 0; !symbols->is_too_large && go_table_function(&table, i, &function); i++) {
		if (*function.name && function.start < function.end)
			symbol_table_add(symbols, (struct symbol){ .start = function.start, .end = function.end },
					 function.name, strlen(function.name));
	}
	return true;
}
