#include "task/elf_limits.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <unistd.h>

#define MAX_SEGMENTS 1024
#define MAX_SECTION_NAMES_BYTES (16 * MIB)
#define MAX_SECTION_NAME_BYTES (4 * KIB)
#define MAX_NOTES 1024
#define MAX_NOTE_BYTES (64 * MIB) /* of all that are small enough to be searched for a build id */
#define SEARCHED_NOTE_BYTES MIB

const char *elf_check_header(const void *start, size_t size)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (size < sizeof(header) || memcmp(start, ELFMAG, SELFMAG) != 0)
		return NULL;
	memcpy(&header, start, sizeof(header));

	/* A count that does not fit in the header is given there as 0, in either byte order. */
	const bool has_too_many = header.wide.e_ident[EI_CLASS] == ELFCLASS64
					  ? header.wide.e_shoff && !header.wide.e_shnum
					  : header.narrow.e_shoff && !header.narrow.e_shnum;
	return has_too_many ? "the file has more than the limit of 65,279 sections" : NULL;
}

const char *elf_check_file_header(int fd)
{
	Elf64_Ehdr header;
	const ssize_t size = pread(fd, &header, sizeof(header), 0);

	return size < 0 ? NULL : elf_check_header(&header, (size_t)size);
}

struct notes {
	uint64_t count, bytes;
};

static void count_note(struct notes *notes, uint64_t size)
{
	notes->count++;
	notes->bytes += size <= SEARCHED_NOTE_BYTES ? size : 0;
}

/* Whether the section is needed for the symbols. */
static bool is_read(Elf *elf, const GElf_Shdr *section, size_t names)
{
	static const char *const by_name[] = { ".rela.plt", ".rel.plt", ".gnu_debuglink" };
	const char *name = elf_strptr(elf, names, section->sh_name);

	for (size_t i = 0; name && i < ARRAY_SIZE(by_name); i++) {
		if (strcmp(name, by_name[i]) == 0)
			return section->sh_type != SHT_NOBITS;
	}
	return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM;
}

/* Of a section with SHF_COMPRESSED, or else 0. gelf_getchdr() would read all of the section, and keep it. */
static uint64_t unpacked_size(Elf *elf, const GElf_Shdr *header)
{
	const bool is_wide = gelf_getclass(elf) == ELFCLASS64;
	const Elf_Data *data =
		header->sh_flags & SHF_COMPRESSED
			? elf_getdata_rawchunk(elf, (int64_t)header->sh_offset,
					       is_wide ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr), ELF_T_CHDR)
			: NULL;

	if (!data)
		return 0;

	const uint8_t *bytes = data->d_buf;
	return is_wide ? load_u64(bytes + offsetof(Elf64_Chdr, ch_size))
		       : load_u32(bytes + offsetof(Elf32_Chdr, ch_size));
}

static uint64_t string_table_bytes(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB)
		return 0;
	return max_u64(header.sh_size, unpacked_size(elf, &header));
}

bool elf_strings_are_ended(Elf *elf, size_t index)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, index), &header))
		return false;

	const uint64_t size = header.sh_flags & SHF_COMPRESSED ? unpacked_size(elf, &header) : header.sh_size;
	return size && elf_strptr(elf, index, size - 1);
}

static bool has_costly_names(Elf *elf, size_t names)
{
	const uint64_t size = string_table_bytes(elf, elf_getscn(elf, names));
	GElf_Shdr header;

	if (size < MAX_SECTION_NAME_BYTES)
		return false;
	if (size > MAX_SECTION_NAMES_BYTES || !elf_strings_are_ended(elf, names))
		return true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

		if (name && strnlen(name, MAX_SECTION_NAME_BYTES) == MAX_SECTION_NAME_BYTES)
			return true;
	}
	return false;
}

static const char *check_sections(Elf *elf)
{
	static const char large_table[] = "a table in the file is larger than the limit of 1 GiB";
	GElf_Shdr header;
	size_t names = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (string_table_bytes(elf, section) > ELF_MAX_TABLE_BYTES)
			return large_table;
	}
	elf_getshdrstrndx(elf, &names);
	if (has_costly_names(elf, names))
		return "the names of the file's sections have no end, or pass the limit of 4 KiB each and 16 MiB "
		       "together";
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_size > ELF_MAX_TABLE_BYTES &&
		    is_read(elf, &header, names))
			return large_table;
	}
	return NULL;
}

const char *elf_check_tables(Elf *elf)
{
	struct notes notes = { 0 };
	size_t segment_count = 0;
	GElf_Phdr segment;
	GElf_Shdr header;

	if (elf_getphdrnum(elf, &segment_count) == 0 && segment_count > MAX_SEGMENTS)
		return "the file has more than the limit of 1,024 segments";
	for (int i = 0; i < (int)segment_count && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE)
			count_note(&notes, segment.p_filesz);
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			count_note(&notes, header.sh_size);
	}
	if (notes.count > MAX_NOTES || notes.bytes > MAX_NOTE_BYTES)
		return "the file has more than the limit of 1,024 notes, or 64 MiB of them";
	return check_sections(elf);
}

static uint64_t unpacked_dwarf_size(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	if (header->sh_flags & SHF_COMPRESSED)
		return unpacked_size(elf, header);

	const ssize_t size = name && strncmp(name, ".zdebug", 7) == 0 ? dwelf_scn_gnu_compressed_size(section) : 0;
	return size < 0 ? 0 : (uint64_t)size;
}

uint64_t elf_dwarf_bytes(Elf *elf, uint64_t limit_bytes)
{
	uint64_t total = 0;
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; total <= limit_bytes && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *name = elf_strptr(elf, names, header.sh_name);
		if (header.sh_type != SHT_GROUP && !(name && (strstr(name, "debug") || strstr(name, "gdb_index"))))
			continue;
		total += min_u64(header.sh_size, limit_bytes + 1);
		if (total <= limit_bytes)
			total += min_u64(unpacked_dwarf_size(elf, section, &header, name), limit_bytes + 1);
	}
	return total;
}
