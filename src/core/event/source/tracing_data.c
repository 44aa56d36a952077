/*
 * tracing_data.c - the descriptions of its tracepoints that a recording carries.
 */
#include "base/system/file.h"
#include "core/event/source/tracefs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FTRACE_PREFIX "ftrace/"

struct packer {
	const char *tracefs;
	struct buf *out;
	struct buf file;
	bool needs_strings; /* a field may point at one of the kernel's constant strings */
	struct error *err;
};

static int read_file(struct packer *packer, const char *folder, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/events/%s/%s", packer->tracefs, folder, name);
	buf_truncate(&packer->file, 0);

	const int rc = file_read(path, &packer->file);

	return rc < 0 ? tracefs_cannot_read(path, rc, packer->err) : 0;
}

static int pack_file(struct packer *packer, const char *folder, const char *name)
{
	const int rc = read_file(packer, folder, name);

	buf_append_u64(packer->out, packer->file.size);
	buf_append(packer->out, buf_text(&packer->file), packer->file.size);
	return rc;
}

static int pack_preamble(struct packer *packer)
{
	static const char magic[] = "\x17\x08\x44tracing0.6";
	static const char *const headers[] = { "header_page", "header_event" };
	const uint8_t machine[] = { __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, sizeof(long) };
	int rc = 0;

	buf_append(packer->out, magic, sizeof(magic));
	buf_append(packer->out, machine, sizeof(machine));
	buf_append_u32(packer->out, (uint32_t)sysconf(_SC_PAGESIZE));
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(headers); i++) {
		buf_append(packer->out, headers[i], strlen(headers[i]) + 1);
		rc = pack_file(packer, ".", headers[i]);
	}
	return rc;
}

static int pack_formats(struct packer *packer, const char *const *paths, size_t count)
{
	int rc = 0;

	buf_append_u32(packer->out, (uint32_t)count);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		rc = pack_file(packer, paths[i], "format");
		packer->needs_strings |= strstr(buf_text(&packer->file), "char *") != NULL;
	}
	return rc;
}

static bool is_ftrace(const char *path)
{
	return strncmp(path, FTRACE_PREFIX, strlen(FTRACE_PREFIX)) == 0;
}

/* How many of the paths, from the first on, are in one system. */
static size_t system_size(const char *const *paths, size_t count)
{
	const size_t prefix = strcspn(paths[0], "/") + 1;
	size_t size = 1;

	while (size < count && strncmp(paths[0], paths[size], prefix) == 0)
		size++;
	return size;
}

static int pack_systems(struct packer *packer, const char *const *paths, size_t count)
{
	const size_t ftrace_count = is_ftrace(paths[0]) ? system_size(paths, count) : 0;
	uint32_t system_count = 0;
	int rc = pack_formats(packer, paths, ftrace_count);

	for (size_t i = ftrace_count; i < count; i += system_size(paths + i, count - i))
		system_count++;
	buf_append_u32(packer->out, system_count);
	for (size_t i = ftrace_count; rc == 0 && i < count; i += system_size(paths + i, count - i)) {
		buf_append(packer->out, paths[i], strcspn(paths[i], "/"));
		buf_append(packer->out, "", 1);
		rc = pack_formats(packer, paths + i, system_size(paths + i, count - i));
	}
	return rc;
}

static int pack_tables(struct packer *packer)
{
	const int rc = packer->needs_strings ? read_file(packer, "..", "printk_formats") : -ENOENT;
	const size_t strings_size = rc == 0 ? packer->file.size : 0;

	buf_append_u32(packer->out, 0); /* kallsyms */
	buf_append_u32(packer->out, (uint32_t)strings_size);
	buf_append(packer->out, buf_text(&packer->file), strings_size);
	buf_append_u64(packer->out, 0); /* saved_cmdlines */

	/* Without the strings, a reader shows their addresses. */
	return rc == -ENOENT || rc == -EACCES || rc == -EPERM ? 0 : rc;
}

static int ftrace_first(const void *a, const void *b)
{
	const char *left = *(const char *const *)a;
	const char *right = *(const char *const *)b;

	return is_ftrace(left) != is_ftrace(right) ? is_ftrace(right) - is_ftrace(left) : strcmp(left, right);
}

/* Fills paths with the recorded tracepoints, sorted and each once, and returns their number. */
static size_t collect_paths(const struct event_list *list, const char **paths)
{
	size_t count = 0;
	size_t distinct = 0;

	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].role == EVENT_SAMPLING && list->events[i].details->tracepoint)
			paths[count++] = list->events[i].details->tracepoint;
	qsort((void *)paths, count, sizeof(*paths), ftrace_first);
	for (size_t i = 0; i < count; i++)
		if (i == 0 || strcmp(paths[i], paths[distinct - 1]) != 0)
			paths[distinct++] = paths[i];
	return distinct;
}

static int pack(struct packer *packer, const char *const *paths, size_t count)
{
	int rc = pack_preamble(packer);

	if (rc == 0)
		rc = pack_systems(packer, paths, count);
	if (rc == 0)
		rc = pack_tables(packer);
	return rc == 0 && packer->out->failed ? error_no_memory(packer->err) : rc;
}

int event_list_tracing_data(const struct event_list *list, struct buf *out, struct error *err)
{
	struct packer packer = { .tracefs = list->details->host.tracefs, .out = out, .err = err };
	const char **paths = (const char **)calloc(list->count + 1, sizeof(*paths));

	if (!paths)
		return error_no_memory(err);

	const size_t count = collect_paths(list, paths);
	const int rc = count > 0 ? pack(&packer, paths, count) : 0;

	buf_free(&packer.file);
	free((void *)paths);
	return rc;
}
