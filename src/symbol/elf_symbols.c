#include "symbol/elf_symbols.h"

#include "go/go_binary.h"
#include "symbol/elf_file.h"
#include "task/elf_limits.h"

#include <limits.h>

#define PREFETCH_SYMBOLS 8

struct segment {
	uint64_t file_offset, size, address;
	bool is_code;
};

static uint16_t machine_of(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
}

/*
 * Aliases are chosen as perf chooses them, so that the two print the same names: one with a size, not weak, global,
 * with few leading underscores, long, and early in the file.
 */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name, size_t length)
{
	const int binding = GELF_ST_BIND(symbol->st_info);
	uint32_t underscores = 0;

	while (underscores < 15 && name[underscores] == '_')
		underscores++;
	return (uint32_t)(symbol->st_size != 0) << 22 | (uint32_t)(binding != STB_WEAK) << 21 |
	       (uint32_t)(binding == STB_GLOBAL) << 20 | (15 - underscores) << 16 |
	       (uint32_t)min_u64(length, UINT16_MAX);
}

static bool names_code_or_data(const GElf_Sym *symbol, const char *name, const GElf_Shdr *home)
{
	const int type = GELF_ST_TYPE(symbol->st_info);

	if (!(home->sh_flags & SHF_ALLOC) || !*name)
		return false;
	/* Assembly often leaves a function untyped. Names with $ or .L only mark places for other tools. */
	if (type == STT_NOTYPE)
		return (home->sh_flags & SHF_EXECINSTR) && name[0] != '$' && strncmp(name, ".L", 2) != 0;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

bool elf_add_symbols(Elf *elf, uint32_t section_type, struct symbol_table *table)
{
	const struct elf_section section = elf_find_section(elf, NULL, section_type);
	const uint64_t thumb_bit = machine_of(elf) == EM_ARM;
	Elf_Data *data = elf_section_data(&section);

	if (!data || !elf_strings_are_ended(elf, section.header.sh_link))
		return false;

	const uintptr_t names = (uintptr_t)elf_strptr(elf, section.header.sh_link, 0);
	for (size_t i = min_u64(data->d_size / sizeof(Elf32_Sym), INT_MAX); i-- > 0 && !table->is_too_large;) {
		GElf_Sym found;
		GElf_Shdr home;

		/* Dynamic symbols are in the order of their hashes, so each name is a cache miss. */
		if (i >= PREFETCH_SYMBOLS && gelf_getsym(data, (int)i - PREFETCH_SYMBOLS, &found))
			__builtin_prefetch((const void *)(names + found.st_name));
		if (!gelf_getsym(data, (int)i, &found) || found.st_shndx == SHN_UNDEF ||
		    found.st_shndx >= SHN_LORESERVE || !gelf_getshdr(elf_getscn(elf, found.st_shndx), &home))
			continue;

		const char *name = elf_strptr(elf, section.header.sh_link, found.st_name);
		if (!name || !names_code_or_data(&found, name, &home))
			continue;

		const size_t length = strnlen(name, SYMBOL_MAX_NAME_BYTES);
		const uint64_t start = found.st_value & ~(GELF_ST_TYPE(found.st_info) == STT_FUNC ? thumb_bit : 0);
		const struct symbol symbol = {
			.start = start,
			.end = found.st_size ? start + found.st_size : home.sh_addr + home.sh_size,
			.rank = rank_of(&found, name, length) & INT32_MAX,
			.is_open_ended = !found.st_size,
		};
		symbol_table_add(table, symbol, name, length);
	}
	return true;
}

struct stub_layout {
	uint64_t first, size, count;
};

static struct stub_layout stub_layout_of(Elf *elf)
{
	static const struct {
		uint16_t machine;
		uint8_t header_size, stub_size;
	} machines[] = {
		{ EM_X86_64, 16, 16 }, { EM_386, 16, 16 },   { EM_AARCH64, 32, 16 },
		{ EM_ARM, 20, 12 },    { EM_RISCV, 32, 16 }, { EM_S390, 32, 32 },
	};
	/* With indirect branch tracking, calls go through a second table, which has no header. */
	const struct elf_section second = elf_find_section(elf, ".plt.sec", 0);
	const struct elf_section stubs = second.scn ? second : elf_find_section(elf, ".plt", 0);

	for (size_t i = 0; stubs.scn && i < ARRAY_SIZE(machines); i++) {
		const uint64_t skipped = second.scn ? 0 : machines[i].header_size;

		if (machines[i].machine == machine_of(elf))
			return (struct stub_layout){ stubs.header.sh_addr + skipped, machines[i].stub_size,
						     sub_or_zero(stubs.header.sh_size, skipped) /
							     machines[i].stub_size };
	}
	return (struct stub_layout){ 0 };
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (!data || data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out) != NULL;
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

void elf_add_stubs(Elf *elf, struct symbol_table *table)
{
	const struct stub_layout stubs = stub_layout_of(elf);
	const struct elf_section with_addends = elf_find_section(elf, ".rela.plt", 0);
	const struct elf_section list = with_addends.scn ? with_addends : elf_find_section(elf, ".rel.plt", 0);
	const struct elf_section dynamic = elf_find_section(elf, NULL, SHT_DYNSYM);
	Elf_Data *relocations = elf_section_data(&list),
		 *targets = elf_strings_are_ended(elf, dynamic.header.sh_link) ? elf_section_data(&dynamic) : NULL;
	const uint64_t slot_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
	uint64_t first_slot = UINT64_MAX;
	struct buf name = { 0 };
	GElf_Rela relocation;

	/* Stubs are in the order of their slots in the offset table, which the relocations need not be. */
	for (int i = 0; get_relocation(relocations, i, &relocation); i++)
		first_slot = min_u64(first_slot, relocation.r_offset);
	for (int i = 0; !table->is_too_large && get_relocation(relocations, i, &relocation); i++) {
		const uint64_t index = (relocation.r_offset - first_slot) / slot_size;
		const uint64_t start = stubs.first + index * stubs.size;
		const char *target = NULL;
		GElf_Sym symbol;

		if (index >= stubs.count)
			continue;
		if (gelf_getsym(targets, (int)GELF_R_SYM(relocation.r_info), &symbol))
			target = elf_strptr(elf, dynamic.header.sh_link, symbol.st_name);
		buf_truncate(&name, 0);
		buf_printf(&name, "%.*s@plt", (int)SYMBOL_MAX_NAME_BYTES, target && *target ? target : "*ABS*");
		symbol_table_add(table, (struct symbol){ .start = start, .end = start + stubs.size }, buf_text(&name),
				 name.size);
	}
	table->names.failed |= name.failed;
	buf_free(&name);
}

bool elf_is_program(Elf *elf)
{
	const struct elf_section section = elf_find_section(elf, NULL, SHT_DYNAMIC);
	Elf_Data *data = elf_section_data(&section);
	GElf_Ehdr header;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
			return true;
	}
	return gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
}

void elf_list_segments(Elf *elf, struct buf *segments)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		const struct segment segment = { header.p_offset, header.p_filesz, header.p_vaddr,
						 header.p_flags & PF_X };

		if (header.p_type == PT_LOAD)
			buf_append(segments, &segment, sizeof(segment));
	}
}

bool elf_address_of(const struct buf *segments, uint64_t file_offset, uint64_t *address)
{
	const struct segment *list = (const void *)segments->data;

	for (size_t i = 0; i < segments->size / sizeof(*list); i++) {
		if (file_offset - list[i].file_offset < list[i].size) {
			*address = file_offset - list[i].file_offset + list[i].address;
			return true;
		}
	}
	return false;
}

uint64_t elf_offset_of(const struct buf *segments, uint64_t address)
{
	const struct segment *list = (const void *)segments->data;

	for (size_t i = 0; i < segments->size / sizeof(*list); i++) {
		if (address - list[i].address < list[i].size)
			return address - list[i].address + list[i].file_offset;
	}
	return address;
}

/* The segment of code that a mapping overlaps, or NULL. The mapping starts at a page, so it may start before that. */
static const struct segment *code_mapped_by(const struct buf *segments, const struct task_mapping *mapping)
{
	const struct segment *list = (const void *)segments->data;

	for (size_t i = 0; i < segments->size / sizeof(*list); i++) {
		if (list[i].is_code && (mapping->file_offset - list[i].file_offset < list[i].size ||
					list[i].file_offset - mapping->file_offset < mapping->end - mapping->start))
			return &list[i];
	}
	return NULL;
}

bool elf_move_to_code_at(const struct buf *segments, uint64_t address, struct task_mapping *mapping)
{
	const struct segment *list = (const void *)segments->data, *known = code_mapped_by(segments, mapping);

	for (size_t i = 0; known && i < segments->size / sizeof(*list); i++) {
		const uint64_t bias = mapping->start - mapping->file_offset + known->file_offset - known->address;
		const uint64_t start = list[i].address + bias;

		if (list[i].is_code && address - start < list[i].size) {
			mapping->start = start;
			mapping->end = start + list[i].size;
			mapping->file_offset = list[i].file_offset;
			return true;
		}
	}
	return false;
}

bool elf_add_go_symbols(Elf *elf, struct symbol_table *symbols)
{
	struct go_function function;
	struct go_table table;

	if (!go_binary_find_table(elf, ELF_MAX_TABLE_BYTES, &table))
		return false;
	for (uint64_t i = 0; !symbols->is_too_large && go_table_function(&table, i, &function); i++) {
		if (*function.name && function.start < function.end)
			symbol_table_add(symbols, (struct symbol){ .start = function.start, .end = function.end },
					 function.name, strlen(function.name));
	}
	return true;
}
