#include "task/binary_id.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "base/time/clock.h"
#include "task/proc/text.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xxhash.h>

#define STAMP_BIT (UINT64_C(1) << 63) /* the kernel's generations have 32 bits */
#define STAMPED_BYTES 4096	      /* Go's own id lies within them */
#define STAND_IN_INODE_OFFSET 4	      /* after zeros */
#define STAND_IN_STAMP_OFFSET 12

struct binary_id binary_id_of_build_id(const struct build_id *id)
{
	struct binary_id out = { .file.generation = 0, .has_build_id = true };

	out.file.build_id_size = id->size;
	memcpy(out.file.build_id, id->bytes, sizeof(id->bytes));
	return out;
}

/* Returns 0 unless the file is ELF. */
static uint64_t read_stamp(int fd, const struct stat *status)
{
	uint8_t start[STAMPED_BYTES];
	const ssize_t size = pread(fd, start, sizeof(start), 0);
	const uint64_t time_ns = ns_from_timespec(status->st_mtim);

	if (size < SELFMAG || memcmp(start, ELFMAG, SELFMAG) != 0)
		return 0;
	return STAMP_BIT | XXH3_64bits_withSeed(start, (size_t)size, time_ns) << 32 | (uint32_t)status->st_size;
}

struct binary_id binary_id_stamped(int fd, const union mapped_file_id *inode)
{
	struct binary_id id = { .file = *inode };
	struct stat status;

	id.file.generation = fstat(fd, &status) == 0 ? read_stamp(fd, &status) : 0;
	return id;
}

int binary_id_read(int fd, const union mapped_file_id *inode, struct binary_id *out)
{
	struct build_id id;
	const int rc = build_id_from_fd(fd, &id);

	if (rc == 0)
		*out = binary_id_of_build_id(&id);
	if (rc != -ENOENT)
		return rc;
	*out = binary_id_stamped(fd, inode);
	return out->file.generation ? 0 : -ENOEXEC;
}

struct binary_id binary_id_stand_in(const struct binary_id *id)
{
	struct build_id stand_in = { .size = BUILD_ID_MAX_BYTES };

	store_u64(stand_in.bytes + STAND_IN_INODE_OFFSET, id->file.inode);
	store_u64(stand_in.bytes + STAND_IN_STAMP_OFFSET, id->file.generation);
	return binary_id_of_build_id(&stand_in);
}

bool build_id_is_stand_in(const struct build_id *id)
{
	return id->size == BUILD_ID_MAX_BYTES && load_u32(id->bytes) == 0;
}

bool binary_id_own_build_id(const struct binary_id *id, struct build_id *out)
{
	return id->has_build_id && build_id_from_record(&id->file, out) && !build_id_is_stand_in(out);
}

/* Its stamp, or 0. */
static uint64_t stamp_of(const struct binary_id *id)
{
	const uint64_t stamp =
		id->has_build_id ? load_u64(id->file.build_id + STAND_IN_STAMP_OFFSET) : id->file.generation;

	return stamp & STAMP_BIT ? stamp : 0;
}

bool binary_id_key(const struct binary_id *id, struct build_id *out)
{
	const struct binary_id named = id->has_build_id ? *id : binary_id_stand_in(id);

	return build_id_from_record(&named.file, out) && (!build_id_is_stand_in(out) || stamp_of(id));
}

/* On btrfs and overlayfs, stat() gives other numbers than a mapping does. Mapping the file gives comparable ones. */
static int read_mapped_inode(int fd, union mapped_file_id *out)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	struct buf text = { 0 };
	struct proc_map map;

	if (page == MAP_FAILED)
		return resource_error_or(-errno, -ENOENT);

	const int rc = file_read("/proc/self/maps", &text);
	if (rc == 0)
		for (char *cursor = (char *)text.data, *line; (line = proc_next_line(&cursor));)
			if (proc_parse_map(line, &map) && map.start == (uintptr_t)page)
				*out = (union mapped_file_id){ .major = map.major,
							       .minor = map.minor,
							       .inode = map.inode };
	munmap(page, 1);
	buf_free(&text);
	return rc ? resource_error_or(rc, -ENOENT) : 0;
}

/* A file that replaces a deleted one often gets its inode number. A scan cannot know the generation, and gives 0. */
static bool is_other_generation(int fd, uint64_t generation)
{
	uint32_t version[2] = { 0 }; /* declared as a long, filled in as an int */

	return generation && syscall(SYS_ioctl, fd, FS_IOC_GETVERSION, version) == 0 && version[0] != generation;
}

/* A stand-in has no device. */
static bool is_same_inode(const struct binary_id *id, const union mapped_file_id *file)
{
	if (id->has_build_id)
		return load_u64(id->file.build_id + STAND_IN_INODE_OFFSET) == file->inode;
	return id->file.inode == file->inode && id->file.major == file->major && id->file.minor == file->minor;
}

int binary_id_confirm(const struct binary_id *id, int fd)
{
	struct build_id wanted;
	struct stat status;

	if (binary_id_own_build_id(id, &wanted))
		return binary_id_confirm_copy(id, fd);
	if (fstat(fd, &status) < 0)
		return resource_error_or(-errno, -ENOENT);
	if (stamp_of(id) ? stamp_of(id) != read_stamp(fd, &status)
			 : id->has_build_id || is_other_generation(fd, id->file.generation))
		return -ENOENT;

	union mapped_file_id file = { .major = major(status.st_dev),
				      .minor = minor(status.st_dev),
				      .inode = status.st_ino };
	const int rc = is_same_inode(id, &file) ? 0 : read_mapped_inode(fd, &file);
	return rc == 0 && !is_same_inode(id, &file) ? -ENOENT : rc;
}

int binary_id_confirm_copy(const struct binary_id *id, int fd)
{
	struct build_id wanted, found;
	struct stat status;

	if (binary_id_own_build_id(id, &wanted)) {
		const int rc = build_id_from_fd(fd, &found);

		return rc == 0 && !build_id_matches(&wanted, &found) ? -ENOENT : rc;
	}
	if (!stamp_of(id))
		return id->has_build_id ? -ENOENT : 0;
	return fstat(fd, &status) == 0 && (uint32_t)status.st_size == (uint32_t)stamp_of(id) ? 0 : -ENOENT;
}
