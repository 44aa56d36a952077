#include "fastread/pack/strip.h"

#include "base/system/file.h"
#include "io/read/extent.h"
#include "io/read/temporary.h"
#include "symbol/elf_file.h"

#include <errno.h>
#include <fcntl.h>

#define ALIGNMENT 64 /* enough for any section that is not loaded */

struct strip {
	Elf *from, *to;
	GElf_Ehdr header;
	size_t names;  /* the section that has the sections' */
	uint64_t end;  /* of what has its place in the copy */
	uint64_t size; /* of the original */
};

static bool is_dwarf(const struct strip *strip, const GElf_Shdr *section)
{
	const char *name = elf_strptr(strip->from, strip->names, section->sh_name);

	if (!name || (section->sh_flags & SHF_ALLOC) || section->sh_type == SHT_NOBITS)
		return false;
	if (strncmp(name, ".rela.", 6) == 0)
		name += strlen(".rela");
	return (strncmp(name, ".debug_", 7) == 0 && strcmp(name, ".debug_frame") != 0) ||
	       strncmp(name, ".zdebug_", 8) == 0 || strcmp(name, ".gnu_debugaltlink") == 0;
}

/* What is loaded stays where it is. Returns false if there is no DWARF, or if the sections do not fit in the file. */
static bool measure(struct strip *strip)
{
	uint64_t kept_bytes = 0;
	bool has_dwarf = false;
	GElf_Shdr section;

	if (!gelf_getehdr(strip->from, &strip->header) || elf_getshdrstrndx(strip->from, &strip->names) < 0)
		return false;
	strip->end = max_u64(strip->header.e_ehsize,
			     strip->header.e_phoff + (uint64_t)strip->header.e_phnum * strip->header.e_phentsize);
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(strip->from, scn));) {
		if (!gelf_getshdr(scn, &section))
			return false;
		if (section.sh_type == SHT_NOBITS)
			continue;
		if (section.sh_size > sub_or_zero(strip->size, max_u64(section.sh_offset, kept_bytes)))
			return false;
		kept_bytes += section.sh_size;
		has_dwarf |= is_dwarf(strip, &section);
		if (section.sh_flags & SHF_ALLOC)
			strip->end = max_u64(strip->end, section.sh_offset + section.sh_size);
	}
	return has_dwarf && strip->end <= strip->size;
}

/* Sections keep their numbers, which symbols refer to. So one that is left out stays as an empty one without a name. */
static bool copy_section(struct strip *strip, Elf_Scn *from)
{
	Elf_Scn *to = elf_newscn(strip->to);
	GElf_Shdr section;

	if (!to || !gelf_getshdr(from, &section))
		return false;
	if (is_dwarf(strip, &section))
		section = (GElf_Shdr){ .sh_type = SHT_NOBITS };
	if (!(section.sh_flags & SHF_ALLOC)) {
		section.sh_offset = align_up(strip->end, ALIGNMENT);
		strip->end = section.sh_offset + (section.sh_type == SHT_NOBITS ? 0 : section.sh_size);
	}
	if (section.sh_type != SHT_NOBITS && section.sh_size) {
		const Elf_Data *bytes = elf_rawdata(from, NULL);
		Elf_Data *copy = bytes ? elf_newdata(to) : NULL;

		if (!copy)
			return false;
		*copy = (Elf_Data){ bytes->d_buf, ELF_T_BYTE, EV_CURRENT, bytes->d_size, 0, 1 };
	}
	return gelf_update_shdr(to, &section);
}

static bool copy_all(struct strip *strip)
{
	const uint16_t segments = strip->header.e_phnum;
	GElf_Phdr segment;

	if (!gelf_newehdr(strip->to, gelf_getclass(strip->from)) || (segments && !gelf_newphdr(strip->to, segments)))
		return false;
	for (int i = 0; i < segments; i++) {
		if (!gelf_getphdr(strip->from, i, &segment) || !gelf_update_phdr(strip->to, i, &segment))
			return false;
	}
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(strip->from, scn));) {
		if (!copy_section(strip, scn))
			return false;
	}
	strip->header.e_shoff = align_up(strip->end, ALIGNMENT);
	elf_flagelf(strip->to, ELF_C_SET, ELF_F_LAYOUT | ELF_F_PERMISSIVE);
	return gelf_update_ehdr(strip->to, &strip->header) && elf_update(strip->to, ELF_C_WRITE) >= 0;
}

static int write_copy(struct strip *strip)
{
	int fd = temporary_create();

	if (fd < 0)
		return fd;
	strip->to = elf_begin(fd, ELF_C_WRITE, NULL);
	errno = 0;

	const int rc = strip->to && copy_all(strip) ? 0 : errno ? -errno : -ENOEXEC;
	elf_end(strip->to);
	if (rc < 0)
		file_close(&fd);
	return rc < 0 ? rc : fd;
}

int strip_dwarf(int fd, const struct build_id *key)
{
	struct extent whole = { 0 };
	struct elf_file file;
	int rc = -ENODATA;

	if (extent_of_file(fd, &whole) < 0 || elf_file_adopt(&file, fcntl(fd, F_DUPFD_CLOEXEC, 0)))
		return rc;

	struct strip strip = { .from = file.elf, .size = whole.size };
	if (build_id_matches(key, &file.id) && measure(&strip))
		rc = write_copy(&strip);
	elf_file_close(&file);
	return rc;
}
