#include "task/elf_id.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "task/elf_limits.h"
#include "task/proc/text.h"

#include <gelf.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

#define NOTES_MAX_BYTES MIB

static bool set_id(struct build_id *out, const void *bytes, size_t size)
{
	*out = (struct build_id){ .size = (uint8_t)min_u64(size, BUILD_ID_MAX_BYTES) };
	memcpy(out->bytes, bytes, out->size);
	return size > 0;
}

bool build_id_from_record(const union mapped_file_id *file, struct build_id *out)
{
	return set_id(out, file->build_id, file->build_id_size);
}

static bool is_build_id(const GElf_Nhdr *note, const uint8_t *owner)
{
	return note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
	       memcmp(owner, "GNU", sizeof("GNU")) == 0;
}

bool build_id_from_notes(const void *notes, size_t size, struct build_id *out)
{
	const uint8_t *bytes = notes;
	GElf_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, bytes + at, sizeof(note));

		const uint64_t owner = at + sizeof(note);
		const uint64_t body = owner + align_up(note.n_namesz, 4);
		if (body + note.n_descsz > size)
			return false;
		if (is_build_id(&note, bytes + owner))
			return set_id(out, bytes + body, note.n_descsz);
		at = body + align_up(note.n_descsz, 4);
	}
	return false;
}

static bool from_note_range(Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment, struct build_id *out)
{
	if (size > NOTES_MAX_BYTES)
		return false;

	Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)offset, size, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t owner, body;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &body));) {
		const uint8_t *bytes = data->d_buf;

		if (is_build_id(&note, bytes + owner))
			return set_id(out, bytes + body, note.n_descsz);
	}
	return false;
}

bool build_id_from_elf(Elf *elf, struct build_id *out)
{
	GElf_Phdr segment;
	GElf_Shdr header;

	/* Segments are at the start of the file, which is in memory already. Only sections are sure to be there. */
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE &&
		    from_note_range(elf, segment.p_offset, segment.p_filesz, segment.p_align, out))
			return true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    from_note_range(elf, header.sh_offset, header.sh_size, header.sh_addralign, out))
			return true;
	return false;
}

Elf *elf_open(int fd)
{
	if (elf_check_file_header(fd))
		return NULL;
	elf_version(EV_CURRENT);

	/* Read, not mapped: a file that shrinks meanwhile must not raise SIGBUS. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF && !elf_check_tables(elf))
		return elf;
	elf_end(elf);
	return NULL;
}

int build_id_from_fd(int fd, struct build_id *out)
{
	errno = 0; /* libelf's own error codes are private */

	Elf *elf = elf_open(fd);
	const bool found = elf && build_id_from_elf(elf, out);
	const int rc = found ? 0 : resource_error_or(-errno, -ENOENT);
	elf_end(elf);
	return rc;
}

const void *own_vdso(size_t *size)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	*size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	return header;
}

int build_id_from_own_vdso(struct build_id *out)
{
	size_t size;
	const ElfW(Ehdr) *header = own_vdso(&size);
	const uint8_t *bytes = (const void *)header;

	for (size_t i = 0; header && i < header->e_phnum; i++) {
		const ElfW(Phdr) *segment = (const void *)(bytes + header->e_phoff + i * header->e_phentsize);

		if (segment->p_type == PT_NOTE &&
		    build_id_from_notes(bytes + segment->p_offset, segment->p_filesz, out))
			return 0;
	}
	return -ENOENT;
}

int build_id_from_kernel(const char *path, struct build_id *out)
{
	char notes_path[64 + MODULE_NAME_BYTES] = "/sys/kernel/notes";
	char module[MODULE_NAME_BYTES];
	struct buf notes = { 0 };

	if (!is_kernel_text(path)) {
		if (!module_name_of(path, module))
			return -ENOENT;
		snprintf(notes_path, sizeof(notes_path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	}

	const int rc = file_read(notes_path, &notes);
	const bool found = rc == 0 && build_id_from_notes(notes.data, notes.size, out);
	buf_free(&notes);
	return found ? 0 : resource_error_or(rc, -ENOENT);
}
