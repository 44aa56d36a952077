#include "symbol/elf_file.h"

#include "base/system/file.h"
#include "task/elf_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOTDIR ? -ENOENT : -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOENT;

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	file->elf = NULL;
	file_close(&file->fd);
}

static const char *examine(struct elf_file *file)
{
	const bool is_elf = file->elf && elf_kind(file->elf) == ELF_K_ELF;

	if (is_elf)
		file->limit = elf_check_tables(file->elf);
	if (!is_elf || file->limit) {
		elf_file_close(file);
		return file->limit ? file->limit : "the file is not an ELF binary";
	}
	if (!build_id_from_elf(file->elf, &file->id))
		file->id = (struct build_id){ 0 };
	return NULL;
}

const char *elf_file_adopt(struct elf_file *file, int fd)
{
	*file = (struct elf_file){ .fd = fd < 0 ? -1 : fd };
	if (fd < 0)
		return fd == -ENOENT ? "the file is not on this machine" : "the file cannot be opened";
	elf_version(EV_CURRENT);
	file->limit = elf_check_file_header(fd);
	/* Read, not mapped: a file that shrinks meanwhile must not raise SIGBUS. */
	file->elf = file->limit ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	return examine(file);
}

const char *elf_file_from_memory(struct elf_file *file, struct buf *bytes)
{
	*file = (struct elf_file){ .fd = -1, .limit = elf_check_header(bytes->data, bytes->size) };
	elf_version(EV_CURRENT);
	file->elf = file->limit || bytes->failed ? NULL : elf_memory((char *)bytes->data, bytes->size);
	return examine(file);
}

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
