#include "io/read/pack.h"

#include "base/system/file.h"
#include "io/read/temporary.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

void pack_free(struct pack *pack)
{
	struct dictionary_walk walk = { 0 };

	for (const struct dictionary_entry *entry; (entry = dictionary_next(&pack->members, &walk));) {
		struct pack_member *member = entry->pointer;

		if (member)
			buf_free(&member->parts);
		free(member);
	}
	dictionary_free(&pack->members);
	dictionary_free(&pack->labels);
	buf_free(&pack->recordings);
	file_close(&pack->fd);
}

int pack_add(struct pack *pack, const char *path, struct pack_member **out)
{
	struct dictionary_entry *entry = dictionary_add(&pack->members, path, strlen(path));
	struct buf label = { 0 };

	if (!entry)
		return -ENOMEM;
	*out = entry->pointer;
	if (*out)
		return -EEXIST;
	buf_printf(&label, "%s:%s", pack->name, path);

	const char *kept = dictionary_text(&pack->labels, buf_text(&label));
	*out = entry->pointer = label.failed || pack->labels.failed ? NULL : malloc(sizeof(**out));
	buf_free(&label);
	if (!*out)
		return -ENOMEM;
	**out = (struct pack_member){ .path = entry->key, .label = kept, .extent.fd = -1 };
	return 0;
}

struct pack_member *pack_find(const struct pack *pack, const char *path)
{
	const struct dictionary_entry *entry = dictionary_find(&pack->members, path, strlen(path));

	return entry ? entry->pointer : NULL;
}

static void fail(const struct pack *pack, struct pack_member *member, const struct error *err)
{
	member->has_failed = true;
	pack->on_error(pack->context, err);
}

bool pack_verify(const struct pack *pack, struct pack_member *member)
{
	struct error err;
	uint64_t checksum;

	if (member->is_verified || !member->has_checksum)
		return !member->has_failed;
	member->is_verified = true;

	const int rc = extent_read(member->extent, NULL, NULL, &checksum);
	if (rc == 0 && checksum == member->checksum)
		return true;
	if (rc < 0)
		error_set(&err, rc, "cannot read %s: %s", member->label, strerror(-rc));
	else
		error_set(&err, -EBADMSG,
			  "%s is damaged: it does not match its checksum; use another copy if there is one",
			  member->label);
	fail(pack, member, &err);
	return false;
}

static int append(void *fd, const void *bytes, size_t size)
{
	return file_write_all(*(const int *)fd, bytes, size);
}

int pack_extract(const struct pack *pack, struct pack_member *member)
{
	struct error err;
	uint64_t checksum;

	if (!member)
		return -ENOENT;
	if (!pack_verify(pack, member))
		return -EBADMSG;

	int fd = temporary_create();
	int rc = fd < 0 ? fd : temporary_check_space(fd, member->extent.size);
	if (rc == 0)
		rc = extent_read(member->extent, append, &fd, &checksum);
	if (rc == 0 && lseek(fd, 0, SEEK_SET) < 0)
		rc = -errno;
	if (rc == 0)
		return fd;
	file_close(&fd);
	error_set(&err, rc, "cannot copy %s to a temporary file: %s; set TMPDIR to a folder with room", member->label,
		  strerror(-rc));
	fail(pack, member, &err);
	return -EBADMSG;
}
