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
