/*
 * elf_section.h - finds and reads a section of an ELF file that is within the limits of elf_limits.h.
 */
#ifndef FASTREC_TASK_ELF_SECTION_H
#define FASTREC_TASK_ELF_SECTION_H

#include <gelf.h>

struct elf_section {
	GElf_Shdr header;
	Elf_Scn *scn; /* NULL if there is no such section */
};

/* By name, or by type if that is NULL. One whose contents are not in the file does not count. */
struct elf_section elf_find_section(Elf *elf, const char *name, uint32_t type);

/* NULL if there is no section, or if it is empty or past the limit of a table. */
Elf_Data *elf_section_data(const struct elf_section *section);

#endif
