/*
 * The symbols that come as text: kallsyms for the kernel and its modules, and perf-PID.map for compiled-at-run-time
 * code.
 */
#include "fastread/symbols/image.h"

#include "base/file.h"
#include "core/task/proc/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define KERNEL_SYMBOL_MAX_BYTES MIB /* kallsyms gives no sizes, and the last symbol has no successor */
#define KALLSYMS_LINE_BYTES 1024
#define JIT_PATH_BYTES 32

/* Copies the next line, cut to fit, and moves on. Returns false at the end. */
static bool copy_line(const char **cursor, char line[static KALLSYMS_LINE_BYTES])
{
	const size_t length = strcspn(*cursor, "\n"), kept = min_u64(length, KALLSYMS_LINE_BYTES - 1);

	if (!**cursor)
		return false;
	memcpy(line, *cursor, kept);
	line[kept] = 0;
	*cursor += length + ((*cursor)[length] != 0);
	return true;
}

/* `owner` is what follows the names of the image's symbols: "[module]", or "" for the kernel. */
static void add_kallsyms(struct image *image, const char *text, const char *owner, const char *anchor)
{
	char line[KALLSYMS_LINE_BYTES];
	const char *name;
	uint64_t address;

	while (copy_line(&text, line)) {
		if ((*owner && !strstr(line, owner)) || !proc_parse_symbol(line, &address, &name) || !address)
			continue;

		const size_t length = strcspn(name, " \t\r");
		if (!*owner && strchr(name + length, '['))
			continue;
		if (strlen(anchor) == length && memcmp(name, anchor, length) == 0)
			image->anchor = address;

		const char type = name[-2];
		const uint64_t end = address + min_u64(KERNEL_SYMBOL_MAX_BYTES, UINT64_MAX - address);
		if (strchr("TtWwDdBbRr", type) && name[0] != '$')
			symbol_table_add(&image->symbols,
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
static const char *add_listing(struct image *image, const struct buf *text, bool is_running)
{
	char module[MODULE_NAME_BYTES] = "", owner[MODULE_NAME_BYTES + 2] = "";
	const char *bracket = strchr(image->path, ']');

	if (image->kind == IMAGE_MODULE) {
		module_name_of(image->path, module);
		snprintf(owner, sizeof(owner), "[%s]", module);
	}
	add_kallsyms(image, buf_text(text), owner, image->kind == IMAGE_KERNEL && bracket ? bracket + 1 : "");
	if (image->kind == IMAGE_MODULE)
		image->anchor = is_running ? running_module_address(module) : 0;
	if (image->symbols.symbols.size)
		return NULL;
	return is_running && image->kind == IMAGE_KERNEL
		       ? "/proc/kallsyms hides the addresses; run as root, or give --kallsyms"
		       : "kallsyms has no addresses for it";
}

int image_read_kallsyms(struct image_search *search)
{
	return search->running_kallsyms.size ? 0 : file_read("/proc/kallsyms", &search->running_kallsyms);
}

static bool is_running(const struct image *image, const struct image_search *search)
{
	struct build_id id;

	if (image->id.size && build_id_from_kernel(image->path, &id) == 0)
		return image_id_matches(&image->id, &id);
	return search->same_release;
}

const char *image_load_kernel(struct image *image, struct image_search *search)
{
	const char *problem = "it is not the running kernel's build; give --kallsyms";
	struct buf path = { 0 }, text = { 0 };

	if (search->kallsyms) {
		problem = file_read(search->kallsyms, &text) < 0 ? "the --kallsyms file cannot be read"
								 : add_listing(image, &text, false);
	} else if (is_running(image, search)) {
		problem = image_read_kallsyms(search) < 0 ? "/proc/kallsyms cannot be read"
							  : add_listing(image, &search->running_kallsyms, true);
	} else if (image_cache_path(image, "kallsyms", &path) && file_read(buf_text(&path), &text) == 0) {
		problem = add_listing(image, &text, false);
	}
	image->symbols.names.failed |= text.failed || search->running_kallsyms.failed;
	buf_free(&path);
	buf_free(&text);
	return problem;
}

/* A line is START SIZE NAME, with both numbers in hexadecimal. */
static void add_jit_line(struct image *image, const char *line)
{
	char *size_text, *name;
	const uint64_t start = strtoull(line, &size_text, 16);
	const uint64_t size = strtoull(size_text, &name, 16);

	if (name == size_text || (*name != ' ' && *name != '\t'))
		return;
	name += strspn(name, " \t");
	if (*name)
		symbol_table_add(&image->symbols, (struct symbol){ .start = start, .end = start + size }, name,
				 strcspn(name, "\r"));
}

/* The folder is shared, so a link or a device there is not taken for a map. */
static bool find_jit_map(uint32_t pid, char path[static JIT_PATH_BYTES], struct stat *status)
{
	snprintf(path, JIT_PATH_BYTES, "/tmp/perf-%" PRIu32 ".map", pid);
	return lstat(path, status) == 0 && S_ISREG(status->st_mode);
}

bool image_has_jit_map(uint32_t pid)
{
	char path[JIT_PATH_BYTES];
	struct stat status;

	return find_jit_map(pid, path, &status);
}

const char *image_load_jit(struct image *image)
{
	char path[JIT_PATH_BYTES];
	struct buf text = { 0 };
	struct stat status;

	if (!find_jit_map(image->pid, path, &status))
		return "the process wrote no /tmp/perf-PID.map";
	if (image->loaded && (uint64_t)status.st_size == image->map_bytes)
		return image->problem;
	symbol_table_free(&image->symbols);

	const int rc = file_read(path, &text);
	char *cursor = (char *)text.data;
	for (const char *line; (line = proc_next_line(&cursor));)
		add_jit_line(image, line);
	image->map_bytes = text.size;
	image->symbols.names.failed |= rc == -ENOMEM;
	buf_free(&text);
	return rc < 0 ? "its /tmp/perf-PID.map cannot be read" : NULL;
}
