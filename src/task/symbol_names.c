#include "task/symbol_names.h"

#include "task/elf_id.h"

#include <gelf.h>
#include <xxhash.h>

#define NAMES_MAX_BYTES (64 * MIB)

struct symbol_names symbol_names_of(int fd)
{
	Elf *elf = elf_open(fd);
	const Elf_Data *data = NULL;
	struct symbol_names names = { 0 };
	GElf_Shdr header = { 0 };
	Elf_Scn *section = NULL;

	while (header.sh_type != SHT_SYMTAB && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		continue;
	section = header.sh_type == SHT_SYMTAB ? elf_getscn(elf, header.sh_link) : NULL;
	if (gelf_getshdr(section, &header) && header.sh_size <= NAMES_MAX_BYTES)
		data = elf_rawdata(section, NULL);
	if (data && data->d_buf)
		names = (struct symbol_names){ (uint32_t)data->d_size,
					       (uint32_t)XXH3_64bits(data->d_buf, data->d_size) };
	elf_end(elf);
	return names;
}
