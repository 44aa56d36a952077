#include "task/elf_section.h"

#include "task/elf_limits.h"

struct elf_section elf_find_section(Elf *elf, const char *name, uint32_t type)
{
	struct elf_section section = { 0 };
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	while ((section.scn = elf_nextscn(elf, section.scn))) {
		if (!gelf_getshdr(section.scn, &section.header) || section.header.sh_type == SHT_NOBITS)
			continue;

		const char *found = name ? elf_strptr(elf, names, section.header.sh_name) : NULL;
		if (name ? found && strcmp(found, name) == 0 : section.header.sh_type == type)
			break;
	}
	return section;
}

Elf_Data *elf_section_data(const struct elf_section *section)
{
	Elf_Data *data =
		section->scn && section->header.sh_size <= ELF_MAX_TABLE_BYTES ? elf_getdata(section->scn, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}
