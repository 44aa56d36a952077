#include "symbol/store/elf_parts.h"

#include "task/elf_limits.h"

#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

static void read_debug_link(int fd, const GElf_Shdr *header, char name[static NAME_MAX + 1])
{
	const ssize_t size = pread(fd, name, min_u64(header->sh_size, NAME_MAX + 1), (off_t)header->sh_offset);

	if (size <= 0 || !memchr(name, '\0', (size_t)size) || strchr(name, '/'))
		name[0] = '\0';
}

static void read_sections(int fd, Elf *elf, struct elf_parts *parts)
{
	GElf_Shdr header;
	size_t names;

	if (elf_check_tables(elf) || elf_getshdrstrndx(elf, &names) < 0)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name);

		if (!name || header.sh_type == SHT_NOBITS)
			continue;
		parts->has_symtab |= header.sh_type == SHT_SYMTAB;
		parts->has_dwarf |= strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0;
		if (strcmp(name, ".gnu_debuglink") == 0)
			read_debug_link(fd, &header, parts->debug_link);
	}
}

struct elf_parts elf_parts_read(int fd)
{
	struct elf_parts parts = { 0 };
	struct stat status;
	GElf_Ehdr header;

	if (elf_check_file_header(fd))
		return (struct elf_parts){ .is_whole = true };
	elf_version(EV_CURRENT);

	/* Read, not mapped: a file that shrinks meanwhile must not raise SIGBUS. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && gelf_getehdr(elf, &header) && fstat(fd, &status) == 0)
		parts.is_whole = (uint64_t)header.e_shnum * header.e_shentsize <=
				 sub_or_zero((uint64_t)status.st_size, header.e_shoff);
	if (parts.is_whole)
		read_sections(fd, elf, &parts);
	elf_end(elf);
	return parts;
}
