#include "fastread/symbols/kallsyms.h"

#include "base/system/file.h"
#include "fastread/symbols/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

void kallsyms_free(struct kallsyms *kallsyms)
{
	struct dictionary_walk walk = { 0 };

	for (const struct entry *entry; (entry = dictionary_next(&kallsyms->owners, &walk));) {
		if (entry->pointer)
			buf_free(entry->pointer);
		free(entry->pointer);
	}
	dictionary_free(&kallsyms->owners);
}

/* A line is ADDRESS TYPE NAME, and then [MODULE] unless it is the kernel's. */
static int add_line(void *context, const char *line)
{
	struct kallsyms *kallsyms = context;
	const size_t length = strcspn(line, "[");
	const char *owner = line + length + (line[length] != 0);
	struct entry *entry = dictionary_add(&kallsyms->owners, owner, strcspn(owner, "]"));

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct buf));
	if (!entry || !entry->pointer)
		return -ENOMEM;
	buf_append(entry->pointer, line, length);
	if (!buf_extend(entry->pointer, 1))
		return -ENOMEM;
	return kallsyms->owners.count > KALLSYMS_MAX_OWNERS ? -EFBIG : 0;
}

int kallsyms_read(struct kallsyms *kallsyms, const char *path)
{
	if (kallsyms->is_read)
		return kallsyms->code;

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	kallsyms->is_read = true;
	kallsyms->code = fd < 0 ? -errno : read_lines(fd, KALLSYMS_MAX_BYTES, add_line, kallsyms);
	file_close(&fd);
	if (kallsyms->code)
		kallsyms_free(kallsyms);
	return kallsyms->code;
}

const struct buf *kallsyms_lines(const struct kallsyms *kallsyms, const char *owner)
{
	const struct entry *entry = dictionary_find(&kallsyms->owners, owner, strlen(owner));

	return entry ? entry->pointer : NULL;
}
