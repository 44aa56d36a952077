/*
 * The symbols that come as text: kallsyms for the kernel and its modules, and perf-PID.map for compiled-at-run-time
 * code.
 */
#include "fastread/symbols/image.h"

#include "base/system/file.h"
#include "fastread/symbols/line_reader.h"
#include "task/proc/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define KERNEL_SYMBOL_MAX_BYTES MIB /* kallsyms gives no sizes, and the last symbol has no successor */
#define JIT_MAP_MAX_BYTES (512 * MIB)
#define JIT_PATH_BYTES 32

static void add_kallsyms(struct image *image, const struct buf *lines, const char *anchor)
{
	const char *const lines_end = buf_text(lines) + lines->size;
	const char *name;
	uint64_t address;

	for (const char *line = buf_text(lines); line < lines_end; line += strlen(line) + 1) {
		if (!proc_parse_symbol(line, &address, &name) || !address)
			continue;

		const size_t length = strcspn(name, " \t\r");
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
static const char *add_listing(struct image *image, const struct kallsyms *kallsyms, bool is_running)
{
	char module[MODULE_NAME_BYTES] = "";
	const char *bracket = strchr(image->path, ']');

	if (image->kind == IMAGE_MODULE)
		module_name_of(image->path, module);

	const struct buf *lines = image->kind == IMAGE_KERNEL || *module ? kallsyms_lines(kallsyms, module) : NULL;
	if (lines)
		add_kallsyms(image, lines, image->kind == IMAGE_KERNEL && bracket ? bracket + 1 : "");
	if (image->kind == IMAGE_MODULE)
		image->anchor = is_running && lines ? running_module_address(module) : 0;
	if (image->symbols.symbols.size)
		return NULL;
	return is_running && image->kind == IMAGE_KERNEL
		       ? "/proc/kallsyms hides the addresses; run as root, or give --kallsyms"
		       : "kallsyms has no addresses for it";
}

void image_read_kallsyms(struct image_search *search)
{
	kallsyms_read(&search->running, "/proc/kallsyms");
}

static bool is_running(const struct image *image, const struct image_search *search)
{
	struct build_id id;

	if (image->id.size && build_id_from_kernel(image->path, &id) == 0)
		return image_id_matches(&image->id, &id);
	return search->same_release;
}

/* `unreadable` is the problem to return if it cannot be read. */
static const char *load_listing(struct image *image, struct kallsyms *kallsyms, const char *path, bool is_running,
				const char *unreadable)
{
	const int rc = kallsyms_read(kallsyms, path);

	image->symbols.names.failed |= rc == -ENOMEM;
	if (rc == -EFBIG)
		return image_refuse(image, "kallsyms has more than the limit of 128 MiB or 65,536 modules");
	return rc < 0 ? unreadable : add_listing(image, kallsyms, is_running);
}

const char *image_load_kernel(struct image *image, struct image_search *search)
{
	const char *problem = "it is not the running kernel's build; give --kallsyms";
	struct kallsyms cached = { 0 };
	struct buf path = { 0 };

	if (search->kallsyms)
		return load_listing(image, &search->named, search->kallsyms, false,
				    "the --kallsyms file cannot be read");
	if (is_running(image, search))
		return load_listing(image, &search->running, "/proc/kallsyms", true, "/proc/kallsyms cannot be read");
	if (image_cache_path(image, "kallsyms", &path))
		problem = load_listing(image, &cached, buf_text(&path), false, problem);
	buf_free(&path);
	kallsyms_free(&cached);
	return problem;
}

/* A line is START SIZE NAME, with both numbers in hexadecimal. */
static int add_jit_line(void *context, const char *line)
{
	struct image *image = context;
	char *size_text, *name;
	const uint64_t start = strtoull(line, &size_text, 16);
	const uint64_t size = strtoull(size_text, &name, 16);

	if (name == size_text || (*name != ' ' && *name != '\t'))
		return 0;
	name += strspn(name, " \t");
	if (*name)
		symbol_table_add(&image->symbols, (struct symbol){ .start = start, .end = start + size }, name,
				 strcspn(name, "\r"));
	return image->symbols.is_too_large ? -E2BIG : 0;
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
	struct stat status;

	if (!find_jit_map(image->pid, path, &status))
		return "the process wrote no /tmp/perf-PID.map";
	if (image->loaded && (uint64_t)status.st_size == image->map_bytes)
		return image->problem;
	symbol_table_free(&image->symbols);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	const int rc = fd < 0 ? -errno : read_lines(fd, JIT_MAP_MAX_BYTES, add_jit_line, image);
	file_close(&fd);
	image->map_bytes = (uint64_t)status.st_size;
	if (rc == -EFBIG)
		return image_refuse(image, "its /tmp/perf-PID.map is larger than the limit of 512 MiB");
	return rc < 0 ? "its /tmp/perf-PID.map cannot be read" : NULL;
}
