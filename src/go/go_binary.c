#include "go/go_binary.h"

#include "io/read/cursor.h"
#include "task/elf_section.h"

#define MODULE_TEXT_WORD 22 /* of the runtime's moduledata, whose first word points to the table */

struct source {
	Elf *elf;
	uint64_t max_bytes;
};

static Elf_Data *read_section(const struct source *source, const struct elf_section *section)
{
	return section->header.sh_size <= source->max_bytes ? elf_section_data(section) : NULL;
}

/* In a position-independent binary, a linker may leave a pointer 0 and give it only as a relocation's addend. */
static uint64_t relocated(const struct source *source, uint64_t address)
{
	struct elf_section section = elf_find_section(source->elf, ".rela.dyn", 0);
	GElf_Rela relocation;

	if (!section.scn)
		section = elf_find_section(source->elf, ".rela", 0);

	Elf_Data *data = read_section(source, &section);
	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return (uint64_t)relocation.r_addend;
	}
	return 0;
}

/* 0 if it is unknown. */
static uint64_t module_word(const struct source *source, const struct go_table *table, uint64_t index)
{
	const struct elf_section section = elf_find_section(source->elf, ".go.module", 0);
	const Elf_Data *data = read_section(source, &section);

	if (!data)
		return 0;

	struct data_cursor cursor = { .at = data->d_buf, .left = data->d_size, .swapped = table->swapped };
	cursor_bytes(&cursor, index * table->word_bytes);

	const uint64_t value = table->word_bytes == 8 ? cursor_u64(&cursor) : cursor_u32(&cursor);
	return value ? value : relocated(source, section.header.sh_addr + index * table->word_bytes);
}

/* The start of .text would not do: with cgo, C code comes first. From Go 1.26 on, only the moduledata says it. */
static bool find_text(const struct source *source, struct go_table *table, uint64_t table_address)
{
	if (!table->is_relative)
		return true;
	if (!table->text)
		table->text = relocated(source, table_address + table->text_field);
	if (!table->text && module_word(source, table, 0) == table_address)
		table->text = module_word(source, table, MODULE_TEXT_WORD);
	return table->text;
}

static bool find_in(const struct source *source, const char *name, struct go_table *out)
{
	const struct elf_section section = elf_find_section(source->elf, name, 0);
	const Elf_Data *data = read_section(source, &section);

	for (size_t at = 0; data && at < data->d_size; at += sizeof(uint32_t)) {
		if (go_table_open(out, (const uint8_t *)data->d_buf + at, data->d_size - at))
			return find_text(source, out, section.header.sh_addr + at);
	}
	return false;
}

bool go_binary_find_table(Elf *elf, uint64_t max_bytes, struct go_table *out)
{
	const struct source source = { elf, max_bytes };

	/* An external linker merges the second into the third. */
	return find_in(&source, ".gopclntab", out) || find_in(&source, ".data.rel.ro.gopclntab", out) ||
	       (elf_find_section(elf, ".go.buildinfo", 0).scn && find_in(&source, ".data.rel.ro", out));
}
