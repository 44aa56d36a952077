#include "task/proc/modules.h"

#include "base/container/hash.h"
#include "base/container/map64.h"
#include "base/system/file.h"
#include "base/system/resource_error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

/* Where the files of the running kernel's modules are. */
struct module_files {
	const char *folder;
	struct buf index;     /* modules.dep */
	struct map64 by_name; /* from a hash of the name to a path in the index */
};

static int compare_addresses(const void *left, const void *right)
{
	const struct proc_module *a = left;
	const struct proc_module *b = right;

	return compare_numbers(a->address, b->address);
}

int modules_parse(char *text, struct buf *out)
{
	struct proc_module module = { 0 };

	for (const char *line; (line = proc_next_line(&text));)
		if (proc_parse_module(line, &module) && module.address)
			buf_append(out, &module, sizeof(module));
	if (out->failed)
		return -ENOMEM;
	if (!out->size)
		return 0;

	/* Since Linux 6.4 the size includes data that lies elsewhere, and so can reach into the next module's code. */
	struct proc_module *modules = (void *)out->data;
	const size_t count = out->size / sizeof(module);
	qsort(modules, count, sizeof(module), compare_addresses);
	for (size_t i = 1; i < count; i++)
		modules[i - 1].size = min_u64(modules[i - 1].size, modules[i].address - modules[i - 1].address);
	return 0;
}

int modules_list(struct buf *out)
{
	struct buf text = { 0 };
	int rc = file_read("/proc/modules", &text);

	if (rc == 0)
		rc = modules_parse((char *)text.data, out);
	buf_free(&text);
	return resource_error_or(rc, 0);
}

uint64_t modules_address_of(const struct buf *list, const char *path)
{
	const struct proc_module *modules = (const void *)list->data;
	char name[MODULE_NAME_BYTES];

	if (!module_name_of(path, name))
		return 0;
	for (size_t i = 0; i < list->size / sizeof(*modules); i++)
		if (strcmp(modules[i].name, name) == 0)
			return modules[i].address;
	return 0;
}

uint64_t module_address_of(const char *path)
{
	struct buf list = { 0 };

	modules_list(&list);

	const uint64_t address = modules_address_of(&list, path);
	buf_free(&list);
	return address;
}

static uint64_t key_of(const char *name)
{
	return hash_bytes(HASH_START, name, strlen(name));
}

static int find_files(struct module_files *files, const struct proc_module *modules, size_t count)
{
	char path[PATH_MAX];
	char name[MODULE_NAME_BYTES];

	for (size_t i = 0; i < count; i++)
		if (!map64_insert(&files->by_name, key_of(modules[i].name)))
			return -ENOMEM;
	snprintf(path, sizeof(path), "%smodules.dep", files->folder);

	const int rc = file_read(path, &files->index);
	if (is_resource_error(rc))
		return rc;

	for (char *cursor = (char *)files->index.data, *line; (line = proc_next_line(&cursor));) {
		line[strcspn(line, ":")] = 0;

		struct map64_slot *slot = module_name_of(line, name) ? map64_find(&files->by_name, key_of(name)) : NULL;
		if (slot && !slot->pointer)
			slot->pointer = line;
	}
	return 0;
}

int emit_kernel_map(const struct record_sink *sink, uint64_t start, uint64_t length, uint64_t file_offset,
		    const char *path)
{
	const struct record_mmap map = { .header = { .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL },
					 .pid = KERNEL_PID,
					 .start = start,
					 .length = length,
					 .file_offset = file_offset };

	return record_emit(sink, &map.header, sizeof(map), path);
}

/* perf takes any other file, such as xfs.ko.zst, for the kernel itself. */
static bool perf_takes_for_module(const char *path)
{
	const char *suffix = strchr(file_name_of(path), '.');

	return suffix && (strcmp(suffix, ".ko") == 0 || strcmp(suffix, ".ko.gz") == 0 || strcmp(suffix, ".ko.xz") == 0);
}

static int emit_module(const struct module_files *files, const struct proc_module *module,
		       const struct record_sink *sink)
{
	const struct map64_slot *slot = map64_find(&files->by_name, key_of(module->name));
	const char *file = slot ? slot->pointer : NULL;
	char path[PATH_MAX];

	if (file && perf_takes_for_module(file))
		snprintf(path, sizeof(path), "%s%s", file[0] == '/' ? "" : files->folder, file);
	else
		snprintf(path, sizeof(path), "[%s]", module->name);
	return emit_kernel_map(sink, module->address, module->size, 0, path);
}

int modules_emit_from(const char *folder, const struct buf *modules, const struct record_sink *sink)
{
	const struct proc_module *list = (const void *)modules->data;
	const size_t count = modules->size / sizeof(*list);
	struct module_files files = { .folder = folder };
	int rc = count ? find_files(&files, list, count) : 0;

	for (size_t i = 0; i < count && rc == 0; i++)
		rc = emit_module(&files, &list[i], sink);
	buf_free(&files.index);
	map64_free(&files.by_name);
	return rc;
}

int modules_emit(const struct buf *modules, const struct record_sink *sink)
{
	struct utsname system = { 0 };
	char folder[sizeof(system.release) + 16];

	uname(&system);
	snprintf(folder, sizeof(folder), "/lib/modules/%s/", system.release);
	return modules_emit_from(folder, modules, sink);
}
