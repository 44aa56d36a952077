#include "symbol/kallsyms.h"

#include "base/system/file.h"
#include "symbol/line_reader.h"
#include "task/proc/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define KERNEL_SYMBOL_MAX_BYTES MIB /* kallsyms gives no sizes, and the last symbol has no successor */

static void kallsyms_free(struct kallsyms *kallsyms)
{
	struct dictionary_walk walk = { 0 };

	for (const struct entry *entry; (entry = dictionary_next(&kallsyms->owners, &walk));) {
		if (entry->pointer)
			buf_free(entry->pointer);
		free(entry->pointer);
	}
	dictionary_free(&kallsyms->owners);
}

void kallsyms_cache_free(struct kallsyms_cache *cache)
{
	kallsyms_free(&cache->named);
	kallsyms_free(&cache->running);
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

/* Reads the file, which may be a pipe, unless one has been read. Returns kallsyms->code. */
static int kallsyms_read(struct kallsyms *kallsyms, const char *path)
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

/* The lines of a module, or for "" the kernel's, each ended by a NUL and without the module's name. NULL if none. */
static const struct buf *kallsyms_lines(const struct kallsyms *kallsyms, const char *owner)
{
	const struct entry *entry = dictionary_find(&kallsyms->owners, owner, strlen(owner));

	return entry ? entry->pointer : NULL;
}

static void add_symbols(struct dso *dso, const struct buf *lines, const char *anchor)
{
	const char *const lines_end = buf_text(lines) + lines->size;
	const char *name;
	uint64_t address;

	for (const char *line = buf_text(lines); line < lines_end; line += strlen(line) + 1) {
		if (!proc_parse_symbol(line, &address, &name) || !address)
			continue;

		const size_t length = strcspn(name, " \t\r");
		if (strlen(anchor) == length && memcmp(name, anchor, length) == 0)
			dso->anchor = address;

		const char type = name[-2];
		const uint64_t end = address + min_u64(KERNEL_SYMBOL_MAX_BYTES, UINT64_MAX - address);
		if (strchr("TtWwDdBbRr", type) && name[0] != '$')
			symbol_table_add(&dso->symbols,
					 (struct symbol){ .start = address, .end = end, .is_open_ended = true }, name,
					 length);
	}
}

static uint64_t running_module_address(const char *name)
{
	struct proc_module module;
	struct buf text = { 0 };
	uint64_t address = 0;

	file_read("/proc/modules", &text);

	char *cursor = (char *)text.data;
	for (const char *line; (line = proc_next_line(&cursor));) {
		if (proc_parse_module(line, &module) && strcmp(module.name, name) == 0)
			address = module.address;
	}
	buf_free(&text);
	return address;
}

/* The kernel's path is "[kernel.kallsyms]" and the name of the symbol whose address the recording gives. */
static const char *add_owner(struct dso *dso, const struct kallsyms *kallsyms, bool is_running)
{
	char module[MODULE_NAME_BYTES] = "";
	const char *bracket = strchr(dso->path, ']');

	if (dso->kind == DSO_MODULE)
		module_name_of(dso->path, module);

	const struct buf *lines = dso->kind == DSO_KERNEL || *module ? kallsyms_lines(kallsyms, module) : NULL;
	if (lines)
		add_symbols(dso, lines, dso->kind == DSO_KERNEL && bracket ? bracket + 1 : "");
	if (dso->kind == DSO_MODULE)
		dso->anchor = is_running && lines ? running_module_address(module) : 0;
	if (dso->symbols.symbols.size)
		return NULL;
	return is_running && dso->kind == DSO_KERNEL
		       ? "/proc/kallsyms hides the addresses; run as root, or give --kallsyms"
		       : "kallsyms has no addresses for it";
}

void kallsyms_preload(struct kallsyms_cache *cache)
{
	if (!cache->named_path)
		kallsyms_read(&cache->running, "/proc/kallsyms");
}

static bool is_running(const struct dso *dso, bool same_release)
{
	struct build_id id;

	if (dso->id.size && build_id_from_kernel(dso->path, &id) == 0)
		return dso_id_matches(&dso->id, &id);
	return same_release;
}

/* `unreadable` is the problem to return if it cannot be read. */
static const char *load_file(struct dso *dso, struct kallsyms *kallsyms, const char *path, bool is_running,
			     const char *unreadable)
{
	const int rc = kallsyms_read(kallsyms, path);

	dso->symbols.names.failed |= rc == -ENOMEM;
	if (rc == -EFBIG)
		return dso_refuse(dso, "kallsyms has more than the limit of 128 MiB or 65,536 modules");
	return rc < 0 ? unreadable : add_owner(dso, kallsyms, is_running);
}

const char *kallsyms_load(struct dso *dso, struct kallsyms_cache *cache, bool same_release)
{
	const char *problem = "it is not the running kernel's build; give --kallsyms";
	struct kallsyms saved = { 0 };
	struct buf path = { 0 };

	if (cache->named_path)
		return load_file(dso, &cache->named, cache->named_path, false, "the --kallsyms file cannot be read");
	if (is_running(dso, same_release))
		return load_file(dso, &cache->running, "/proc/kallsyms", true, "/proc/kallsyms cannot be read");
	if (dso_cache_path(dso, "kallsyms", &path))
		problem = load_file(dso, &saved, buf_text(&path), false, problem);
	buf_free(&path);
	kallsyms_free(&saved);
	return problem;
}
